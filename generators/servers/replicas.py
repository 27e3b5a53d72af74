"""What both server stages share: the replicas of one model, and receipts for their work."""

import hashlib
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from PIL import Image

from adapters.servers.connection import AttemptError, Connection, TransportError
from generators.servers import probes
from memreel.common.errors import ContractError, MemreelError, RefusedError, short_list
from testbed.components import Component, Probe
from testbed.disk.files import hash_json, replacing
from testbed.identity import CHECKPOINT
from testbed.loop.render_queue import current_shot

#: The codes by which OpenAI, Azure and LiteLLM turn a prompt down.
_REFUSAL = re.compile(r"content_?policy_?violation|moderation_blocked|content_filter", re.I)
#: What precedes a model's name and revision in the Hugging Face cache, and differs by machine.
_HUB_CACHE = re.compile(r".*/(?=models--[^/]+/snapshots/)")
_CHECKPOINT = CHECKPOINT.removeprefix(".")
#: By server, for those that take one job at a time. Both stages may be on one.
_turns = defaultdict[str, threading.Lock](threading.Lock)
Upload = tuple[str, tuple[str, bytes, str]]


class ServedStage(Component):
    is_remote = True
    runtime_settings = ("url", "model", "key_env", "concurrency", "timeout", "retries", "backoff")

    def __init__(
        self,
        url: str | Sequence[str],
        *,
        model: str | None = None,
        extra: Mapping[str, Any] | None = None,
        probe: bool = True,
        concurrency: int = 1,
        **settings: Any,
    ) -> None:
        urls = [url] if isinstance(url, str) else list(url)
        if not urls:
            raise MemreelError("A server's url is empty. Give one, or a list of replicas.")
        #: By a digest of the address, which a receipt may hold.
        self._replicas = {hash_json(url)[:12]: Connection(url, **settings) for url in urls}
        self._model, self._extra, self._is_probed = model, dict(extra or {}), probe
        self._slots, self._counting = threading.BoundedSemaphore(concurrency), threading.Lock()
        self._load = dict.fromkeys(self._replicas, 0)
        self._served: dict[str, str] = {}
        self._engines: set[str] = set()
        self._concurrency, self._is_serial = concurrency, False

    def fingerprint(self) -> dict[str, str]:
        for replica in self._replicas.values():
            self._model_of(replica)
        return dict(self._served)

    def probe(self, budget: int, earlier: Probe | None = None) -> Probe:
        if not self._is_probed:
            found = Probe(budget)
        elif earlier and earlier.budget >= budget and self._renders_as_in(earlier):
            found = earlier
        else:
            found = self._probed(budget)
        self._is_serial |= found.is_serial
        return replace(found, is_serial=self._is_serial)

    def _probed(self, budget: int) -> Probe:
        raise NotImplementedError

    def _fixed_renders(self, at: str) -> list[Image.Image]:
        raise NotImplementedError

    def _renders_as_in(self, earlier: Probe) -> bool:
        """Check that a saved probe still holds, since weights can change under one name."""
        return not earlier.sample or all(
            probes.matches(earlier, self._fixed_renders(key)) for key in self._replicas
        )

    @property
    def _overlapping_jobs(self) -> int:
        """How many jobs to try on one replica at once."""
        return 1 if self._is_serial else self._concurrency

    def _model_of(self, replica: Connection) -> str:
        """Return the name to ask for. Some servers use what they have, whatever is asked."""
        listed = {model["id"]: model for model in replica.models()}
        name = next(iter(listed)) if len(listed) == 1 else self._model
        if name is None or (listed and name not in listed):
            choices = f" It has {short_list(listed, 12)}." if listed else ""
            raise MemreelError(f"Name one of the models of {replica.shown} with .model=.{choices}")
        if self._model and not _is_one_name(self._model, name):
            raise ContractError(f"{replica.shown} serves {name}, and not {self._model}.")
        card = listed.get(name, {})
        self._engines.add(engine := str(card.get("owned_by")))
        # FastVideo runs each job on a thread of its own, and all of them read one pipe.
        self._is_serial |= engine == "fastvideo"
        # vLLM gives the checkpoint behind an alias as its root. SGLang gives the alias again.
        root = str(card.get("root") or name)
        path = (_sglang_checkpoint(replica) if engine == "sglang" else None) or root
        path = _HUB_CACHE.sub("", path.rstrip("/"))
        self._served = self._served or {"served": _basename(root), _CHECKPOINT: path}
        if self._served[_CHECKPOINT] != path:
            raise ContractError(
                f"{replica.shown} serves {path}, where this sweep has "
                f"{self._served[_CHECKPOINT]}. Serve one model, from one path, at every url."
            )
        return name

    @contextmanager
    def _slot(self, wanted: str | None = None) -> Iterator[str]:
        """Yield the wanted replica's key, or else that of the least busy."""
        with self._slots:
            with self._counting:
                key = (
                    wanted if wanted in self._load else min(self._load, key=self._load.__getitem__)
                )
                # It goes to the back, so that replicas which are equally busy take turns.
                self._load[key] = self._load.pop(key) + 1
                turn = _turns[self._replicas[key].shown] if self._is_serial else nullcontext()
            try:
                with turn:
                    yield key
            finally:
                with self._counting:
                    self._load[key] -= 1

    def _wait_until_idle(self, replica: Connection) -> None:
        """On a serial server, wait for jobs that are not this command's, such as a killed one's."""

        def is_busy(jobs: Any) -> bool:
            return any(job["status"] in ("queued", "in_progress") for job in jobs["data"])

        deadline = time.monotonic() + replica.timeout
        # Not every server lists its jobs.
        with suppress(AttemptError):
            while self._is_serial and replica.ask("GET", "videos", is_busy):
                if time.monotonic() > deadline:
                    raise TransportError(f"{replica.shown} is still busy with another job.")
                current_shot().render_queue.sleep(0.5)

    def _fields(self, **fields: Any) -> dict[str, Any]:
        return {key: value for key, value in (fields | self._extra).items() if value is not None}

    def _receipt(self, fields: Mapping[str, Any], uploads: Sequence[Upload]) -> "Receipt":
        pictures = [hashlib.sha256(content).hexdigest() for _, (_, content, _) in uploads]
        model = {"served": (self._served or self.fingerprint())["served"]}
        return Receipt(hash_json([model, fields, pictures])[:32])


