"""The revisit metrics' models: each is built once, when a metric first needs it."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from adapters.machine.devices import use_device
from memreel.common.errors import MemreelError
from memreel.config.build import Builder
from memreel.config.compose import compose_file
from memreel.config.overrides import Axis

# A change to any of these makes it another model than the published one.
_DEFINING = ("_target_", "model", "net", "metric", "scale", "iterations", "short_side")


class RevisitModels:
    def __init__(self, axes: Sequence[Axis]) -> None:
        config = compose_file("revisit", axes)
        use_device(str(config["device"]))
        self._nodes, self._published = config["models"], compose_file("revisit", [])["models"]
        self._outcomes: dict[tuple[str, str], Any] = {}
        #: The identities of those that could be built.
        self.used: dict[str, dict[str, Any]] = {}

    def get(self, name: str) -> Any:
        model, builder = self._built(name)
        self._once(name, "load", builder.load)
        return model

    def identity(self, name: str) -> Mapping[str, Any]:
        identity = self._built(name)[1].identity.values
        return self.used.setdefault(name, {k.partition(".")[2]: v for k, v in identity.items()})

    def substitute(self, name: str) -> str | None:
        ours, published = self._nodes[name], self._published[name]
        changed = [str(ours.get(key)) for key in _DEFINING if ours.get(key) != published.get(key)]
        label = ".".join(value.rstrip("/").rpartition("/")[2] for value in changed)
        return re.sub(r"[^a-z0-9.]+", "_", label.lower()) if changed else None

    def _built(self, name: str) -> tuple[Any, Builder]:
        builder = Builder()
        built: tuple[Any, Builder] = self._once(
            name, "build", lambda: (builder.build(name, self._nodes[name]), builder)
        )
        return built

    def _once(self, name: str, step: str, work: Callable[[], Any]) -> Any:
        """Do a step once, and remember a failure too, so that no clip tries a download again."""
        if (name, step) not in self._outcomes:
            try:
                self._outcomes[name, step] = work()
            except MemreelError as error:
                self._outcomes[name, step] = error
            except Exception as error:
                cause = f"{type(error).__name__}: {error}".splitlines()[0]
                self._outcomes[name, step] = MemreelError(f"Cannot load models.{name} ({cause}).")
        if isinstance(self._outcomes[name, step], MemreelError):
            raise self._outcomes[name, step].with_traceback(None)
        return self._outcomes[name, step]
