"""`memreel figures`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.figures.save import FIGURE_MARK, figure_files
from analysis.tables.frozen import read_frozen
from analysis.tables.layout import TableOptions, check_keys
from memreel.cli.console import Parser, listed, note, suggest
from memreel.cli.tables import add_names
from memreel.common.errors import MemreelError
from testbed.disk.outputs import publish


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel figures", "Draw column-width figures from frozen JSON.")
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FROZEN.json")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--format", choices=("pdf", "svg", "png"), default="pdf")
    add("--metrics", type=listed, default=[], metavar="A,B", help="to draw against settings")
    add("--x", type=listed, default=[], metavar="KEY", help="only against these swept settings")
    add_names(parser)
    options = parser.parse_args(arguments)

    studies, written = read_frozen(options.files), dict[Path, bytes]()
    for number, results in enumerate(studies, start=1):
        if unknown := [metric for metric in options.metrics if metric not in results.metrics]:
            raise MemreelError(f"There is no metric {unknown[0]}. docs/metrics.md lists the keys.")
        prefix = f"{number}-" if len(studies) > 1 else ""
        check_keys(results, TableOptions(rows=options.rows, columns=options.columns))
        named = results.renamed(options.rows, options.columns)
        drawn = figure_files(named, options.format, options.metrics, options.x)
        written |= {options.out / f"{prefix}{name}": content for name, content in drawn.items()}
    if not written:
        raise MemreelError("These results hold nothing to draw. Analyse two or more conditions.")
    publish(written, FIGURE_MARK, options.files)
    note(f"Wrote {', '.join(map(str, written))}")
    suggest("tables", *options.files, "--format", "latex")
    return 0
