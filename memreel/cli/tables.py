"""`memreel tables`"""

import sys
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from analysis.tables.formats import FORMATS, output_marker
from analysis.tables.layout import KINDS, TableOptions
from analysis.tables.rebuild import DEFAULT, EACH, NAMES, rebuild_tables
from memreel.cli.console import Parser, listed, note, suggest
from memreel.common.errors import pluralise
from testbed.disk.outputs import publish

_SUFFIXES = {"latex": "tex", "tabular": "tex", "numbers": "csv"}
_FULL_PRECISION_DIGITS = 12


def _parse_titles(text: str) -> dict[str, str | None]:
    pairs = (item.partition("=") for item in listed(text))
    return {key.strip(): title.strip() or None for key, _, title in pairs}


def add_name_options(parser: Parser) -> None:
    """Add the --rows and --columns options, which `memreel figures` shares."""
    add = parser.add_argument
    add(
        "--rows",
        type=_parse_titles,
        default={},
        metavar="A,B=Title",
        help="pick, order and rename conditions or memories",
    )
    add(
        "--columns",
        type=_parse_titles,
        default={},
        metavar="A,B=Title",
        help="as --rows, by metric key",
    )


def _parser() -> Parser:
    parser = Parser(
        "memreel tables",
        "Rebuild tables from frozen JSON, ours or the paper's.",
        epilog=textwrap.fill(f"tables: {', '.join(NAMES)}", 80, break_on_hyphens=False),
    )
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FROZEN.json|DIR")
    add("--format", choices=list(FORMATS), default="md", help="numbers is CSV of bare numbers")
    add(
        "--table", default=DEFAULT, metavar="NAME", help=f"see below, or {EACH} (default: headline)"
    )
    add_name_options(parser)
    add("--digits", type=int, choices=range(1, 7), metavar="1-6", help="default: 3")
    add("--out", type=Path, metavar="FILE", help=f"a folder, with --table {EACH}")
    return parser


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_args(arguments)
    tables = rebuild_tables(
        options.files, TableOptions(options.table, options.rows, options.columns)
    )
    texts = []
    for name, table in tables:
        # A side table's columns fit only the CSV of bare numbers.
        kind = "numbers" if options.format == "csv" and name not in KINDS else options.format
        texts.append(
            FORMATS[kind](
                table, options.digits or (_FULL_PRECISION_DIGITS if kind == "numbers" else 3)
            )
        )
    if not options.out:
        sys.stdout.buffer.write("\n".join(texts).encode())
        return 0
    if options.table == EACH:
        seen: Counter[str] = Counter()
        for (name, table), text in zip(tables, texts, strict=True):
            seen[name] += 1
            stem = name if seen[name] == 1 else f"{name}-{seen[name]}"
            path = options.out / f"{stem}.{_SUFFIXES.get(options.format, options.format)}"
            publish({path: text}, output_marker(table, options.format), options.files)
        note(f"Wrote {pluralise(len(tables), 'table')} to {options.out}")
    else:
        mark = output_marker(tables[0][1], options.format)
        publish({options.out: "\n".join(texts)}, mark, options.files)
        note(f"Wrote {options.out}")
    folder = options.out if options.table == EACH else options.out.parent
    names = ",".join(f"{key}={title}" if title else key for key, title in options.rows.items())
    suggest("figures", *options.files, "--out", folder, *(["--rows", names] if names else []))
    return 0
