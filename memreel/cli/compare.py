"""`memreel compare`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.compare.options import COMPARABLE
from analysis.rates.metrics import MEMREEL, PAPER
from memreel.analyze import compare
from memreel.cli.console import Parser


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel compare", "Say what A gains and costs against B. Nothing is written.")
    add = parser.add_argument
    add("source", type=Path, metavar="DIR|FROZEN.json|COUNTS.csv")
    add("ours", metavar="A", help="a condition, or its memory")
    add("theirs", metavar="B")
    add("--judge", help="needed where several have scored the study")
    add("--correct-with", metavar="JUDGE", help="take out the judge's error, by a labelled sample")
    add("--shared", action="store_true", default=None, help="use only what both share")
    add("--compare", action="append", choices=COMPARABLE, help="allow these to differ")
    add("--effect", type=float, help="the smallest difference that matters (default: 0.05)")
    add("--protocol", choices=(MEMREEL, PAPER))
    given = {key: v for key, v in vars(parser.parse_args(arguments)).items() if v is not None}
    print(compare(given.pop("source"), given.pop("ours"), given.pop("theirs"), given))
    return 0
