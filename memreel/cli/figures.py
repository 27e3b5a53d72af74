"""`memreel figures`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.figures.canvas import StyledResults
from analysis.figures.save import FIGURE_MARK, figure_files
from analysis.figures.styles import styles
from analysis.tables.frozen import read_frozen
from analysis.tables.titles import select, with_titles
from memreel.cli.console import Parser, listed, note, suggest
from memreel.cli.tables import add_name_options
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
    add_name_options(parser)
    options = parser.parse_args(arguments)

    studies, outputs = read_frozen(options.files), dict[Path, bytes]()
    for number, results in enumerate(studies, start=1):
        if unknown := [metric for metric in options.metrics if metric not in results.metrics]:
            raise MemreelError(f"There is no metric {unknown[0]}. docs/metrics.md lists the keys.")
        prefix = f"{number}-" if len(studies) > 1 else ""
        study = StyledResults(
            with_titles(select(results, options.rows, options.columns)), styles(results)
        )
        figures = figure_files(study, options.format, options.metrics, options.x)
        outputs |= {options.out / f"{prefix}{name}": content for name, content in figures.items()}
    if not outputs:
        raise MemreelError("These results hold nothing to draw. Analyse two or more conditions.")
    publish(outputs, FIGURE_MARK, options.files)
    note(f"Wrote {', '.join(map(str, outputs))}")
    suggest("tables", *options.files, "--format", "latex")
    return 0
