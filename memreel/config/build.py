"""Building components from config, and noting what of them belongs to a run's identity."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from adapters.plugins.loading import LoadedPlugin, is_builtin, locate, located
from adapters.plugins.sources import package_digest
from adapters.process.child import parameters_of, text_for_a_switch
from memreel.common.errors import MemreelError, reworded
from memreel.common.secrets import redact, register_secrets
from testbed.components import Component
from testbed.contracts import Hooks, hooks_of
from testbed.hashes import named_content
from testbed.identity import BUILT_IN, CONTENT, SOURCE, Identity, flatten

#: Which of a user's classes are built. Their constructors may load weights, or clear files.
PlugIns = Literal["all", "fingerprinted", "none"]

_ANYWHERE = {"device": "cpu", "index_device": "cpu", "offload": "none"}


@dataclass
class Builder:
    """Reads each component's `Hooks`. One that holds models is a `Component`."""

    #: Nothing is going to be rendered, so Memreel's own parts need no GPU.
    inspecting: bool = False
    plug_ins: PlugIns = "all"
    identity: Identity = field(default_factory=lambda: Identity({}))
    #: Digests of a user's code, and of the files that its settings name.
    code: Identity = field(default_factory=lambda: Identity({}))
    #: That code, to be saved with the run.
    sources: dict[str, bytes] = field(default_factory=dict)
    models: dict[str, Any] = field(default_factory=dict)
    #: Each with the config that it was built from.
    parts: list[tuple[Component, Mapping[str, Any]]] = field(default_factory=list)
    #: The same, by the name of each.
    named_parts: dict[str, Component] = field(default_factory=dict)
    #: A user's classes that were left unbuilt.
    unbuilt: list[str] = field(default_factory=list)
    #: A user's components that have no fingerprint, so that their weights are unknown.
    unproven: list[str] = field(default_factory=list)

    def build(self, name: str, node: Mapping[str, Any], **extra: Any) -> Any:
        register_secrets(node)
        component = locate(node["_target_"])
        settings = {key: value for key, value in node.items() if key != "_target_"}
        arguments = {
            key: self.build(f"{name}.{key}", value) if is_component(value) else value
            for key, value in settings.items()
        }
        _check_arguments(name, component, arguments | extra)
        if self.inspecting and is_builtin(component):
            arguments |= {key: _ANYWHERE[key] for key in arguments.keys() & _ANYWHERE.keys()}
        has_fingerprint = bool(hooks_of(component, Hooks).fingerprint)
        is_wanted = self.plug_ins == "all" or (self.plug_ins == "fingerprinted" and has_fingerprint)
        if not (is_builtin(component) or is_wanted):
            self.unbuilt.append(name)
            self._record(name, component, None, node)
            return component
        instance = _constructed(name, component, arguments | extra)
        self._record(name, component, instance, node)
        if isinstance(instance, Component):
            self.parts.append((instance, node))
            self.named_parts[name] = instance
        return instance

    def code_digest(self, package: str) -> str:
        """Digest a user's code if it runs any, or else Memreel's own package."""
        own = "+".join(str(digest) for _, digest in sorted(self.code.values.items()))
        return own or BUILT_IN + package_digest(package)

    def encode_ahead(self, prompts: Iterable[str]) -> None:
        prompts = list(prompts)
        for part, _ in self.parts:
            part.encode_ahead(prompts)

    def load(self) -> None:
        for part, _ in self.parts:
            part.load()

    def _record(self, name: str, component: Any, instance: Any, node: Mapping[str, Any]) -> None:
        hooks = hooks_of(component if instance is None else instance, Hooks)
        ignored = {"_target_", "device", *hooks.runtime_settings}
        values = {k: v for k, v in node.items() if k not in ignored and not is_component(v)}
        settings = redact(flatten(values, f"{name}."))
        if hooks.fingerprint and instance is not None:
            self.models[name] = hooks.fingerprint()
        defaults = [
            (key, p.default) for key, p in parameters_of(component).items() if key in values
        ]
        values |= {"_target_": node["_target_"] if is_builtin(component) else component.__name__}
        values |= self.models.get(name, {})
        at_default = frozenset(f"{name}.{k}" for k, v in values.items() if (k, v) in defaults)
        self.identity |= Identity.of(flatten(values, f"{name}.")) | Identity({}, at_default)
        if (code := code_of(node)).sources.own:
            self._record_code(name, code, settings)
            if is_builtin(component) or not hooks.fingerprint:
                self.unproven.append(name)

    def _record_code(self, name: str, code: LoadedPlugin, settings: Mapping[str, Any]) -> None:
        self.sources |= {f"{name}/{file}": source for file, source in code.sources.own.items()}
        files = {key + CONTENT: named_content(value) for key, value in settings.items()}
        optional = {key: digest for key, digest in files.items() if digest}
        if name + SOURCE in settings:
            # The digest of its code takes that setting's key.
            optional[f"{name}{SOURCE}.setting"] = settings[name + SOURCE]
        self.code |= Identity(optional, at_default=frozenset(optional))
        # A plug-in's own fingerprint may have a `source`, which then stands for its code.
        digest = self.models.get(name, {}).get("source", code.sources.digest)
        aliases = {name + SOURCE: code.alias} if code.alias else {}
        self.code |= Identity({name + SOURCE: digest}, aliases=aliases)


def is_component(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value


def nodes_in(node: Any) -> Iterator[Mapping[str, Any]]:
    """Yield a component's config, and those of its parts."""
    if is_component(node):
        yield node
        yield from (inner for value in node.values() for inner in nodes_in(value))


def classes_in(node: Any) -> Iterator[Any]:
    return (locate(inner["_target_"]) for inner in nodes_in(node))


def code_of(node: Mapping[str, Any]) -> LoadedPlugin:
    """Find a component's code, or for an adapter, that of the class which it runs."""
    found = located(node["_target_"])
    if is_builtin(found.component) and hasattr(found.component, "hosted"):
        found = found.component.hosted(node["target"])
    return found


def _check_arguments(name: str, component: Any, arguments: Mapping[str, Any]) -> None:
    for key, value in arguments.items():
        if isinstance(value, str) and value == "???":
            raise MemreelError(f"{name}.{key} is required. Add {name}.{key}=... to the command.")
    if mistake := text_for_a_switch(component, arguments):
        raise MemreelError(f"{name}.{mistake}, or annotate it as str.")
    try:
        inspect.signature(component).bind(**arguments)
    except TypeError as error:
        raise MemreelError(f"Cannot build {name} ({error}). Check its settings.") from error


def _constructed(name: str, component: Any, arguments: Mapping[str, Any]) -> Any:
    try:
        return component(**arguments)
    except MemreelError:
        raise
    except Exception as error:
        raise reworded(f"Cannot build {name} ({{}}). Check its settings.", error) from error
