"""`memreel report`"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from analysis.causes.shares import ATTRIBUTION
from analysis.freezing import ANALYSIS, Options, analyse_runs
from analysis.judges.verdicts import choose_judge, judge_labels
from analysis.report.site import write_report
from analysis.revisit.results import find_results
from memreel.cli.analyze import add_options, given_options
from memreel.cli.console import Parser, note
from stories.errors import MemreelError
from testbed.files import check_format
from testbed.run import NoRunsError, find_runs


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        "memreel report",
        "Write a static site with the results and every shot.\n"
        "Options default to those of the last `memreel analyze DIR`.",
    )
    parser.add_argument("folder", type=Path, metavar="DIR")
    add_options(parser)
    parser.add_argument("--out", type=Path, help="instead of DIR/report")
    parsed = parser.parse_args(arguments)

    site, revisits = parsed.out or parsed.folder / "report", find_results(parsed.folder)
    try:
        runs = find_runs(parsed.folder)
    except NoRunsError:
        if not revisits:
            raise
        return _announce(write_report([], None, "", site, revisits=revisits))
    given = given_options(parsed)
    options = Options(**(_frozen(parsed.folder / ANALYSIS).get("options", {}) | given))
    label = choose_judge(runs, options.judge) if judge_labels(runs) or "judge" in given else None
    # Worked out afresh, so that the table can never be older than the shots below it.
    analysis: dict[str, Any] | str
    try:
        analysis = analyse_runs(runs, options)
    except MemreelError as error:
        analysis = str(error)
        note(f"warning: the report has shots but no results. {error}")
    if options.conditions and not isinstance(analysis, str):
        runs = [run for run in runs if run.manifest.condition in options.conditions]
    second = options.second_judge or _frozen(parsed.folder / ATTRIBUTION).get("second_judge")
    second = choose_judge(runs, second, "--second-judge") if second else None
    return _announce(write_report(runs, label, analysis, site, second, revisits))


def _announce(page: Path) -> int:
    note(f"Wrote {page}\nNext: open {page.absolute().as_uri()} in a browser")
    return 0


def _frozen(path: Path) -> dict[str, Any]:
    try:
        frozen = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    check_format(frozen, path)
    return dict(frozen)
