"""The base of both server stages: load balancing over replicas, and receipts for resuming."""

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
from testbed.disk.files import atomic_write, hash_json
from testbed.identity import CHECKPOINT
from testbed.loop.render_queue import current_shot

#: The error codes with which OpenAI, Azure and LiteLLM refuse a prompt.
_REFUSAL = re.compile(r"content_?policy_?violation|moderation_blocked|content_filter", re.I)
#: What precedes a model's name and revision in the Hugging Face cache, and differs by machine.
_HUB_CACHE = re.compile(r".*/(?=models--[^/]+/snapshots/)")
_CHECKPOINT = CHECKPOINT.removeprefix(".")
#: One lock for each server that takes one job at a time. Both stages may share a server.
_server_locks = defaultdict[str, threading.Lock](threading.Lock)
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
        #: Keyed by a hash of the URL, which is safe to store in a receipt.
        self._replicas = {hash_json(url)[:12]: Connection(url, **settings) for url in urls}
        self._model, self._extra, self._should_probe = model, dict(extra or {}), probe
        self._slots, self._load_lock = threading.BoundedSemaphore(concurrency), threading.Lock()
        self._load = dict.fromkeys(self._replicas, 0)
        self._served: dict[str, str] = {}
        self._engines: set[str] = set()
        self._concurrency, self._is_serial = concurrency, False

    def fingerprint(self) -> dict[str, str]:
        for replica in self._replicas.values():
            self._resolve_model(replica)
        return dict(self._served)

    def probe(self, budget: int, earlier: Probe | None = None) -> Probe:
        if not self._should_probe:
            result = Probe(budget)
        elif earlier and earlier.budget >= budget and self._matches_saved_probe(earlier):
            result = earlier
        else:
            result = self._run_probe(budget)
        self._is_serial |= result.is_serial
        return replace(result, is_serial=self._is_serial)

    def _run_probe(self, budget: int) -> Probe:
        raise NotImplementedError

    def _fixed_renders(self, replica_key: str) -> list[Image.Image]:
        raise NotImplementedError

    def _matches_saved_probe(self, saved: Probe) -> bool:
        """Check that a saved probe still holds, since weights can change under one name."""
        return not saved.sample or all(
            probes.matches(saved, self._fixed_renders(key)) for key in self._replicas
        )

    @property
    def _probe_concurrency(self) -> int:
        """How many concurrent jobs to test on one replica."""
        return 1 if self._is_serial else self._concurrency

    def _resolve_model(self, replica: Connection) -> str:
        """Validate and return the model name to request. Some servers ignore the name."""
        listed = {model["id"]: model for model in replica.models()}
        name = next(iter(listed)) if len(listed) == 1 else self._model
        if name is None or (listed and name not in listed):
            choices = f" It has {short_list(listed, 12)}." if listed else ""
            raise MemreelError(f"Name one of the models of {replica.shown} with .model=.{choices}")
        if self._model and not _is_same_model(self._model, name):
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
                f"{replica.shown} serves {path}, but this sweep uses "
                f"{self._served[_CHECKPOINT]}. Serve one model, from one path, at every url."
            )
        return name

    @contextmanager
    def _slot(self, preferred: str | None = None) -> Iterator[str]:
        """Acquire a slot, and yield the preferred replica's key, or else the least busy one's."""
        with self._slots:
            with self._load_lock:
                key = (
                    preferred
                    if preferred in self._load
                    else min(self._load, key=self._load.__getitem__)
                )
                # Reinsert at the end, so that equally busy replicas are used round-robin.
                self._load[key] = self._load.pop(key) + 1
                lock = (
                    _server_locks[self._replicas[key].shown] if self._is_serial else nullcontext()
                )
            try:
                with lock:
                    yield key
            finally:
                with self._load_lock:
                    self._load[key] -= 1

    def _wait_until_idle(self, replica: Connection) -> None:
        """On a serial server, wait for other clients' jobs, such as those of a killed command."""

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
        upload_hashes = [hashlib.sha256(content).hexdigest() for _, (_, content, _) in uploads]
        model = {"served": (self._served or self.fingerprint())["served"]}
        return Receipt(hash_json([model, fields, upload_hashes])[:32])


class Receipt:
    """On-disk state of one request, which survives a killed process until the shot is saved."""

    def __init__(self, name: str) -> None:
        self._folder, self._name = current_shot().receipts, name

    def read(self, suffix: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self._folder / (self._name + suffix)).read_bytes() if self._folder else None
        return None

    def write(self, suffix: str, content: bytes) -> None:
        if self._folder:
            with atomic_write(self._folder / (self._name + suffix)) as scratch:
                scratch.write_bytes(content)

    def drop(self, suffix: str) -> None:
        if self._folder:
            (self._folder / (self._name + suffix)).unlink(missing_ok=True)


def request_error(replica: Connection, error: AttemptError) -> MemreelError:
    """Return the error to raise for a request that will not be retried."""
    if _REFUSAL.search(error.body):
        return RefusedError(f"The server refused the prompt ({error}).")
    if error.status in (401, 403):
        return ContractError(f"{replica.shown} rejected the API key. {replica.key_advice}")
    error_class = TransportError if error.is_retryable else ContractError
    return error_class(f"{replica.shown} failed to render ({error}).")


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


def _is_same_model(first: str, second: str) -> bool:
    """Return whether two names match: by path suffix, or by basename for an id and a path."""
    if first.startswith("/") != second.startswith("/"):
        return _basename(first) == _basename(second)
    short, long = sorted((f"/{name.strip('/')}" for name in (first, second)), key=len)
    return long.endswith(short)


def _basename(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]
