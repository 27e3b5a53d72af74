"""Each folder of plug-ins gets its own modules, import path, working folder and arguments.

Research code assumes that it owns the process: it imports `utils`, changes directory, and parses
`sys.argv`. So all of that is swapped in for each call, and out again afterwards.
"""

import functools
import importlib
import inspect
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from memreel.common.errors import ContractError, explained, is_library, is_user_file

#: The methods through which Memreel calls a plug-in.
_ENTRANCES = (
    "__init__", "fingerprint", "close", "select", "observe", "state", "restore", "keep", "generate",
    "paint", "animate", "start", "reset", "compose", "observe_segment", "finalize", "check",
    "look_up", "frames_to_see", "judge", "measure", "counts", "read", "locate", "candidates",
)  # fmt: skip
_scopes: dict[Path, "PluginScope"] = {}
#: Those that are being called into, latest last. A memory and a generator may overlap.
_active: list["PluginScope"] = []
_switching = threading.RLock()


@dataclass(frozen=True)
class _Process:
    """What the process had before any scope was entered."""

    path: list[str]
    argv: list[str]
    writes_no_bytecode: bool


class PluginScope:
    _outside: _Process
    #: Those whose modules are in `sys.modules`, where pickle and threads look for them.
    _installed: ClassVar[set["PluginScope"]] = set()
    #: The import path as the last switch left it.
    _path_given: ClassVar[list[str]] = []

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: The folder, and those that its code added to `sys.path`.
        self.paths = [str(folder)]
        self.modules: dict[str, ModuleType] = {}
        self._loaded_from: dict[Path, bytes] = {}
        #: Where its code went, if it changed directory and stayed.
        self.moved_to: Path | None = None
        self._callers = 0
        self._modules_before: list[str] = []
        self._entered_from = folder

    @contextmanager
    def entered(self) -> Iterator[None]:
        with _switching:
            self._callers += 1
            if self._callers == 1:
                self._enter()
        try:
            yield
        finally:
            with _switching:
                self._callers -= 1
                if not self._callers:
                    self._leave()

    def names(self) -> set[str]:
        """Return the top-level modules that its folders offer."""
        entries = (entry for path in self.paths for entry in Path(path).glob("[!._]*"))
        return {e.stem for e in entries if e.suffix == ".py" or any(e.glob("*.py"))}

    def host(self, kind: Any) -> None:
        """Make every call into one of its classes enter this scope."""
        if inspect.isclass(kind):
            for name in _ENTRANCES:
                method = inspect.getattr_static(kind, name, None)
                if inspect.isfunction(method) and getattr(method, "_scope", None) is not self:
                    setattr(kind, name, self._entering(method))

    def is_edited(self) -> bool:
        return any(not p.is_file() or p.read_bytes() != was for p, was in self._loaded_from.items())

    def _entering(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(*arguments: Any, **options: Any) -> Any:
            with self.entered(), _exit_as_an_error():
                result = method(*arguments, **options)
                return iter(list(result)) if inspect.isgenerator(result) else result

        vars(call)["_scope"] = self
        return call

    def _enter(self) -> None:
        if _active:
            _active[-1]._note_new_paths()
        else:
            PluginScope._outside = _Process(sys.path, sys.argv, sys.dont_write_bytecode)
            # Bytecode cached within the same second could be that of an older text.
            sys.argv, sys.dont_write_bytecode = sys.argv[:1], True
        _active.append(self)
        self._install()
        self._modules_before, self._entered_from = list(sys.modules), Path.cwd()
        if self.moved_to:
            os.chdir(self.moved_to)

    def _leave(self) -> None:
        self._note_new_paths()
        modules = sys.modules.copy()
        if list(modules) != self._modules_before:
            new = modules.keys() - self._modules_before
            self._claim({name: modules[name] for name in sorted(new)})
        if self.moved_to or Path.cwd() != self._entered_from:
            self.moved_to = Path.cwd()
            os.chdir(self._entered_from)
        _active.remove(self)
        if _active:
            _active[-1]._install()
        else:
            outside = PluginScope._outside
            sys.path, sys.argv = outside.path, outside.argv
            sys.dont_write_bytecode = outside.writes_no_bytecode

    def _install(self) -> None:
        """Put its modules and folders first, and keep those of other scopes that are at work."""
        for other in PluginScope._installed - {self}:
            hidden = self.names() if other in _active and other.modules else None
            for name, module in other.modules.items():
                if sys.modules.get(name) is module and (
                    hidden is None or name.split(".")[0] in hidden
                ):
                    del sys.modules[name]
        sys.modules.update(self.modules)
        PluginScope._installed = set(_active)
        scopes, path = _active[::-1], PluginScope._outside.path
        # After the libraries, so that its files cannot shadow one, and before anyone else's.
        libraries = [entry for entry in path if entry and is_library(Path(entry))]
        added, own = [p for scope in scopes for p in scope.paths[1:]], [h.paths[0] for h in scopes]
        PluginScope._path_given = list(dict.fromkeys(added + libraries + own + path))
        sys.path = PluginScope._path_given.copy()

    def _note_new_paths(self) -> None:
        known = {*PluginScope._path_given, *self.paths}
        self.paths += [entry for entry in dict.fromkeys(sys.path) if entry not in known]

    def _claim(self, new: dict[str, ModuleType]) -> None:
        roots = [Path(entry).resolve() for entry in self.paths]
        for name, module in new.items():
            facts = getattr(module, "__dict__", {})
            place = facts.get("__file__") or next(iter(facts.get("__path__") or ()), None)
            path = Path(place).resolve() if isinstance(place, str) else None
            if (
                path
                and path.exists()
                and is_user_file(path)
                and any(map(path.is_relative_to, roots))
            ):
                self.modules[name] = module
                self._loaded_from |= {path: path.read_bytes()} if path.suffix == ".py" else {}


@contextmanager
def _exit_as_an_error() -> Iterator[None]:
    try:
        yield
    except SystemExit as error:
        # A launcher ends a job in the same way, from a signal handler, to queue it again.
        if "submitit" in Path(traceback.extract_tb(error.__traceback__)[-1].filename).parts:
            raise
        raise ContractError(f"A plug-in tried to end the program: {explained(error)}.") from error


def without_scope(method: Any) -> Any:
    """Return a method as it was written, before `host` made it enter a scope."""
    return method.__wrapped__ if hasattr(method, "_scope") else method


def scope_at(folder: Path) -> PluginScope:
    return _scopes.setdefault(folder, PluginScope(folder))


def forget_edited() -> None:
    """Drop the scopes whose files were edited. Call it between commands, never during one."""
    importlib.invalidate_caches()
    for folder, scope in list(_scopes.items()):
        if scope.is_edited():
            del _scopes[folder]
