"""Builds components from their config, and records their part of a run's identity."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from adapters.plugins.loader import LoadedPlugin, is_builtin, load_plugin, locate
from adapters.plugins.sources import Source, builtin_code_hash
from adapters.process.child import parameters_of, text_for_a_switch
from memreel.common.errors import MemreelError, wrap_error
from memreel.common.secrets import redact_settings, register_secrets
from testbed.components import Component
from testbed.contracts import Hooks, hooks_of
from testbed.hashes import hash_named_content
from testbed.identity import BUILT_IN, CONTENT, LATE_IMPORT, SOURCE, Identity, flatten

#: Which of a user's classes are constructed. Their constructors may load weights, or clear files.
PlugIns = Literal["all", "fingerprinted", "none"]

_CPU_SETTINGS = {"device": "cpu", "index_device": "cpu", "offload": "none"}


@dataclass
class Builder:
    """Builds a memory, a generator or a judge, with the components nested in its config."""

    #: Nothing is going to be rendered, so built-in components need no GPU.
    inspecting: bool = False
    plug_ins: PlugIns = "all"
    #: Settings and fingerprints.
    identity: Identity = field(default_factory=lambda: Identity({}))
    #: Hashes of a user's code, and of the files that its settings name.
    code: Identity = field(default_factory=lambda: Identity({}))
    #: Each component's fingerprint, by its name.
    models: dict[str, Any] = field(default_factory=dict)
    #: The components that hold models, by name, each with the config that it was built from.
    components: dict[str, tuple[Component, Mapping[str, Any]]] = field(default_factory=dict)
    #: The names of a user's classes that were not constructed.
    unbuilt: list[str] = field(default_factory=list)
    #: A user's components that have no fingerprint, so that their weights are unknown.
    unfingerprinted: dict[str, LoadedPlugin] = field(default_factory=dict)
    _sources: dict[str, Source] = field(default_factory=dict)
    _builtin_classes: list[type] = field(default_factory=list)

    def build(self, name: str, node: Mapping[str, Any], **extra: Any) -> Any:
        """Return an instance, or the class itself if `plug_ins` rules out constructing it."""
        register_secrets(node)
        plugin = load_plugin(node["_target_"])
        kind = plugin.component
        arguments = {
            key: self.build(f"{name}.{key}", value) if is_component(value) else value
            for key, value in node.items()
            if key != "_target_"
        } | extra
        _check_arguments(name, kind, arguments)
        if self.inspecting and is_builtin(kind):
            arguments |= {key: _CPU_SETTINGS[key] for key in arguments.keys() & _CPU_SETTINGS}
        has_fingerprint = bool(hooks_of(kind, Hooks).fingerprint)
        is_wanted = self.plug_ins == "all" or (self.plug_ins == "fingerprinted" and has_fingerprint)
        if not (is_builtin(kind) or is_wanted):
            self.unbuilt.append(name)
            self._record(name, kind, None, node)
            return kind
        instance = _construct(name, plugin, arguments)
        self._record(name, kind, instance, node)
        if isinstance(instance, Component):
            self.components[name] = instance, node
        return instance

    @property
    def parts(self) -> list[tuple[Component, Mapping[str, Any]]]:
        return list(self.components.values())

    def encode_ahead(self, prompts: Iterable[str]) -> None:
        prompts = list(prompts)
        for component, _ in self.parts:
            component.encode_ahead(prompts)

    def load(self) -> None:
        for component, _ in self.parts:
            component.load()

    def full_identity(self, stored: Mapping[str, Any] | None = None) -> Identity:
        """Return settings and code together, with the helpers that have been loaded so far.

        `stored` is a saved identity. Its helpers are hashed too, before any call loads them.
        """
        late: dict[str, str] = {}
        for name, source in self._sources.items():
            prefix, target = name + LATE_IMPORT, f"{name}._target_"
            if stored and stored.get(target) == self.identity.values[target]:
                source.add_names(k.removeprefix(prefix) for k in stored if k.startswith(prefix))
            late |= {prefix + helper: value for helper, value in source.late_hashes().items()}
            if "source" not in self.models.get(name, {}):
                # The same value again, but it now knows those helpers' files.
                late[name + SOURCE] = source.hash()
        return self.identity | self.code | Identity(late)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Note the helper modules that a user's code loads in this block."""
        with ExitStack() as stack:
            for source in self._sources.values():
                stack.enter_context(source.recording())
            yield

    def note_loaded_imports(self) -> None:
        """Note the loaded modules that a user's code imports inside its functions."""
        with self.recording():
            pass

    def source_files(self) -> dict[str, bytes]:
        """Return a user's code, to be saved with a run."""
        sources = self._sources.items()
        return {f"{name}/{file}": text for name, s in sources for file, text in s.files().items()}

    def builtin_hash(self) -> str:
        """Hash the files of Memreel's that its components use. Empty if all are a user's."""
        return builtin_code_hash(tuple(self._builtin_classes)) if self._builtin_classes else ""

    def code_hash(self) -> str:
        """Hash a user's code if it runs any, or else Memreel's."""
        user_code = "+".join(str(value) for _, value in sorted(self.code.values.items()))
        return user_code or BUILT_IN + self.builtin_hash()

    def _record(self, name: str, kind: Any, instance: Any, node: Mapping[str, Any]) -> None:
        hooks = hooks_of(kind if instance is None else instance, Hooks)
        ignored = {"_target_", "device", *hooks.runtime_settings}
        settings = {k: v for k, v in node.items() if k not in ignored and not is_component(v)}
        if hooks.fingerprint and instance is not None:
            self.models[name] = hooks.fingerprint()
        values = settings | {"_target_": node["_target_"] if is_builtin(kind) else kind.__name__}
        values |= self.models.get(name, {})
        if is_builtin(kind) and (version := getattr(kind, "code_version", 1)) != 1:
            values["code_version"] = version
        defaults = [(key, p.default) for key, p in parameters_of(kind).items() if key in settings]
        at_default = frozenset(f"{name}.{k}" for k, v in values.items() if (k, v) in defaults)
        plugin, flat = plugin_of(node), flatten(values, f"{name}.")
        if plugin.source is None:
            self._builtin_classes.append(kind)
        else:
            if is_builtin(kind) or not hooks.fingerprint:
                self.unfingerprinted[name] = plugin
            self._record_code(name, plugin.source, flatten(settings, f"{name}."))
            if "source" not in self.models.get(name, {}):
                flat.pop(name + SOURCE, None)
        self.identity |= Identity.of(flat) | Identity({}, at_default - {name + SOURCE})

    def _record_code(self, name: str, source: Source, settings: Mapping[str, Any]) -> None:
        self._sources[name] = source
        contents = {key + CONTENT: hash_named_content(key, v) for key, v in settings.items()}
        optional: dict[str, Any] = {key: value for key, value in contents.items() if value}
        if name + SOURCE in settings:
            # The hash of its code takes that setting's key.
            optional[f"{name}{SOURCE}.setting"] = redact_settings(settings[name + SOURCE])
        # A plug-in's own fingerprint may have a `source`, which then stands for its code.
        source_hash = self.models.get(name, {}).get("source", source.hash())
        self.code |= Identity(optional | {name + SOURCE: source_hash}, frozenset(optional))


