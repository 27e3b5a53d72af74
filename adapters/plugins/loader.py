"""Finds the class behind a `_target_`: a built-in id, `package.Class`, or `FILE.py:Class`."""

import ast
import importlib.util
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from adapters.plugins.isolation import PluginFolder, plugin_folder
from adapters.plugins.sources import Source, file_of
from memreel.common.command import command_cache, start_dir, user_path
from memreel.common.errors import PACKAGES, MemreelError, is_user_file, wrap_error
from testbed.contracts import Hooks, hooks_of
from testbed.disk.files import hash_json

#: Stored runs hold the ids in `conf/`, so an id never changes. This says where its class has moved.
_MOVED = {
    "adapters.backbones": "adapters.scorers.backbones",
    "adapters.detr": "adapters.models.detr",
    "adapters.encoders": "adapters.models.encoders",
    "adapters.locators": "adapters.models.locators",
    "adapters.perceptual": "adapters.scorers.perceptual",
    "adapters.plain_gelu": "adapters.scorers.plain_gelu",
    "adapters.recognisers": "adapters.scorers.recognisers",
    "adapters.research_packages": "adapters.scorers.research_packages",
    "adapters.torchvision_models": "adapters.scorers.torchvision_models",
    "memories.ledger.llm_reader": "memories.ledger.reader",
    "generators.WordsAlone": "generators.TextOnlyI2V",
}
_NOTEBOOK = "defined-here:"
_ENCODERS = ("prompt_encoder", "text_frame_encoder", "frame_encoder")
_CONTRACT_METHODS = ("select", "generate", "compose", "judge", "look_up", "measure")


@dataclass
class LoadedPlugin:
    #: The class, or a function that returns an instance. None if it lives in another process.
    component: Any
    #: None for a built-in class.
    source: Source | None = None
    folder: PluginFolder | None = None
    #: Its class says that it may work while others do.
    overlaps: bool = False
    #: It is defined in a notebook or a script, so no file shows all of its code.
    is_in_notebook: bool = False
    _was_constructed: bool = False

    @contextmanager
    def constructing(self) -> Iterator[None]:
        is_first, self._was_constructed = not self._was_constructed, True
        with (
            self.folder.loading(may_import=is_first) if self.folder else nullcontext(),
            self.source.recording() if self.source and is_first else nullcontext(),
        ):
            yield


def locate(target: str) -> Any:
    return load_plugin(target).component


@command_cache
def load_plugin(target: str) -> LoadedPlugin:
    try:
        plugin = _load(target)
    except MemreelError:
        raise
    except (Exception, SystemExit) as error:
        cause = error.__cause__ or error
        remedy = _name_clash(target, cause) or "Fix it, or give FILE.py:Class."
        raise wrap_error(f"Cannot load {target} ({{}}). {remedy}", cause) from error
    plugin.overlaps = hooks_of(plugin.component, Hooks).overlaps
    return plugin


@command_cache
def external_plugin(target: str) -> LoadedPlugin:
    """Describe a `FILE.py:Class` without importing it, since it may need another environment."""
    file, _, name = target.rpartition(":")
    path = user_path(file).resolve()
    if not name.isidentifier() or not path.is_file():
        raise MemreelError(f"{target} does not name a class in a file. Give FILE.py:Class.")
    source, overlaps = Source(path, is_external=True), False
    with suppress(SyntaxError):
        classes = (
            node for node in ast.parse(source.texts[path]).body if isinstance(node, ast.ClassDef)
        )
        statements = (line for node in classes if node.name == name for line in node.body)
        overlaps = "overlaps = True" in map(ast.unparse, statements)
    return LoadedPlugin(None, source, overlaps=overlaps)


def register_class(kind: type) -> str:
    """Return a target that stands for a Python caller's class, until the next command begins."""
    module, package = sys.modules.get(kind.__module__), kind.__module__.partition(".")[0]
    if package in PACKAGES and getattr(sys.modules[package], kind.__name__, None) is kind:
        return f"{package}.{kind.__name__}"
    classes = _registered_classes()
    if (
        not (module and file_of(module))
        or package == "__main__"
        or (getattr(module, kind.__name__, None) is not kind)
    ):
        namesakes = [*dict.fromkeys([*classes.values(), kind])]
        number = [other for other in namesakes if other.__name__ == kind.__name__].index(kind)
        target = f"{_NOTEBOOK}{kind.__name__}:{number}"
    elif module.__package__:
        target = f"{module.__name__}.{kind.__name__}"
    else:
        target = f"{module.__file__}:{kind.__name__}"
    classes[target] = kind
    return target


