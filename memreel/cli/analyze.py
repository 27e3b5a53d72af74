"""`memreel analyze`"""

import argparse
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from analysis.freezing import ANALYSIS, Options, analyse_counts, analyse_runs
from analysis.tables.formats import markdown
from analysis.tables.frozen import Results
from analysis.tables.layout import Choice, lay_out
from analysis.tables.side_tables import side_tables
from memreel.cli.console import Parser, listed, note, suggest
from stories.errors import MemreelError
from testbed.files import write_json
from testbed.run import find_runs

_ALWAYS_SHOWN = ("Without unparsable", "Agreement", "Conclusions")


def add_options(parser: Parser) -> None:
    """Shared with `memreel report`. Options left out stay None, so that they can be told apart."""
    add = parser.add_argument
    add("--baseline", help="the condition to compare with (default: none)")
    add("--judge", help="a judge's name, or its full label where that is ambiguous")
    add("--second-judge", metavar="JUDGE", help="also give agreement and changed conclusions")
    add("--conditions", type=listed, metavar="A,B", help="only these, in this order")
    add("--shared", action="store_true", default=None, help="use only what all conditions share")
    add(
        "--compare", action="append", choices=("generator", "prompts"), help="allow these to differ"
    )
    add("--draws", type=int, help="bootstrap draws (default: 2000)")
    add("--effect", type=float, help="the difference to plan a study for (default: 0.05)")


def given_options(parsed: argparse.Namespace) -> dict[str, Any]:
    values = {field.name: getattr(parsed, field.name) for field in fields(Options)}
    return {name: value for name, value in values.items() if value is not None}


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel analyze", "Compare conditions with the paired story bootstrap.")
    parser.add_argument("source", type=Path, metavar="DIR|COUNTS.csv")
    add_options(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help=f"instead of DIR/{ANALYSIS}")
    parser.add_argument("--details", action="store_true", help="print every side table too")
    parsed = parser.parse_args(arguments)
    source, options = parsed.source, Options(**given_options(parsed))

    if source.is_file():
        document, target = analyse_counts(source, options), source.with_suffix(".analysis.json")
    elif source.is_dir():
        document, target = analyse_runs(find_runs(source), options), source / ANALYSIS
    else:
        raise MemreelError(
            f"{source} does not exist. Give a rollout's out= folder or a counts CSV."
        )
    target = parsed.json or target
    if target.resolve() == source.resolve():
        raise MemreelError(f"--json would overwrite {source}. Choose another file.")
    write_json(target, document)

    print(markdown(lay_out(Results.model_validate(document), Choice("paired")), 3), end="")
    for heading, table in side_tables(document).items():
        asked_for = parsed.effect and heading.startswith("Stories needed")
        if parsed.details or asked_for or heading.startswith(_ALWAYS_SHOWN):
            print(f"\n{heading}\n\n{markdown(table, 3).rstrip()}")
    _remarks(document)
    note(f"Wrote {target}")
    suggest(*(("report", source) if source.is_dir() and not parsed.json else ("tables", target)))
    return 0


def _remarks(document: dict[str, Any]) -> None:
    for problem in document["left_out"][:10]:
        note(f"left out: {problem}")
    for name, measure in document.get("measures", {}).items():
        if measure["missing"]:
            note(f"warning: {measure['missing']:,} shots lack the {name} measure in some condition")
    for name, rates in document["point"].items():
        if share := rates.get("abstentions"):
            note(f"note: {name}: {share:.1%} of answers abstain, which counts as absent")
    if document["baseline"] is None and len(document["point"]) > 1:
        note("note: no single `none` condition, so no differences. Name one with --baseline.")
