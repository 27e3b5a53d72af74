"""`memreel clean`"""

import sys
from collections.abc import Sequence
from pathlib import Path

from memreel.cli.console import Parser, note, suggest
from memreel.common.errors import MemreelError, pluralise
from testbed.disk.set_aside import find_set_aside


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel clean", "Show what was set aside under a folder, and remove it.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("-y", "--yes", action="store_true", help="remove it without asking")
    options = parser.parse_args(arguments)
    if not options.folder.is_dir():
        raise MemreelError(f"{options.folder} is not a folder. Give a study's folder.")
    entries = list(find_set_aside(options.folder))
    if not entries:
        note("Nothing is set aside here.")
        return 0
    for entry in entries:
        print(f"{entry.folder}  {_format_size(entry.clips, entry.size)}  {entry.reason}")
    total = _format_size(
        sum(entry.clips for entry in entries), sum(entry.size for entry in entries)
    )
    print(f"In all: {total}", flush=True)
    if options.yes or (sys.stdin.isatty() and input("Remove it for good? [y/N] ").lower() == "y"):
        for entry in entries:
            entry.remove()
        note(f"Removed {total}.")
    else:
        note("Nothing was removed.")
        suggest("clean", options.folder, "--yes")
    return 0


def _format_size(clips: int, size: int) -> str:
    return f"{pluralise(clips, 'clip')}, {size / 2**20:,.2f} MiB"
