"""The source files that a component has loaded, which are hashed and saved with its runs."""

import ast
import inspect
import os
import sys
import textwrap
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from memreel.common.errors import MemreelError, is_user_file
from memreel.common.import_hook import imported_by
from testbed.disk.files import hash_file, hash_json
from testbed.hashes import ContentHash, hash_source

_ROOT = Path(__file__).resolve().parents[2]


class Source:
    """A user's class: its own file, and the helper modules that it has loaded so far."""

    def __init__(
        self, path: Path, package: str = "", text: bytes | None = None, is_external: bool = False
    ) -> None:
        self.path = path
        self.texts = {path: path.read_bytes() if text is None else text}
        #: The folder that holds its top-level package.
        self._root = path.parents[package.count(".") + 1 if package else 0]
        self._packages = {path: package}
        #: It runs in another process, which reports what it has loaded.
        self._is_external = is_external
        if not is_external:
            _add_loaded_imports(self._packages, self._counts, self._read, top_level_only=True)
        #: Helpers that load whenever it does, by their paths within their packages.
        self.imports = {
            "/".join([*filter(None, package.split(".")), helper.name]): helper
            for helper, package in self._packages.items()
            if helper != path
        }
        #: Helpers that only some calls load, by their paths from its folder.
        self.late_imports: dict[str, Path] = {}

    @classmethod
    def of_class(cls, kind: type) -> "Source":
        module = sys.modules[kind.__module__]
        return cls(file_of(module) or Path(), module.__package__ or "")

    @classmethod
    def of_notebook_class(cls, kind: type) -> "Source":
        """Stand in for a file with the text of its methods, as far as Python still has it."""
        texts = [f"# The methods of {kind.__name__}\n"]
        owners = (owner for owner in kind.__mro__ if owner.__module__ == kind.__module__)
        for method in (member for owner in owners for member in vars(owner).values()):
            with suppress(OSError, TypeError):
                texts.append(textwrap.dedent(inspect.getsource(method)))
        return cls(Path("/defined_here.txt"), text="\n".join(texts).encode())

    def hash(self) -> ContentHash:
        """Hash its file and its `imports`. The file's name is left out, so that it can change."""
        imports = {name: hash_source(self.texts[path]) for name, path in self.imports.items()}
        value = hash_json([hash_source(self.texts[self.path]), imports])[:16]
        return ContentHash(value, {"": self.path} | self.imports | self.late_imports)

    def late_hashes(self) -> dict[str, str]:
        return {name: hash_source(self.texts[path]) for name, path in self.late_imports.items()}

    def files(self) -> dict[str, bytes]:
        """Return each loaded file as it was first read, by the name to save it under."""
        loaded = {name: path for name, path in self.late_imports.items() if path in self._packages}
        paths = {self.path.name: self.path} | self.imports | loaded
        return {name.replace("../", ""): self.texts[path] for name, path in paths.items()}

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Count the user's modules that are loaded in this block as its helpers."""
        before = set(sys.modules)
        try:
            yield
        finally:
            if not self._is_external:
                self.add_modules_since(before)

    def add_modules_since(self, before: Container[str]) -> None:
        for name, module in sys.modules.copy().items():
            if name not in before and (path := file_of(module)) and self._counts(path):
                self._packages[path] = module.__package__ or ""
        _add_loaded_imports(self._packages, self._counts, self._read)
        self.add_paths(self._packages)

    def add_paths(self, paths: Iterable[Path]) -> None:
        for path in [*filter(self._counts, paths)]:
            self._packages.setdefault(path, "")
            self._add(Path(os.path.relpath(path, self._root)).as_posix(), path)

    def add_names(self, names: Iterable[str]) -> None:
        """Add the helpers that a saved run names, which may not load until a later shot."""
        for name in names:
            paths = ((root / name).resolve() for root in (self._root, *map(Path, sys.path)))
            if path := next(filter(self._counts, paths), None):
                self._add(name, path)

    def is_edited(self) -> bool:
        return any(not p.is_file() or p.read_bytes() != text for p, text in self.texts.items())

    def check_not_stale(self) -> None:
        """Refuse a module that the caller imported before its file was last saved."""
        for path, package in self._packages.items():
            name = ".".join(filter(None, [package, path.stem])).removesuffix(".__init__")
            if imported_by(name) < path.stat().st_mtime <= time.time():
                raise MemreelError(f"{path} was edited since it was imported. Reload it.")

    def _add(self, name: str, path: Path) -> None:
        if path not in (self.path, *self.imports.values(), *self.late_imports.values()):
            self._read(path)
            # A new dict, since another thread may be reading this one.
            self.late_imports = self.late_imports | {name: path}

    def _read(self, path: Path) -> bytes:
        if path not in self.texts:
            self.texts[path] = path.read_bytes()
        return self.texts[path]

    def _counts(self, path: Path) -> bool:
        # Of the installed packages, only the class's own counts.
        package = self._root / self._packages[self.path].partition(".")[0]
        is_own = package != self._root and path.is_relative_to(package)
        return path.suffix == ".py" and (is_own or is_user_file(path)) and path.is_file()


def file_of(module: object) -> Path | None:
    """Return a module's file, or the folder of a namespace package."""
    # Through its dict, since a lazy module would import itself on any attribute.
    facts = getattr(module, "__dict__", {})
    with suppress(KeyError, TypeError):
        place = facts.get("__file__") or next(iter(facts.get("__path__") or ()), None)
        if isinstance(place, str) and Path(place).is_absolute():
            return Path(place).resolve()
    return None


@cache
def builtin_code_hash(classes: tuple[type, ...]) -> str:
    """Hash the files of Memreel's models that these classes use, with the data beside them."""

    def counts(path: Path) -> bool:
        folders = (_ROOT / name for name in ("adapters", "generators", "memories"))
        return path.name != "__init__.py" and any(map(path.is_relative_to, folders))

    modules = (sys.modules[kind.__module__] for kind in classes)
    files = {file_of(module) or Path(): module.__package__ or "" for module in modules}
    _add_loaded_imports(files, counts, Path.read_bytes, top_level_only=True)
    data = {path for folder in {file.parent for file in files} for path in folder.glob("*.yaml")}
    return hash_json([hash_file(path) for path in sorted({*files, *data})])[:16]


def _add_loaded_imports(
    packages: dict[Path, str],
    counts: Callable[[Path], bool],
    read: Callable[[Path], bytes],
    top_level_only: bool = False,
) -> None:
    """Add the loaded modules that these files import. `packages` has each file's package.

    Python loads a module once, so watching `sys.modules` misses whatever was loaded before.
    """
    pending = list(packages)
    while pending:
        path = pending.pop()
        for name in _import_names(read(path), packages[path], top_level_only):
            imported = file_of(module := sys.modules.get(name))
            if module and imported and imported not in packages and counts(imported):
                packages[imported] = module.__package__ or ""
                pending.append(imported)


@cache
def _import_names(text: bytes, package: str, top_level_only: bool) -> list[str]:
    names = []
    with suppress(SyntaxError, ValueError, ImportError):
        tree = ast.parse(text)
        for node in tree.body if top_level_only else ast.walk(tree):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    # Importing `a.b` loads `a` too.
    return [name.rsplit(".", up)[0] for name in names for up in range(name.count(".") + 1)]
