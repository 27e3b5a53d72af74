"""Talking to the user: arguments, progress, and the next command."""

import argparse
import shlex
import sys
from typing import Any, NoReturn

from stories.errors import MemreelError


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        options["formatter_class"] = argparse.RawDescriptionHelpFormatter
        super().__init__(prog=prog, description=description, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise MemreelError(f"{message}. See `{self.prog} --help`.")


def listed(text: str) -> list[str]:
    """An option's comma-separated values."""
    return [item.strip() for item in text.split(",") if item.strip()]


def note(message: str) -> None:
    """Status goes to standard error, so that a table can be piped."""
    print(message, file=sys.stderr, flush=True)


def suggest(*command: object) -> None:
    note(f"Next: {shlex.join(['memreel', *map(str, command)])}")


def counted(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def progress(total: int, label: str, unit: str = "shot", done: int = 0) -> Any:
    from tqdm import tqdm

    # In a log file, a line a minute is enough.
    interval = 0.2 if sys.stderr.isatty() else 60
    return tqdm(
        total=total,
        initial=done,
        desc=label,
        unit=unit,
        leave=False,
        mininterval=interval,
        maxinterval=interval,
        delay=0 if sys.stderr.isatty() else interval,
    )
