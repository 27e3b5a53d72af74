"""Building components from config, and noting what of them belongs to a run's identity."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from adapters.outside import is_ours, locate, source_digest
from stories.errors import MemreelError
from testbed.identity import flattened
from testbed.parts import Part


@dataclass
class Assembly:
    """A component may offer `runtime_settings` (names that change no result) and `fingerprint()`
    (facts that do, such as a model's revision). One that holds models is a `Part`."""

    #: Only the identity is wanted, perhaps where there is no GPU.
    inspecting: bool = False
    identity: dict[str, Any] = field(default_factory=dict)
    at_default: set[str] = field(default_factory=set)
    models: dict[str, Any] = field(default_factory=dict)
    #: Each with the config that it was built from.
    parts: list[tuple[Part, Mapping[str, Any]]] = field(default_factory=list)

    def build(self, name: str, node: Mapping[str, Any], **extra: Any) -> Any:
        component = locate(node["_target_"])
        settings = {key: value for key, value in node.items() if key != "_target_"}
        arguments = {
            key: self.build(f"{name}.{key}", value) if is_component(value) else value
            for key, value in settings.items()
        }
        for key, value in arguments.items():
            if isinstance(value, str) and value == "???":
                raise MemreelError(
                    f"{name}.{key} is required. Add {name}.{key}=... to the command."
                )
        if self.inspecting and is_ours(component):
            arguments |= {key: _ANYWHERE[key] for key in arguments.keys() & _ANYWHERE.keys()}
        if self.inspecting and not is_ours(component) and not hasattr(component, "fingerprint"):
            # Someone else's constructor may load weights.
            instance = component
        else:
            instance = _constructed(name, component, arguments | extra)
        self._record(name, component, instance, settings, node["_target_"])
        if isinstance(instance, Part):
            self.parts.append((instance, node))
        return instance

    def stable_identity(self) -> dict[str, Any]:
        """Without settings at their default, so that a new setting does not orphan old results."""
        return {key: value for key, value in self.identity.items() if key not in self.at_default}

    def encode_ahead(self, prompts: Iterable[str]) -> None:
        prompts = list(prompts)
        for part, _ in self.parts:
            part.encode_ahead(prompts)

    def load(self) -> None:
        for part, _ in self.parts:
            part.load()

    def _record(
        self, name: str, component: Any, instance: Any, settings: Mapping[str, Any], target: str
    ) -> None:
        ignored = {"device", *getattr(instance, "runtime_settings", ())}
        plain = {k: v for k, v in settings.items() if k not in ignored and not is_component(v)}
        facts = {"_target_": target}
        if not is_ours(component):
            facts = {"_target_": component.__name__, "source": source_digest(component)}
        if hasattr(instance, "fingerprint"):
            self.models[name] = instance.fingerprint()
        self.identity |= flattened({**plain, **facts, **self.models.get(name, {})}, f"{name}.")
        defaults = list(_defaults(component))
        self.at_default |= {f"{name}.{k}" for k, v in plain.items() if (k, v) in defaults}


_ANYWHERE = {"device": "cpu", "index_device": "cpu", "offload": "none"}


def is_component(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value


def _constructed(name: str, component: Any, arguments: Mapping[str, Any]) -> Any:
    try:
        return component(**arguments)
    except MemreelError:
        raise
    except Exception as error:
        raise MemreelError(
            f"Cannot build {name} ({type(error).__name__}: {error}). Check its settings."
        ) from error


def _defaults(component: Any) -> Iterator[tuple[str, Any]]:
    for owner in [c for c in getattr(component, "__mro__", [component]) if c is not object]:
        try:
            parameters = inspect.signature(owner).parameters.values()
        except (TypeError, ValueError):
            continue
        yield from ((p.name, p.default) for p in parameters if p.default is not p.empty)
