"""What both server stages share: the replicas of one model, and receipts for their work."""

import hashlib
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from adapters.servers.connection import AttemptError, Connection, TransportError
from stories.errors import MemreelError, short_list
from testbed.disk.files import json_digest, replacing
from testbed.errors import ContractError, RefusedError
from testbed.loop.remote import current_shot
from testbed.parts import Part

#: The codes by which OpenAI, Azure and LiteLLM turn a prompt down.
_REFUSAL = re.compile(r"content_?policy_?violation|moderation_blocked|content_filter", re.I)
Upload = tuple[str, tuple[str, bytes, str]]


class ServedStage(Part):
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
        self._replicas = {json_digest(url)[:12]: Connection(url, **settings) for url in urls}
        self._model, self._extra, self._is_probed = model, dict(extra or {}), probe
        self._slots, self._counting = threading.BoundedSemaphore(concurrency), threading.Lock()
        self._load = dict.fromkeys(self._replicas, 0)
        self._served: dict[str, str] = {}

    def fingerprint(self) -> dict[str, str]:
        for replica in self._replicas.values():
            self._model_of(replica)
        return dict(self._served)

    def _model_of(self, replica: Connection) -> str:
        """Return the name to ask for. Some servers use what they have, whatever is asked."""
        listed = {model["id"]: model for model in replica.models()}
        name = next(iter(listed)) if len(listed) == 1 else self._model
        if name is None or (listed and name not in listed):
            choices = f" It has {short_list(listed, 12)}." if listed else ""
            raise MemreelError(f"Name one of the models of {replica.shown} with .model=.{choices}")
        if self._model and _basename(self._model) != _basename(name):
            raise ContractError(f"{replica.shown} serves {name}, and not {self._model}.")
        # vLLM and SGLang give the checkpoint behind an alias as its root.
        served = {"served": _basename(str(listed.get(name, {}).get("root") or name))}
        self._served = self._served or served
        if self._served != served:
            raise ContractError(
                f"{replica.shown} serves {served['served']}, where this sweep has "
                f"{self._served['served']}. Serve one model at every url."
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
            try:
                yield key
            finally:
                with self._counting:
                    self._load[key] -= 1

    def _fields(self, **fields: Any) -> dict[str, Any]:
        return {key: value for key, value in (fields | self._extra).items() if value is not None}

    def _receipt(self, fields: Mapping[str, Any], uploads: Sequence[Upload]) -> "Receipt":
        pictures = [hashlib.sha256(content).hexdigest() for _, (_, content, _) in uploads]
        return Receipt(json_digest([self._served or self.fingerprint(), fields, pictures])[:32])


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


def _basename(model: str) -> str:
    return model.rstrip("/").rpartition("/")[2]
