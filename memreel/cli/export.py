"""`memreel export`"""

from collections.abc import Sequence
from pathlib import Path

from memreel.cli.console import Console, Parser, note
from memreel.export import LAYOUTS, export_study


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel export", "Copy a study's clips for another benchmark's scorer.")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a study, or any folder in it")
    parser.add_argument("--layout", choices=LAYOUTS, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    options = parser.parse_args(arguments)
    for method in export_study(options.folder, options.layout, options.out, Console()):
        note(f"Wrote {method}")
    return 0
