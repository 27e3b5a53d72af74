"""Building components from config, and noting what of them belongs to a run's identity."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from adapters.outside import is_ours, locate, source_digest
from stories.errors import MemreelError
from testbed.identity import flattened


@dataclass
class Assembly:
    """A component may offer `runtime_settings` (names that change no result), `fingerprint()`
    (facts that do, such as a model's revision) and `load()` (fetch weights before any work)."""

    identity: dict[str, Any] = field(default_factory=dict)
    at_default: set[str] = field(default_factory=set)
    models: dict[str, Any] = field(default_factory=dict)
    parts: list[Any] = field(default_factory=list)

    def build(self, name: str, node: Mapping[str, Any], **extra: Any) -> Any:
        component = locate(node["_target_"])
        settings = {key: value for key, value in node.items() if key != "_target_"}
        arguments = {
            key: self.build(f"{name}.{key}", value) if _is_component(value) else value
            for key, value in settings.items()
        }
        for key, value in arguments.items():
            if isinstance(value, str) and value == "???":
                raise MemreelError(
                    f"{name}.{key} is required. Add {name}.{key}=... to the command."
                )
        try:
            instance = component(**arguments, **extra)
        except MemreelError:
            raise
        except Exception as error:
            raise MemreelError(
                f"Cannot build {name} ({type(error).__name__}: {error}). Check its settings."
            ) from error
        self._record(name, component, instance, settings, node["_target_"])
        return instance

    def stable_identity(self) -> dict[str, Any]:
        """Without settings at their default, so that a new setting does not orphan old results."""
        return {key: value for key, value in self.identity.items() if key not in self.at_default}

    def load(self) -> None:
        for part in self.parts:
            # An outside class may have a `load` that means something else.
            if is_ours(type(part)) and hasattr(part, "load"):
                part.load()

    def _record(
        self, name: str, component: Any, instance: Any, settings: Mapping[str, Any], target: str
    ) -> None:
        self.parts.append(instance)
        ignored = {"device", *getattr(instance, "runtime_settings", ())}
        plain = {k: v for k, v in settings.items() if k not in ignored and not _is_component(v)}
        facts = {"_target_": target}
        if not is_ours(component):
            facts = {"_target_": component.__name__, "source": source_digest(component)}
        if hasattr(instance, "fingerprint"):
            self.models[name] = instance.fingerprint()
        self.identity |= flattened({**plain, **facts, **self.models.get(name, {})}, f"{name}.")
        defaults = _defaults(component)
        self.at_default |= {f"{name}.{k}" for k, v in plain.items() if (k, v) in defaults}


def _is_component(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value


def _defaults(component: Any) -> list[tuple[str, Any]]:
    owners = [c for c in getattr(component, "__mro__", [component]) if c is not object]
    found = []
    for owner in owners:
        try:
            parameters = inspect.signature(owner).parameters.values()
        except (TypeError, ValueError):
            continue
        found += [(p.name, p.default) for p in parameters if p.default is not p.empty]
    return found
