"""`memreel analyze`"""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from analysis.compare.options import COMPARABLE, Options
from analysis.rates.metrics import MEMREEL, PAPER
from analysis.results import ANALYSIS
from analysis.tables.answer import answer
from analysis.tables.catalogue import SIDE_TABLES, named_table
from analysis.tables.formats import markdown
from analysis.tables.layout import TableOptions, drop_general_notes, lay_out
from memreel.analyze import analyse
from memreel.cli.console import Parser, listed, note, suggest

#: These exist only where the user asked for them, or where they qualify the result.
_ALWAYS_SHOWN = (
    "corrected", "setups", "measures", "judges-agreement", "judges-changes", "unparsable", "looks",
)  # fmt: skip


def add_options(parser: Parser) -> None:
    """Add the options shared with `memreel report`. Unset options are None."""
    add = parser.add_argument
    add("--baseline", help="the condition to compare with (default: the matching none)")
    add("--judge", help="a judge's name, or its full label where that is ambiguous")
    add("--second-judge", metavar="JUDGE", help="also give agreement and changed conclusions")
    add("--correct-with", metavar="JUDGE", help="correct the judge's error with a labelled sample")
    add("--conditions", type=listed, metavar="A,B", help="only these, in this order")
    add("--without", type=listed, action="extend", metavar="NAME", help="all but these")
    add("--shared", action="store_true", default=None, help="use only what all conditions share")
    add("--compare", action="append", choices=COMPARABLE, help="allow these to differ")
    add(
        "--protocol",
        choices=(MEMREEL, PAPER),
        help="paper: intervals and rates exactly as published",
    )
    add("--draws", type=int, help="bootstrap draws (default: 2000)")
    add("--effect", type=float, help="the smallest difference that matters (default: 0.05)")
    add(
        "--looks",
        type=_parse_ints,
        metavar="10,20,30",
        help="sample sizes at which to test for early stopping",
    )
    add("--contrast", metavar="CONDITION:METRIC", help="what --looks tests (default: recall)")


def _parse_ints(text: str) -> list[int]:
    return [int(number) for number in listed(text)]


def explicit_options(parsed: argparse.Namespace) -> dict[str, Any]:
    values = {field.name: getattr(parsed, field.name) for field in fields(Options)}
    return {name: value for name, value in values.items() if value is not None}


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel analyze", "Compare conditions with the paired story bootstrap.")
    parser.add_argument("sources", nargs="+", type=Path, metavar="DIR|COUNTS.csv")
    add_options(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help=f"instead of DIR/{ANALYSIS}")
    parser.add_argument("--save", action="store_true", help=f"with options, replace {ANALYSIS}")
    parser.add_argument("--details", action="store_true", help="print every side table too")
    parsed = parser.parse_args(arguments)
    analysis, target = analyse(parsed.sources, explicit_options(parsed), parsed.json, parsed.save)

    print(f"{answer(analysis)}\n".lstrip())
    print(markdown(lay_out(analysis, TableOptions("paired")), 3), end="")
    shown = [*_ALWAYS_SHOWN, *(["power"] if parsed.effect else [])]
    shown += ["overlap"] if analysis.is_open_loop else []
    for name in (name for name in SIDE_TABLES if parsed.details or name in shown):
        if table := named_table(analysis, TableOptions(name)):
            print(
                f"\n{table.heading}\n\n{markdown(drop_general_notes(table, analysis), 3)}", end=""
            )
    if analysis.sequential:
        print(f"\n{analysis.sequential.advice}")
    for name, rates in analysis.point.items():
        if share := rates.get("abstentions"):
            note(f"note: {name}: {share:.1%} of answers abstain, which counts as absent")
    if analysis.baseline is None and len(analysis.point) > 1:
        note("note: no single `none` condition, so no differences. Name one with --baseline.")
    note(f"Wrote {target}")
    source = parsed.sources[0]
    if target == source / f"side.{ANALYSIS}":
        note("The study's own result, in its tables and report, is unchanged. --save replaces it.")
    suggest(*(("report", source) if target == source / ANALYSIS else ("tables", target)))
    return 0
