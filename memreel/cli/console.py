"""Console helpers: argument parsing, status messages, progress bars and tables."""

import argparse
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

from memreel.common.command import relative_paths
from memreel.common.errors import MemreelError
from memreel.common.secrets import redact
from memreel.rollouts.callbacks import Callbacks

if TYPE_CHECKING:
    from analysis.tables.layout import Table


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None = None, **options: Any) -> None:
        options["formatter_class"] = argparse.RawDescriptionHelpFormatter
        super().__init__(prog=prog, description=description, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise MemreelError(f"{message}. See `{self.prog} --help`.")


def listed(text: str) -> list[str]:
    """Split an option's comma-separated values."""
    return [item.strip() for item in text.split(",") if item.strip()]


def note(message: str) -> None:
    """Print a status to standard error, so that a table can be piped."""
    print(relative_paths(redact(message)), file=sys.stderr, flush=True)


def show(tables: Mapping[str, "Table"]) -> None:
    from analysis.tables.formats import markdown

    printed: set[str] = set()
    for heading, table in tables.items():
        notes = [note for note in table.notes if note not in printed]
        printed.update(notes)
        print(f"{heading}\n\n{markdown(replace(table, notes=notes), 3)}")


def suggest(*command: object) -> None:
    note(f"Next: {shlex.join(['memreel', *map(str, command)])}")


class Console(Callbacks):
    @contextmanager
    def progress(
        self, total: int, label: str, unit: str = "shot", done: int = 0
    ) -> Iterator[Callable[[], None]]:
        from tqdm import tqdm

        # A log file gets a line every ten seconds.
        interval = 0.2 if sys.stderr.isatty() else 10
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