class Receipt:
    """What a server has done for one request. It outlives a kill, until the shot is saved."""

    def __init__(self, name: str) -> None:
        self._folder, self._name = current_shot().receipts, name

    def read(self, suffix: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._folder / (self._name + suffix)).read_bytes() if self._folder else None
        return None

    def write(self, suffix: str, content: bytes) -> None:
        if self._folder:
            with replacing(self._folder / (self._name + suffix)) as scratch:
                scratch.write_bytes(content)

    def drop(self, suffix: str) -> None:
        if self._folder:
            (self._folder / (self._name + suffix)).unlink(missing_ok=True)


def failure(replica: Connection, error: AttemptError) -> MemreelError:
    """Return the error to raise for a request that was given up."""
    if _REFUSAL.search(error.body):
        return RefusedError(f"The server refused the prompt ({error}).")
    if error.status in (401, 403):
        return ContractError(f"{replica.shown} refuses the key. {replica.key_advice}")
    kind = TransportError if error.is_retryable else ContractError
    return kind(f"{replica.shown} did not render it ({error}).")


def _sglang_checkpoint(replica: Connection) -> str | None:
    try:
        path = replica.retried(
            lambda: replica.ask("GET", "../model_info", lambda info: info.get("model_path"))
        )
    except AttemptError as error:
        if error.is_retryable:
            raise TransportError(f"{replica.shown} does not name its model ({error}).") from error
        return None
    return str(path) if path else None


def _is_one_name(first: str, second: str) -> bool:
    """Return whether one is the other's last parts, or an id whose folder the other may be."""
    if first.startswith("/") != second.startswith("/"):
        return _basename(first) == _basename(second)
    short, long = sorted((f"/{name.strip('/')}" for name in (first, second)), key=len)
    return long.endswith(short)


def _basename(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]
