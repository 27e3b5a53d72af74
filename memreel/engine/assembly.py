"""Building components from config, and noting what of them belongs to a run's identity."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from adapters.outside import Located, is_ours, locate, located
from stories.errors import MemreelError
from testbed.blame import reworded
from testbed.contracts import Hooks, hooks_of
from testbed.identity import EDITED, SOURCE, Identity, flattened
from testbed.parts import Part


@dataclass
class Assembly:
    """Reads each component's `Hooks`. One that holds models is a `Part`."""

    #: Only the identity is wanted, perhaps where there is no GPU.
    inspecting: bool = False
    identity: Identity = field(default_factory=lambda: Identity({}))
    #: The code that is not Memreel's as shipped, to be saved with the run.
    sources: dict[str, bytes] = field(default_factory=dict)
    behaviours: dict[str, list[str]] = field(default_factory=dict)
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
        if (
            self.inspecting
            and not is_ours(component)
            and not hooks_of(component, Hooks).fingerprint
        ):
            # Someone else's constructor may load weights.
            instance = component
        else:
            instance = _constructed(name, component, arguments | extra)
        self._record(name, component, instance, settings, node["_target_"])
        if isinstance(instance, Part):
            self.parts.append((instance, node))
        return instance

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
        hooks = hooks_of(instance, Hooks)
        ignored = {"device", *hooks.runtime_settings}
        plain = {k: v for k, v in settings.items() if k not in ignored and not is_component(v)}
        facts = {"_target_": target if is_ours(component) else component.__name__}
        if hooks.fingerprint:
            self.models[name] = hooks.fingerprint()
        defaults = list(_defaults(component))
        self.identity |= Identity(
            flattened({**plain, **facts, **self.models.get(name, {})}, f"{name}."),
            frozenset(f"{name}.{k}" for k, v in plain.items() if (k, v) in defaults),
        )
        self._record_code(name, located(target))
        if is_ours(component) and hasattr(instance, "hosted"):
            self._record_code(name, instance.hosted)
        if hooks.behaviour_changes:
            self.behaviours[name] = list(hooks.behaviour_changes)

    def _record_code(self, name: str, code: Located) -> None:
        sources = code.sources
        self.sources |= {f"{name}/{file}": s for file, s in (sources.own | sources.edited).items()}
        # A plug-in's own fingerprint may have a `source`, which then stands for its code.
        if sources.own and "source" not in self.models.get(name, {}):
            aliases = {name + SOURCE: code.first_digest} if code.first_digest else {}
            self.identity |= Identity({name + SOURCE: sources.digest}, aliases=aliases)
        if sources.edited:
            self.identity |= Identity({name + EDITED: sources.edits_digest})


_ANYWHERE = {"device": "cpu", "index_device": "cpu", "offload": "none"}


def is_component(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value


def classes_in(node: Any) -> Iterator[Any]:
    """A config's own class, and those of its parts."""
    if is_component(node):
        yield locate(node["_target_"])
        yield from (kind for value in node.values() for kind in classes_in(value))


def _constructed(name: str, component: Any, arguments: Mapping[str, Any]) -> Any:
    try:
        return component(**arguments)
    except MemreelError:
        raise
    except Exception as error:
        raise reworded(f"Cannot build {name} ({{}}). Check its settings.", error) from error


def _defaults(component: Any) -> Iterator[tuple[str, Any]]:
    for owner in [c for c in getattr(component, "__mro__", [component]) if c is not object]:
        try:
            parameters = inspect.signature(owner).parameters.values()
        except (TypeError, ValueError):
            continue
        yield from ((p.name, p.default) for p in parameters if p.default is not p.empty)
