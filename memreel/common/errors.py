"""Memreel's exceptions, and how an exception in a user's code is reported."""

import sysconfig
import traceback
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from memreel.common.secrets import redact

PACKAGES = ("adapters", "analysis", "generators", "memories", "memreel", "stories", "testbed")
#: Not worth a retry: the same call would raise these again.
PERMANENT_ERRORS = (
    ArithmeticError, AssertionError, AttributeError, FileNotFoundError, ImportError, LookupError,
    NameError, NotImplementedError, RecursionError, SyntaxError, TypeError, ValueError,
)  # fmt: skip
_OWN_FOLDERS = [Path(__file__).parents[2] / package for package in PACKAGES]
_LIBRARIES = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]


class MemreelError(Exception):
    """A mistake the user can fix. Its message names the cause and the remedy."""

    def __str__(self) -> str:
        return str(redact(super().__str__()))


class ContractError(MemreelError):
    """A memory or generator broke its contract. Trying again would not help."""


class RefusedError(MemreelError):
    """The generator will not render this prompt. The shot is recorded as that, and not scored."""


class RenderLimitError(MemreelError):
    """The command has sent as many requests as `max_renders` allows."""


class DeviceLostError(MemreelError):
    """The process can no longer use its GPU, so it must leave its runs to another."""


@lru_cache(maxsize=4096)
def is_library(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & {*path.parts}
    return bool(installed) or any(map(path.is_relative_to, _LIBRARIES))


def is_user_file(path: Path) -> bool:
    return not (is_library(path) or any(map(path.is_relative_to, _OWN_FOLDERS)))


def is_retryable(error: BaseException) -> bool:
    return not isinstance(error, (ContractError, *PERMANENT_ERRORS))


def first_line(error: BaseException) -> str:
    return str(error).strip().split("\n")[0].rstrip(".")


def explain(error: BaseException) -> MemreelError:
    """Summarise an error with its place in the user's code, and the traceback as a note."""
    if isinstance(error, MemreelError):
        return error
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith("<") and is_user_file(Path(frame.filename))
    ]
    place = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
    summary = MemreelError(f"{type(error).__name__}: {first_line(error)}{place}")
    if frames:
        summary.add_note(redact("".join(traceback.format_list(frames)).rstrip()))
    return summary


def wrap_error(message: str, error: BaseException) -> MemreelError:
    """Make an error of `message`, with the explanation in place of its `{}`."""
    cause = explain(error)
    before, _, after = message.rpartition("{}")
    result = MemreelError(before + first_line(cause) + after)
    for note in getattr(cause, "__notes__", ()):
        result.add_note(note)
    return result


def format_error(error: BaseException) -> str:
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def short_list(names: Iterable[object], most: int = 5) -> str:
    """List names in a message, cutting a long list short."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def pluralise(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"
