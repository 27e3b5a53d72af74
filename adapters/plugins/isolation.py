"""Gives each folder of plug-ins its own modules, so that two can each have a `utils.py`.

Research code assumes that it owns the process: it imports by short names, extends `sys.path`,
parses `sys.argv` and changes directory. Folders are kept apart while their code is imported and
constructed. Later calls are plain ones, and what would then be ambiguous is refused.
"""

import importlib
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType

from adapters.plugins.sources import Source, file_of
from memreel.common.command import at_command_end, start_dir
from memreel.common.errors import ContractError, is_library, is_user_file

_USE_PROCESS = "run one of them in a process of its own, with memory=process or generator=process"


class PluginFolder:
    """A folder of a user's code. Its modules serve later commands too, until a file is edited."""

    def __init__(self, path: Path) -> None:
        self.path = path
        #: What its code has added to `sys.path`.
        self.added_paths: list[str] = []
        #: Where its code went, if it changed directory and stayed.
        self.working_dir: Path | None = None
        self.modules: dict[str, ModuleType] = {}
        #: Of each class that was loaded from it, by target.
        self.sources: dict[str, Source] = {}
        self._contents: dict[Path, bytes] = {}

    @contextmanager
    def loading(self, may_import: bool = True) -> Iterator[None]:
        """Import or construct its code as if no other folder had been loaded.

        A class that was constructed before imports nothing new, and may be built on any thread.
        """
        process = _process.start()
        with process.isolating(self, may_import), process.working_dir_of(self):
            yield

    def top_level_modules(self) -> dict[str, Path]:
        """Return the file or package behind each name that can be imported from it."""
        roots = [self.path, *map(Path, reversed(self.added_paths))]
        entries = (entry for root in roots for entry in root.glob("[!.]*"))
        return {e.stem: e for e in entries if e.suffix == ".py" or any(e.glob("*.py"))}

    def loaded_modules(self) -> dict[str, ModuleType]:
        """Return those of `sys.modules` that came from it."""
        places = self.top_level_modules()
        return {
            name: module
            for name, module in _user_modules(places).items()
            if (path := file_of(module)) and path.is_relative_to(places[_top(name)].resolve())
        }

    def remember_modules(self) -> None:
        self.modules |= self.loaded_modules()
        for path in filter(None, map(file_of, self.modules.values())):
            if path.is_file() and path not in self._contents:
                self._contents[path] = path.read_bytes()

    def is_edited(self) -> bool:
        return any(not p.is_file() or p.read_bytes() != old for p, old in self._contents.items())

    def drop_bytecode(self) -> None:
        # Python would take it for current after an edit within the same second.
        for path in self._contents:
            with suppress(OSError):
                Path(cache_from_source(str(path))).unlink()


