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
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from testbed.blame import explained, is_library, is_users
from testbed.contracts import ContractError

#: The methods through which Memreel calls a plug-in.
_ENTRANCES = (
    "__init__", "fingerprint", "close", "select", "observe", "state", "restore", "generate",
    "paint", "animate", "start", "reset", "compose", "observe_segment", "finalize", "check",
    "look_up", "frames_to_see", "judge", "measure", "counts", "read", "locate", "candidates",
)  # fmt: skip
_homes: dict[Path, "Home"] = {}
#: Those that this command has called into.
_used: set["Home"] = set()
_switching = threading.Condition()
#: By thread: the homes that it is in.
_inside: dict[int, list["Home"]] = defaultdict(list)


class Home:
    #: Its modules stay in `sys.modules` between calls, where pickle and threads look for them.
    _installed: "Home | None" = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        #: The folder, and those that its code added to `sys.path`.
        self.paths = [str(folder)]
        self.modules: dict[str, ModuleType] = {}
        self._loaded_from: dict[Path, bytes] = {}
        self._moved_to: Path | None = None
        self._callers = 0
        self._leave: Callable[[], None] = lambda: None

    @contextmanager
    def entered(self) -> Iterator[None]:
        thread = threading.get_ident()

        def is_free() -> bool:
            return all(h is self for t, homes in _inside.items() if t != thread for h in homes)

        with _switching:
            # The process has only one import path, so two homes are never in use at once.
            _switching.wait_for(lambda: _inside.get(thread) or is_free())
            _inside[thread].append(self)
            _used.add(self)
            self._callers += 1
            if self._callers == 1:
                self._enter()
        try:
            yield
        finally:
            with _switching:
                self._callers -= 1
                _inside[thread].pop()
                _switching.notify_all()
                if not self._callers:
                    self._leave()

    def host(self, kind: Any) -> None:
        """Make every call into one of its classes enter this home."""
        for name in _ENTRANCES if inspect.isclass(kind) else ():
            method = inspect.getattr_static(kind, name, None)
            if inspect.isfunction(method) and getattr(method, "_home", None) is not self:
                setattr(kind, name, self._entering(method))

    def is_edited(self) -> bool:
        return any(not p.is_file() or p.read_bytes() != was for p, was in self._loaded_from.items())

    def _entering(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(*arguments: Any, **options: Any) -> Any:
            with self.entered(), _exit_as_an_error():
                result = method(*arguments, **options)
                return iter(list(result)) if inspect.isgenerator(result) else result

        vars(call)["_home"] = self
        return call

    def _enter(self) -> None:
        outer, start = Home._installed, Path.cwd()
        path, argv, no_bytecode = sys.path, sys.argv, sys.dont_write_bytecode
        _install(self)
        known = set(sys.modules)
        # After the libraries, so that its files cannot shadow one, and before anyone else's.
        libraries = [entry for entry in path if entry and is_library(Path(entry))]
        before = self.paths[1:] + libraries + self.paths[:1] + path
        sys.path, sys.argv = list(dict.fromkeys(before)), argv[:1]
        # Bytecode cached within the same second could be that of an older text.
        sys.dont_write_bytecode = True
        os.chdir(self._moved_to or start)

        def leave() -> None:
            self.paths += [entry for entry in dict.fromkeys(sys.path) if entry not in before]
            self._claim({name: m for name, m in sys.modules.copy().items() if name not in known})
            if self._moved_to or Path.cwd() != start:
                self._moved_to = Path.cwd()
            os.chdir(start)
            sys.path, sys.argv, sys.dont_write_bytecode = path, argv, no_bytecode
            if outer and outer._callers:
                _install(outer)

        self._leave = leave

    def _claim(self, new: dict[str, ModuleType]) -> None:
        roots = [Path(entry).resolve() for entry in self.paths]
        for name, module in new.items():
            facts = getattr(module, "__dict__", {})
            place = facts.get("__file__") or next(iter(facts.get("__path__") or ()), None)
            path = Path(place).resolve() if isinstance(place, str) else None
            if path and path.exists() and is_users(path) and any(map(path.is_relative_to, roots)):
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


def any_changed_directory() -> bool:
    return any(home._moved_to for home in _used.copy())


def home_at(folder: Path) -> Home:
    return _homes.setdefault(folder, Home(folder))


def forget_edited() -> None:
    """Between commands, never during one: a run keeps the code that it began with."""
    importlib.invalidate_caches()
    _used.clear()
    for folder, home in list(_homes.items()):
        if home.is_edited():
            del _homes[folder]


def _install(home: Home) -> None:
    if Home._installed is not home:
        for name, module in Home._installed.modules.items() if Home._installed else ():
            if sys.modules.get(name) is module:
                del sys.modules[name]
        sys.modules.update(home.modules)
        Home._installed = home
