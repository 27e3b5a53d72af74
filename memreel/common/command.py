"""The scope of one command or API call: its working directory, its caches and its clean-up.

A plug-in may change the working directory, so Memreel makes every path absolute.
"""

import functools
import os
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

from memreel.common.errors import ContractError, explain, is_user_file
from memreel.common.secrets import forget_secrets

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class _Scope:
    start_dir: Path
    cleanup: ExitStack


_scope: _Scope | None = None
_cache_clearers: list[Callable[[], None]] = [forget_secrets]


@contextmanager
def command_scope() -> Iterator[None]:
    """Run a command with empty caches, and undo what its plug-ins did to the process."""
    global _scope
    if _scope:
        yield
        return
    for clear in _cache_clearers:
        clear()
    try:
        with ExitStack() as cleanup:
            _scope = _Scope(Path.cwd(), cleanup)
            cleanup.callback(os.chdir, _scope.start_dir)
            yield
    except SystemExit as stop:
        files = [Path(frame.filename) for frame in traceback.extract_tb(stop.__traceback__)]
        # submitit ends a job in the same way, from a signal handler, to queue it again.
        if "submitit" in files[-1].parts or not any(map(is_user_file, files)):
            raise
        raise ContractError(f"A plug-in tried to end the program: {explain(stop)}.") from stop
    finally:
        _scope = None


def at_command_end(callback: Callable[[], object]) -> None:
    if _scope:
        _scope.cleanup.callback(callback)


def command_cache(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Cache a function until the next command begins, which may find other files."""
    cached = functools.cache(function)
    _cache_clearers.append(cached.cache_clear)
    return cast(Callable[Arguments, Result], cached)


def start_dir() -> Path:
    return _scope.start_dir if _scope else Path.cwd()


def relative_paths(message: str) -> str:
    """Shorten the paths in a message that lie below where the command began."""
    return re.sub(rf"(?<![\w./-]){re.escape(str(start_dir()))}/(?=[\w.])", "", message)


def user_path(path: str | Path, base: Path | None = None) -> Path:
    """Make a path absolute, from `base` or from where the command began. `~` is expanded."""
    # Path.expanduser raises where `~name` names no user, and a shell does not.
    return (base or start_dir()) / os.path.expanduser(path)  # noqa: PTH111
