"""Talking to the user: arguments, progress, and the next command."""

import argparse
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from memreel.engine.listener import Listener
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


class Console(Listener):
    def note(self, message: str) -> None:
        note(message)

    def warn(self, message: str) -> None:
        note(f"warning: {message}")

    @contextmanager
    def progress(
        self, total: int, label: str, unit: str = "shot", done: int = 0
    ) -> Iterator[Callable[[], None]]:
        from tqdm import tqdm

        # In a log file, a line a minute is enough.
        interval = 0.2 if sys.stderr.isatty() else 60
        with tqdm(
            total=total,
            initial=done,
            desc=label,
            unit=unit,
            leave=False,
            mininterval=interval,
            maxinterval=interval,
            delay=0 if sys.stderr.isatty() else interval,
        ) as bar:

            def step() -> None:
                bar.update()

            yield step
