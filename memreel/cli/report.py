"""`memreel report`"""

from collections.abc import Sequence
from pathlib import Path

from memreel.cli.analyze import add_options, explicit_options
from memreel.cli.console import Parser, note
from memreel.report import report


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
    page = report(parsed.folder, explicit_options(parsed), parsed.out)
    note(f"Wrote {page}\nNext: open {page.absolute().as_uri()} in a browser")
    return 0
