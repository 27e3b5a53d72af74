"""`memreel sheet`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.judges.sheet import export_sheet
from memreel.cli.console import Parser, note, suggest
from memreel.engine.scoring import with_gold
from testbed.finding import find_runs


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel sheet", "Export a blank, blinded sheet for the `answers` judge.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, help="gets sheet.csv and clips/")
    parser.add_argument("--questions", choices=("paper", "strict"), default="paper")
    options = parser.parse_args(arguments)
    runs = with_gold(find_runs(options.folder))
    path = export_sheet(runs, options.out, options.questions)
    note(f"Wrote {path} and its clips. Fill in `present` with yes, no or unsure.")
    suggest("score", f"out={options.folder}", "judge=answers", f"judge.path={path}")
    return 0