class _Process:
    """The folders that the current command has loaded. Also the import hook for ambiguous names."""

    def __init__(self) -> None:
        self.folders: list[PluginFolder] = []
        #: Top-level module names that stand for different files in different folders.
        self.ambiguous: dict[str, set[Path]] = {}
        self._original: tuple[list[str], list[str], dict[str, ModuleType]] | None = None

    def start(self) -> "_Process":
        if self._original is None:
            self._original = sys.path[:], sys.argv, dict(sys.modules)
            sys.argv = sys.argv[:1]
            sys.meta_path.insert(0, self)
            importlib.invalidate_caches()
            at_command_end(self._restore)
        return self

    def find_spec(self, name: str, *_: object) -> None:
        spec = PathFinder.find_spec(name) if name in self.ambiguous else None
        if spec and not (spec.origin and is_library(Path(spec.origin))):
            places = " and ".join(map(str, sorted(self.ambiguous[name])))
            raise ContractError(
                f"A plug-in imports `{name}` during a call, when that could mean {places}. "
                f"Import it at the top of the file, or {_USE_PROCESS}."
            )

    @contextmanager
    def isolating(self, folder: PluginFolder, may_import: bool) -> Iterator[None]:
        if folder not in self.folders:
            self.folders.append(folder)
            # After the libraries, so that its files cannot shadow one.
            libraries = [entry for entry in sys.path if entry and is_library(Path(entry))]
            paths = [*folder.added_paths, *libraries, str(folder.path), *sys.path]
            sys.path[:] = dict.fromkeys(paths)
        elif not (may_import or self.ambiguous):
            yield
            return
        others = [other for other in self.folders if other is not folder]
        own_paths, shared_path = {str(folder.path), *folder.added_paths}, sys.path[:]
        foreign_paths = {p for o in others for p in (str(o.path), *o.added_paths)} - own_paths
        foreign_paths -= {*self._original[0]} if self._original else set()
        hidden = _user_modules(folder.top_level_modules())
        hidden |= {name: m for other in others for name, m in other.loaded_modules().items()}
        for name in hidden.keys() - folder.loaded_modules().keys():
            del sys.modules[name]
        sys.modules.update(folder.modules)
        sys.path[:] = [entry for entry in shared_path if entry not in foreign_paths]
        before, self.ambiguous = sys.path[:], {}
        try:
            yield
        finally:
            added = [str(Path(entry).resolve()) for entry in sys.path if entry not in before]
            folder.added_paths = [*dict.fromkeys([*added, *folder.added_paths])]
            folder.remember_modules()
            sys.path[:] = dict.fromkeys([*added, *shared_path])
            sys.modules.update(hidden)
            self._hide_ambiguous()

    @contextmanager
    def working_dir_of(self, folder: PluginFolder) -> Iterator[None]:
        previous, entered = Path.cwd(), folder.working_dir or start_dir()
        if previous != entered:
            os.chdir(entered)
        try:
            yield
        finally:
            if Path.cwd() != entered:
                folder.working_dir = Path.cwd()
            if not folder.working_dir and previous != entered:
                os.chdir(previous)
        movers = {other.working_dir: other.path for other in self.folders if other.working_dir}
        if len(movers) > 1:
            raise ContractError(
                f"The plug-ins in {' and '.join(map(str, movers.values()))} change to different "
                f"directories, and a process has only one. Remove the chdir, or {_USE_PROCESS}."
            )

    def _hide_ambiguous(self) -> None:
        places: dict[str, set[Path]] = {}
        for folder in self.folders:
            for name, path in folder.top_level_modules().items():
                places.setdefault(name, set()).add(path.resolve())
        # The calling program may have imported a module of the same name.
        for name, module in self._original[2].items() if self._original else ():
            if name in places and (file := file_of(module)) and is_user_file(file):
                places[name].add(file.parent if file.stem == "__init__" else file)
        self.ambiguous = {name: paths for name, paths in places.items() if len(paths) > 1}
        for name in _user_modules(self.ambiguous):
            del sys.modules[name]

    def _restore(self) -> None:
        assert self._original
        sys.path[:], sys.argv, original_modules = self._original
        sys.meta_path.remove(self)
        for folder in self.folders:
            folder.remember_modules()
        for name in {name for folder in self.folders for name in folder.modules}:
            sys.modules.pop(name, None)
        sys.modules.update({n: m for n, m in original_modules.items() if n not in sys.modules})
        self.folders, self.ambiguous, self._original = [], {}, None


_process = _Process()
_folders: dict[Path, PluginFolder] = {}


def plugin_folder(path: Path) -> PluginFolder:
    folder = _folders.setdefault(path, PluginFolder(path))
    if folder not in _process.folders and (
        folder.is_edited() or any(source.is_edited() for source in folder.sources.values())
    ):
        folder.drop_bytecode()
        folder = _folders[path] = PluginFolder(path)
    return folder


def plugins_share_state() -> bool:
    """Return whether loading a plug-in swaps modules or directories, so runs cannot overlap."""
    return bool(_process.ambiguous) or any(folder.working_dir for folder in _process.folders)


def _top(module_name: str) -> str:
    return module_name.partition(".")[0]


def _user_modules(top_level_names: Mapping[str, object]) -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if _top(name) in top_level_names and (path := file_of(module)) and is_user_file(path)
    }
