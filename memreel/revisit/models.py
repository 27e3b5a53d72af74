"""The revisit metrics' models: each is built once, when a metric first needs it."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from adapters.machine.devices import use_device
from memreel.common.errors import MemreelError
from memreel.config.build import Builder
from memreel.config.compose import compose_file
from memreel.config.overrides import Axis

# Overriding any of these settings makes the model differ from the published one.
_DEFINING_KEYS = ("_target_", "model", "net", "metric", "scale", "iterations", "short_side")


class RevisitModels:
    def __init__(self, axes: Sequence[Axis]) -> None:
        config = compose_file("revisit", axes)
        use_device(str(config["device"]))
        self._configs, self._published = config["models"], compose_file("revisit", [])["models"]
        self._cache: dict[tuple[str, str], Any] = {}
        #: The identity of each model that was built successfully.
        self.used: dict[str, dict[str, Any]] = {}

    def get(self, name: str) -> Any:
        model, builder = self._build(name)
        self._run_once(name, "load", builder.load)
        return model

    def identity(self, name: str) -> Mapping[str, Any]:
        identity = self._build(name)[1].identity.values
        return self.used.setdefault(name, {k.partition(".")[2]: v for k, v in identity.items()})

    def substitute(self, name: str) -> str | None:
        configured, published = self._configs[name], self._published[name]
        changed = [
            str(configured.get(key))
            for key in _DEFINING_KEYS
            if configured.get(key) != published.get(key)
        ]
        label = ".".join(value.rstrip("/").rpartition("/")[2] for value in changed)
        return re.sub(r"[^a-z0-9.]+", "_", label.lower()) if changed else None

    def _build(self, name: str) -> tuple[Any, Builder]:
        builder = Builder()
        built: tuple[Any, Builder] = self._run_once(
            name, "build", lambda: (builder.build(name, self._configs[name]), builder)
        )
        return built

    def _run_once(self, name: str, step: str, compute: Callable[[], Any]) -> Any:
        """Run a step once. Failures are cached too, so a download is not retried for each clip."""
        if (name, step) not in self._cache:
            try:
                self._cache[name, step] = compute()
            except MemreelError as error:
                self._cache[name, step] = error
            except Exception as error:
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                self._cache[name, step] = MemreelError(f"Cannot load models.{name} ({cause}).")
        if isinstance(self._cache[name, step], MemreelError):
            raise self._cache[name, step].with_traceback(None)
        return self._cache[name, step]
