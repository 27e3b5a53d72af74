"""`memreel share`"""

from collections.abc import Sequence
from pathlib import Path

from memreel.cli.console import Parser, note, suggest
from memreel.common.errors import pluralise
from memreel.share import share


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel share", "Write a small copy of a study, without its clips.")
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    options = parser.parse_args(arguments)
    runs = share(options.folder, options.out)
    size = sum(path.stat().st_size for path in options.out.rglob("*") if path.is_file())
    note(f"Wrote {pluralise(len(runs), 'run')} to {options.out}: {size / 2**20:.1f} MiB")
    note(f"Its report is {options.out / 'report/index.html'}")
    suggest("analyze", options.out)
    return 0
