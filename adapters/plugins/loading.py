"""Finding the class behind a `_target_`: `package.Class`, or `path/to/file.py:Class`."""

import ast
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from adapters.hub.checkpoints import forget_fingerprints
from adapters.plugins import scopes
from adapters.plugins.ids import import_path
from adapters.plugins.live_classes import Given, given_as
from adapters.plugins.loaded_source import as_loaded
from adapters.plugins.sources import Sources, sources_of
from adapters.upgrades import earlier_code_digest
from memreel.common.errors import PACKAGES, MemreelError, is_user_file, reworded
from memreel.common.user_files import user_path
from testbed.contracts import Hooks, hooks_of
from testbed.disk.files import hash_file, hash_json

_ENCODERS = ("prompt_encoder", "text_frame_encoder", "frame_encoder")
_CONTRACT_METHODS = ("select", "generate", "compose", "judge", "look_up", "measure")


@dataclass(frozen=True)
class LoadedPlugin:
    component: Any
    sources: Sources
    #: Another digest by which stored runs may know its source.
    alias: str = ""
    #: Its class says that it may work while others do.
    overlaps: bool = False
    scope: scopes.PluginScope | None = None


_located: dict[tuple[str, Path], LoadedPlugin] = {}


def reload_plugins() -> None:
    """Let the next command see the plug-ins as they are by then."""
    _located.clear()
    scopes.forget_edited()
    forget_fingerprints()


def locate(target: str) -> Any:
    return located(target).component


def located(target: str) -> LoadedPlugin:
    key = target, Path.cwd()
    if key not in _located:
        try:
            found = _load(target)
            _located[key] = replace(found, overlaps=hooks_of(found.component, Hooks).overlaps)
        except MemreelError:
            raise
        except (Exception, SystemExit) as error:
            cause = error.__cause__ or error
            remedy = _clash(target, cause) or "Fix it, or give FILE.py:Class."
            raise reworded(f"Cannot load {target} ({{}}). {remedy}", cause) from error
    return _located[key]


def _clash(target: str, error: BaseException) -> str | None:
    folder = Path(target.rpartition(":")[0] or "here").parent
    for name in PACKAGES:
        theirs = [
            p
            for p in (folder / f"{name}.py", folder / name)
            if p.exists() and is_user_file(p.resolve())
        ]
        if theirs and re.search(rf"\b{name}\b", str(error)):
            return f"{theirs[0]} has the name of one of Memreel's packages. Rename it."
    return None


def _load(target: str) -> LoadedPlugin:
    from hydra.utils import get_object

    if given := given_as(target):
        return _handed_over(given)
    file, _, name = target.rpartition(":") if ".py:" in target else (target, "", "")
    if not file.endswith(".py") and target.partition(".")[0] in PACKAGES:
        return LoadedPlugin(get_object(import_path(target)), Sources({}))
    path = user_path(file).resolve()
    if file.endswith(".py") and not path.is_file():
        raise MemreelError(f"{file} does not exist. Give the file that defines the class.")
    scope = scopes.scope_at(path.parent if file.endswith(".py") else Path.cwd().resolve())
    with scope.entered():
        module = _import_file(path) if file.endswith(".py") else None
        component = _class_in(module, name) if module else get_object(target)
    if component.__module__ in scope.modules:
        scope.host(component)
    roots = [*scope.paths, *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    sources = _sources(component, [Path(root).resolve() for root in roots])
    return LoadedPlugin(component, sources, earlier_code_digest(component), scope=scope)


def _handed_over(given: Given) -> LoadedPlugin:
    if given.digest:
        sources = Sources({"defined_here.txt": given.source}, given.digest)
        return LoadedPlugin(given.kind, sources, given.alias)
    sources = _sources(given.kind, [Path(entry).resolve() for entry in sys.path])
    for module in [*sys.modules.values()]:
        loader = getattr(module, "__dict__", {}).get("__loader__")
        is_theirs = type(loader) is SourceFileLoader and is_user_file(Path(loader.path))
        if is_theirs and (name := sources.paths.get(Path(str(module.__file__)).resolve())):
            sources.own[name] = as_loaded(module, sources.own[name])
    return LoadedPlugin(given.kind, sources, earlier_code_digest(given.kind))


def _sources(component: Any, roots: Sequence[Path]) -> Sources:
    if is_builtin(component):
        return Sources({})
    module = sys.modules[component.__module__]
    path, package = Path(module.__file__ or "").resolve(), module.__package__ or ""
    top = path.parents[package.count(".") + 1 if package else 0]
    if is_user_file(path):
        roots = [top, *roots]
    elif package:
        # An installed package counts, and the libraries beside it do not.
        return sources_of(path, [top], package, only=package.partition(".")[0])
    return sources_of(path, [root for root in roots if is_user_file(root / "any.py")], package)


def _import_file(path: Path) -> ModuleType:
    name = f"_memreel_outside_{hash_json(str(path))[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _class_in(module: ModuleType, name: str) -> Any:
    if name and hasattr(module, name):
        return getattr(module, name)
    own = [
        c for c in vars(module).values() if inspect.isclass(c) and c.__module__ == module.__name__
    ]
    candidates = [c for c in own if any(hasattr(c, method) for method in _CONTRACT_METHODS)]
    if not name and len(candidates) == 1:
        return candidates[0]
    names = ", ".join(c.__name__ for c in candidates or own) or "no class"
    raise MemreelError(f"{module.__file__} defines {names}. Name one as FILE.py:Class.")


def encoders_wanted(target: str) -> list[str]:
    return [name for name in _ENCODERS if name in inspect.signature(locate(target)).parameters]


def takes_setting(component: Any, name: str) -> bool:
    parameters = inspect.signature(component).parameters
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def is_builtin(component: Any) -> bool:
    return str(component.__module__).partition(".")[0] in PACKAGES


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def located_elsewhere(target: str) -> tuple[Path, str, LoadedPlugin]:
    """Split `FILE.py:Class` without importing a file that may need another environment."""
    file, _, name = target.rpartition(":")
    path = user_path(file).resolve()
    if not name.isidentifier() or not path.is_file():
        raise MemreelError(f"{target} does not name a class in a file. Give FILE.py:Class.")
    sources, overlaps = sources_of(path, [path.parent]), _says_it_overlaps(path, name)
    return path, name, LoadedPlugin(None, sources, hash_file(path)[:16], overlaps)


def _says_it_overlaps(path: Path, name: str) -> bool:
    with suppress(SyntaxError):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef) and node.name == name:
                return "overlaps = True" in map(ast.unparse, node.body)
    return False
