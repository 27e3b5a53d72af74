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
    add("a", metavar="A", help="a condition, or its memory")
    add("b", metavar="B")
    add("--judge", help="required if several judges scored the study")
    add("--correct-with", metavar="JUDGE", help="correct the judge's error with a labelled sample")
    add("--shared", action="store_true", default=None, help="use only what both share")
    add("--compare", action="append", choices=COMPARABLE, help="allow these to differ")
    add("--effect", type=float, help="the smallest difference that matters (default: 0.05)")
    add("--protocol", choices=(MEMREEL, PAPER))
    options = {key: v for key, v in vars(parser.parse_args(arguments)).items() if v is not None}
    print(compare(options.pop("source"), options.pop("a"), options.pop("b"), options))
    return 0
