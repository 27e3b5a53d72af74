"""The base of every model that is behind a server."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from PIL import Image

from adapters.servers.connection import AttemptError, Connection, TransportError
from generators.servers import probes
from generators.servers.jobs import Job, JobRun, Receipt, Result
from generators.servers.replicas import Replicas
from memreel.common.command import command_cache
from memreel.common.errors import pluralise
from memreel.common.log import inform, warn
from testbed.components import Component, Probe
from testbed.disk.files import hash_json


class ServedStage(Component):
    is_remote = True
    runtime_settings: tuple[str, ...] = (
        "url", "key_env", "concurrency", "timeout", "patience", "retries", "backoff",
    )  # fmt: skip
    #: Its group in the config.
    _role: str

    def __init__(
        self,
        url: str | Sequence[str],
        *,
        probe: bool = True,
        concurrency: int = 1,
        patience: float = 1200,
        **settings: Any,
    ) -> None:
        self._replicas = Replicas(url, concurrency, patience, **settings)
        self._should_probe, self._concurrency = probe, concurrency

    def probe(self, budget: int, earlier: Probe | None = None) -> Probe:
        if not self._should_probe:
            result = Probe(budget)
        elif earlier and earlier.budget >= budget and self._matches_saved_probe(earlier):
            result = earlier
        else:
            renders = pluralise(self.probe_renders(budget), "render")
            inform(
                f"Trying the {self._role} server with up to {renders}. "
                f"{self._role}.probe=false skips that."
            )
            result = self._run_probe(budget)
        self._replicas.is_serial |= result.is_serial
        return replace(result, is_serial=self._replicas.is_serial)

    def probe_renders(self, budget: int) -> int:
        return self._count_probe_renders(budget) if self._should_probe else 0

    def _inspect(self, replica: Connection) -> None:
        """Check that a replica can serve this stage. It may raise `AttemptError`."""
        raise NotImplementedError

    def _run_probe(self, budget: int) -> Probe:
        raise NotImplementedError

    def _count_probe_renders(self, budget: int) -> int:
        raise NotImplementedError

    def _fixed_renders(self, replica_key: str) -> list[Image.Image]:
        raise NotImplementedError

    def _inspect_replicas(self) -> None:
        """Inspect each replica. One that is down is left out, since it cannot be probed."""
        replicas = self._replicas
        while len(errors := self._failed_inspections()) == len(replicas):
            key, error = next(iter(errors.items()))
            # An address that has never answered is more likely a mistake than an outage.
            is_outage = error.is_outage and (error.status or replicas.keys() & _answered())
            if not is_outage or replicas.mark_down(key, error) > replicas.patience:
                raise TransportError(f"{replicas[key].shown} does not answer ({error}). Start it.")
            time.sleep(replicas[key].backoff)
        for key, error in errors.items():
            warn(f"{replicas.pop(key).shown} does not answer ({error}), and is left out.")

    def _failed_inspections(self) -> dict[str, AttemptError]:
        errors = {}
        for key, replica in self._replicas.items():
            try:
                replica.retried(
                    partial(self._inspect, replica), lambda e: e.is_retryable and e.was_sent
                )
            except AttemptError as error:
                errors[key] = error
            else:
                _answered().add(key)
                self._replicas.mark_up(key)
        return errors

    def _matches_saved_probe(self, saved: Probe) -> bool:
        """Check that a saved probe still holds, since weights can change under one name."""
        return not saved.sample or all(
            probes.matches(saved, self._fixed_renders(key)) for key in self._replicas
        )

    @property
    def _probe_concurrency(self) -> int:
        """How many concurrent jobs to test on one replica."""
        return 1 if self._replicas.is_serial else self._concurrency

    def _run(
        self, job: Job[Result], request: Sequence[Any], files: Sequence[bytes], pinned: str | None
    ) -> Result:
        """Run a job. Its `request` and `files` name its receipt."""
        name = hash_json([*request, [hashlib.sha256(file).hexdigest() for file in files]])[:32]
        return JobRun(job, self._replicas, Receipt(name), pinned).result()


@command_cache
def _answered() -> set[str]:
    """Return the keys of the replicas that have answered during this command."""
    return set()
