"""What OpenAI's image and video routes have in common: a model's name, and a request's fields."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from adapters.servers.connection import AttemptError, Connection, TransportError
from generators.servers.jobs import Job, Result
from generators.servers.stage import ServedStage
from memreel.common.errors import ContractError, MemreelError, short_list
from testbed.identity import CHECKPOINT
from testbed.loop.render_queue import current_shot

#: What precedes a model's name and revision in the Hugging Face cache, and differs by machine.
_HUB_CACHE = re.compile(r".*/(?=models--[^/]+/snapshots/)")
_CHECKPOINT = CHECKPOINT.removeprefix(".")
Upload = tuple[str, tuple[str, bytes, str]]


class OpenAiStage(ServedStage):
    runtime_settings = (*ServedStage.runtime_settings, "model")

    def __init__(
        self,
        url: str | Sequence[str],
        *,
        model: str | None = None,
        extra: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(url, **settings)
        self._model, self._extra = model, dict(extra or {})
        self._served: dict[str, str] = {}
        self._engines: set[str] = set()

    def fingerprint(self) -> dict[str, str]:
        self._inspect_replicas()
        return dict(self._served)

    def ready_model(self, replica: Connection) -> str:
        """Return the model name to request, once the replica can take a job."""
        name = self._resolve_model(replica)
        self._wait_until_idle(replica)
        return name

    def _inspect(self, replica: Connection) -> None:
        self._resolve_model(replica)

    def _resolve_model(self, replica: Connection) -> str:
        """Validate and return the model name to request. Some servers ignore the name."""
        listed = {model["id"]: model for model in replica.list_models()}
        name = next(iter(listed)) if len(listed) == 1 else self._model
        if name is None or (listed and name not in listed):
            choices = f" It has {short_list(listed, 12)}." if listed else ""
            raise MemreelError(f"Name one of the models of {replica.shown} with .model=.{choices}")
        if self._model and not _is_same_model(self._model, name):
            raise ContractError(f"{replica.shown} serves {name}, and not {self._model}.")
        card = listed.get(name, {})
        self._engines.add(engine := str(card.get("owned_by")))
        # FastVideo runs each job on a thread of its own, and all of them read one pipe.
        self._replicas.is_serial |= engine == "fastvideo"
        # vLLM gives the checkpoint behind an alias as its root. SGLang gives the alias again.
        root = str(card.get("root") or name)
        path = (_sglang_checkpoint(replica) if engine == "sglang" else None) or root
        path = _HUB_CACHE.sub("", path.rstrip("/"))
        self._served = self._served or {"served": _basename(root), _CHECKPOINT: path}
        if self._served[_CHECKPOINT] != path:
            raise ContractError(
                f"{replica.shown} serves {path}, but this sweep uses "
                f"{self._served[_CHECKPOINT]}. Serve one model, from one path, at every url."
            )
        return name

    def _wait_until_idle(self, replica: Connection) -> None:
        """On a serial server, wait for other clients' jobs, such as those of a killed command."""

        def is_busy(jobs: Any) -> bool:
            return any(job["status"] in ("queued", "in_progress") for job in jobs["data"])

        deadline = time.monotonic() + replica.timeout
        # Not every server lists its jobs.
        with suppress(AttemptError):
            while self._replicas.is_serial and replica.ask("GET", "videos", is_busy):
                if time.monotonic() > deadline:
                    raise TransportError(f"{replica.shown} is still busy with another job.")
                current_shot().render_queue.sleep(0.5)

    def _fields(self, **fields: Any) -> dict[str, Any]:
        return {key: value for key, value in (fields | self._extra).items() if value is not None}

    def _request(
        self, job: "OpenAiJob[Result]", files: Sequence[bytes], replica_key: str | None
    ) -> Result:
        model = {"served": (self._served or self.fingerprint())["served"]}
        return self._run(job, [model, job.fields], files, replica_key)


class OpenAiJob(Job[Result]):
    def __init__(self, stage: OpenAiStage, fields: dict[str, Any], uploads: list[Upload]) -> None:
        self._stage, self.fields, self.uploads = stage, fields, uploads
        self._form = fields

    def prepare(self, replica: Connection) -> None:
        self._form = self.fields | {"model": self._stage.ready_model(replica)}


def _sglang_checkpoint(replica: Connection) -> str | None:
    try:
        path = replica.ask("GET", "../model_info", lambda info: info.get("model_path"))
    except AttemptError as error:
        if error.is_retryable:
            raise
        return None
    return str(path) if path else None


def _is_same_model(first: str, second: str) -> bool:
    """Return whether two names match: by path suffix, or by basename for an id and a path."""
    if first.startswith("/") != second.startswith("/"):
        return _basename(first) == _basename(second)
    short, long = sorted((f"/{name.strip('/')}" for name in (first, second)), key=len)
    return long.endswith(short)


def _basename(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]
