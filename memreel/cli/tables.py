"""`memreel tables`"""

import sys
from collections.abc import Sequence
from pathlib import Path

from analysis.tables.formats import FORMATS, MARKS
from analysis.tables.frozen import read_frozen
from analysis.tables.layout import KINDS, Choice, lay_out
from memreel.cli.console import Parser, listed, note, suggest
from testbed.outputs import publish


def _renamed(text: str) -> dict[str, str | None]:
    pairs = (item.partition("=") for item in listed(text))
    return {key.strip(): title.strip() or None for key, _, title in pairs}


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel tables", "Rebuild tables from frozen JSON, ours or the paper's.")
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FROZEN.json")
    add("--format", choices=list(FORMATS), default="md")
    add("--table", choices=KINDS, default="main", help="which columns (default: the paper's ten)")
    add("--rows", type=_renamed, default={}, metavar="A,B=Title", help="pick, order and rename")
    add("--columns", type=_renamed, default={}, metavar="A,B=Title", help="likewise, by metric key")
    add("--digits", type=int, choices=range(1, 7), default=3, metavar="1-6")
    add("--out", type=Path, metavar="FILE", help="instead of standard output")
    options = parser.parse_args(arguments)

    choice = Choice(options.table, options.rows, options.columns)
    tables = [lay_out(results, choice) for results in read_frozen(options.files)]
    text = "\n".join(FORMATS[options.format](table, options.digits) for table in tables)
    if options.out:
        publish({options.out: text}, MARKS[options.format], options.files)
        note(f"Wrote {options.out}")
        suggest("figures", *options.files, "--out", options.out.parent)
    else:
        sys.stdout.buffer.write(text.encode())
    return 0