def is_component(value: Any) -> bool:
    return isinstance(value, Mapping) and "_target_" in value


def nodes_in(node: Any) -> Iterator[Mapping[str, Any]]:
    """Yield a component's config, and those of the components nested in it."""
    if is_component(node):
        yield node
        yield from (inner for value in node.values() for inner in nodes_in(value))


def classes_in(node: Any) -> Iterator[Any]:
    return (locate(inner["_target_"]) for inner in nodes_in(node))


def plugin_of(node: Mapping[str, Any]) -> LoadedPlugin:
    """Load a component's class, or for an adapter such as `process`, the class that it runs."""
    plugin = load_plugin(node["_target_"])
    if is_builtin(plugin.component) and hasattr(plugin.component, "hosted"):
        plugin = plugin.component.hosted(node["target"])
    return plugin


def _check_arguments(name: str, kind: Any, arguments: Mapping[str, Any]) -> None:
    for key, value in arguments.items():
        if isinstance(value, str) and value == "???":
            raise MemreelError(f"{name}.{key} is required. Add {name}.{key}=... to the command.")
    if mistake := text_for_a_switch(kind, arguments):
        raise MemreelError(f"{name}.{mistake}, or annotate it as str.")
    try:
        inspect.signature(kind).bind(**arguments)
    except TypeError as error:
        raise MemreelError(f"Cannot build {name} ({error}). Check its settings.") from error


def _construct(name: str, plugin: LoadedPlugin, arguments: Mapping[str, Any]) -> Any:
    try:
        with plugin.constructing():
            return plugin.component(**arguments)
    except MemreelError:
        raise
    except (Exception, SystemExit) as error:
        raise wrap_error(f"Cannot build {name} ({{}}). Check its settings.", error) from error
