"""`memreel sheet`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.judges.sheet import PAGE, export_sheet
from analysis.judges.verdicts import judges_of
from memreel.cli.console import Parser, note, suggest
from memreel.scoring.score import with_gold
from memreel.scoring.session import default_questions
from testbed.branches.branch import study_of
from testbed.store.find import find_runs


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel sheet", "Export a blank, blinded sheet for the `answers` judge.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    add = parser.add_argument
    add("--out", type=Path, help=f"gets sheet.csv, {PAGE} and clips/ (default: ./labels)")
    add("--questions", choices=("paper", "strict"), help="default: as for `memreel score`")
    add("--sample", type=int, metavar="N", help="N random clips, for `analyze --correct-with`")
    add("--seed", type=int, default=0, help="for drawing the sample")
    options = parser.parse_args(arguments)
    runs, folder = with_gold(find_runs(options.folder)), options.out or Path("labels")
    questions = options.questions or default_questions(judges_of(study_of(runs[0])))
    path = export_sheet(runs, folder, questions, options.sample, options.seed)
    note(f"Wrote {path} and its clips. Fill in its `present` column, or open {folder / PAGE}")
    note(f"in a browser, and put the labels.csv that it saves into {folder}.")
    suggest("score", f"out={options.folder}", "judge=answers", f"judge.path={folder}")
    return 0
