"""`memreel branch`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.causes.failures import FAILURES
from analysis.tables.causes import effect_tables
from memreel.branch.select import BranchOptions, branch_study
from memreel.cli.console import Console, Parser, listed, show, suggest
from memreel.config.overrides import parse_words


def _parser() -> Parser:
    parser = Parser(
        "memreel branch",
        "Render chosen shots again with the same history, prompt and seed, and other references.",
        epilog="""--references:
  none           no references, and no added text
  leave_one_out  without each reference in turn, and without the text
  each_alone     with each of them by itself
  swap           as many as before, at random from other shots
  policy:NAME    that memory's pick from the same history
  swap:NAME      the same, but exactly as many as before
  same           unchanged

examples:
  memreel branch runs/default --conditions seg_dino_b3 --failure returned --references none,swap
  memreel branch runs/default/seg_dino_b3/last_ferry --shots 14 --pick 9@2.5 --onward 3""",
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a study, or any folder in it")
    add("settings", nargs="*", metavar="KEY=VALUE", help="such as judge=vlm or device=cuda:1")
    add("--conditions", type=listed, metavar="A,B", help="only these")
    add("--shots", type=listed, metavar="3,9", help="by index, counted from 0")
    add("--stress", help="by the gold's tag, such as reference_indirect")
    add("--failure", choices=FAILURES, help="by what went wrong in them")
    add("--most", type=int, metavar="N", help="at most the first N chosen shots of each run")
    add("--references", type=listed, metavar="A,B", help="see below (default: none,leave_one_out)")
    add("--pick", metavar="SHOT@SECONDS,...", help="your own; add :L:T:R:B for a crop")
    add(
        "--onward", type=int, default=0, metavar="N", help="go on for N shots with the run's memory"
    )
    add("--dry-run", action="store_true", help="only count the shots that it would render")
    add("--config-dir", "-cd", metavar="DIR", help="more Hydra config groups")
    return parser


def main(arguments: Sequence[str]) -> int:
    parsed = _parser().parse_intermixed_args(arguments)
    parsed.settings = parse_words(parsed.settings)
    options = BranchOptions(**vars(parsed))
    study, effects = branch_study(options, Console())
    if effects:
        show(effect_tables(effects))
    if not options.dry_run:
        suggest("report", study)
    return 0
