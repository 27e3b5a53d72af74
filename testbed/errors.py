"""Whose mistake an exception is, and whether trying again could help."""

import sysconfig
import traceback
from functools import lru_cache
from pathlib import Path

from stories.errors import MemreelError
from stories.secrets import without_secrets

PACKAGES = ("adapters", "analysis", "generators", "memories", "memreel", "stories", "testbed")
#: The same call would raise these again.
LASTING = (
    ArithmeticError, AssertionError, AttributeError, FileNotFoundError, ImportError, LookupError,
    NameError, NotImplementedError, RecursionError, SyntaxError, TypeError, ValueError,
)  # fmt: skip
_OURS = [Path(__file__).parents[1] / package for package in PACKAGES]
_LIBRARIES = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]


class ContractError(MemreelError):
    """A memory or generator broke its contract. Trying again would not help."""


class RefusedError(MemreelError):
    """The generator will not render this prompt. The shot is recorded as that, and not scored."""


class DeviceLostError(MemreelError):
    """The process can no longer use its GPU, so it must leave its runs to another."""


@lru_cache(maxsize=4096)
def is_library(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & {*path.parts}
    return bool(installed) or any(map(path.is_relative_to, _LIBRARIES))


def is_users(path: Path) -> bool:
    return not (is_library(path) or any(map(path.is_relative_to, _OURS)))


def is_retryable(error: BaseException) -> bool:
    return not isinstance(error, (ContractError, *LASTING))


def first_line(error: BaseException) -> str:
    return str(error).strip().split("\n")[0].rstrip(".")


def explained(error: BaseException) -> MemreelError:
    """Put an error in one line with its place in the user's code, and the calls as a note."""
    if isinstance(error, MemreelError):
        return error
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<") and is_users(Path(frame.filename))
    ]
    place = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
    summary = MemreelError(f"{type(error).__name__}: {first_line(error)}{place}")
    if frames:
        summary.add_note(without_secrets("".join(traceback.format_list(frames)).rstrip()))
    return summary


def reworded(message: str, error: BaseException) -> MemreelError:
    """Make an error of `message`, with the explanation in place of its `{}`."""
    cause = explained(error)
    before, _, after = message.rpartition("{}")
    result = MemreelError(before + first_line(cause) + after)
    for note in getattr(cause, "__notes__", ()):
        result.add_note(note)
    return result


def in_full(error: BaseException) -> str:
    return "\n".join([str(error), *getattr(error, "__notes__", ())])
