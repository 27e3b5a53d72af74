"""`memreel sheet`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.judges.sheet import export_sheet
from memreel.cli.console import Parser, note, suggest
from stories.errors import MemreelError
from testbed.run import find_runs


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel sheet", "Export a blank, blinded sheet for the `answers` judge.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, help="gets sheet.csv and clips/")
    parser.add_argument("--questions", choices=("paper", "strict"), default="paper")
    options = parser.parse_args(arguments)
    runs = [run for run in find_runs(options.folder) if run.story.gold]
    if not runs:
        raise MemreelError("These stories have no gold, so there is nothing to ask.")
    path = export_sheet(runs, options.out, options.questions)
    note(f"Wrote {path} and its clips. Fill in `present` with yes, no or unsure.")
    settings = ["judge=answers", f"judge.path={path}", f"questions={options.questions}"]
    suggest("score", f"out={options.folder}", *settings)
    return 0