def check_importable(target: str) -> None:
    if target.startswith(_NOTEBOOK):
        raise MemreelError(
            f"{target.split(':')[1]} is defined in a notebook or a script, where a launcher's jobs "
            "and other commands cannot load it. Move it to a file, and give FILE.py:Class."
        )


def import_path(builtin_id: str) -> str:
    module, _, name = builtin_id.rpartition(".")
    return _MOVED.get(builtin_id, f"{_MOVED.get(module, module)}.{name}")


def is_builtin(component: Any) -> bool:
    return str(component.__module__).partition(".")[0] in PACKAGES


def encoders_wanted(target: str) -> list[str]:
    return [name for name in _ENCODERS if name in inspect.signature(locate(target)).parameters]


def takes_setting(component: Any, name: str) -> bool:
    parameters = inspect.signature(component).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


@command_cache
def _registered_classes() -> dict[str, type]:
    return {}


def _load(target: str) -> LoadedPlugin:
    if kind := _registered_classes().get(target):
        return _from_caller(kind, is_in_notebook=target.startswith(_NOTEBOOK))
    check_importable(target)
    file, _, name = target.rpartition(":") if ".py:" in target else (target, "", "")
    if not file.endswith(".py") and target.partition(".")[0] in PACKAGES:
        module_name, _, name = import_path(target).rpartition(".")
        return LoadedPlugin(getattr(importlib.import_module(module_name), name))
    path = user_path(file).resolve() if file.endswith(".py") else None
    if path and not path.is_file():
        raise MemreelError(f"{file} does not exist. Give the file that defines the class.")
    folder = plugin_folder(path.parent if path else start_dir().resolve())
    with folder.loading():
        from hydra.utils import get_object

        before = set(sys.modules)
        component = _class_in(_import_file(path, folder), name) if path else get_object(target)
        if is_builtin(component):
            return LoadedPlugin(component)
        key = f"{component.__module__}:{component.__name__}"
        if key not in folder.sources:
            folder.sources[key] = Source.of_class(component)
            folder.sources[key].add_modules_since(before)
    return LoadedPlugin(component, folder.sources[key], folder)


def _from_caller(kind: type, is_in_notebook: bool) -> LoadedPlugin:
    if is_builtin(kind):
        return LoadedPlugin(kind)
    if is_in_notebook:
        return LoadedPlugin(kind, Source.of_notebook_class(kind), is_in_notebook=True)
    source = Source.of_class(kind)
    source.check_not_stale()
    return LoadedPlugin(kind, source)


def _import_file(path: Path, folder: PluginFolder) -> ModuleType:
    name = f"_memreel_plugin_{hash_json(str(path))[:12]}"
    if name not in folder.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        # From its text, as Python runs a script, and never from cached bytecode.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        folder.modules[name] = module
    return folder.modules[name]


def _class_in(module: ModuleType, name: str) -> Any:
    if name and hasattr(module, name):
        return getattr(module, name)
    classes = [
        c for c in vars(module).values() if inspect.isclass(c) and c.__module__ == module.__name__
    ]
    candidates = [c for c in classes if any(hasattr(c, method) for method in _CONTRACT_METHODS)]
    if not name and len(candidates) == 1:
        return candidates[0]
    names = ", ".join(c.__name__ for c in candidates or classes) or "no class"
    raise MemreelError(f"{module.__file__} defines {names}. Name one as FILE.py:Class.")


def _name_clash(target: str, error: BaseException) -> str | None:
    """Explain an import error that comes from a user's module named like one of Memreel's."""
    folder = user_path(target.rpartition(":")[0] or "here").parent
    for name in PACKAGES:
        for path in (folder / f"{name}.py", folder / name):
            if (
                path.exists()
                and is_user_file(path.resolve())
                and re.search(rf"\b{name}\b", str(error))
            ):
                return f"{path} has the name of one of Memreel's packages. Rename it."
    return None
