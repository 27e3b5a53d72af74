"""`memreel revisit leaderboard`"""

from collections.abc import Sequence
from pathlib import Path

from analysis.rates.metrics import MEMREEL, PAPER
from analysis.results import Analysis
from analysis.revisit.leaderboard import leaderboard, leaderboard_tables
from analysis.revisit.memobench import files
from analysis.revisit.results import RESULTS, ModelResults, find_results, read_results
from analysis.stats.bootstrap import rounded
from memreel.cli.console import Parser, note, show, suggest
from memreel.common.errors import MemreelError
from memreel.common.sheets import format_csv
from testbed.disk.outputs import publish


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel revisit leaderboard", "Compare models, with coverage and intervals.")
    add = parser.add_argument
    add("results", nargs="*", type=Path, metavar="FILE.csv|DIR", help="or a folder above them")
    for flag in ("eval", "ors", "vqa"):
        add(f"--{flag}", type=Path, metavar="DIR", help="in MemoBench's own layout")
    add("--baseline", help="the model to compare with (default: none, or else the first)")
    add("--protocol", choices=(MEMREEL, PAPER), default=MEMREEL, help="paper: as published")
    add("--out", type=Path, metavar="FILE.csv", help="the means, with a row per model")
    add("--json", type=Path, metavar="FILE", help="frozen results, for `memreel tables`")
    options = parser.parse_intermixed_args(arguments)
    models = [model for path in dict.fromkeys(options.results) for model in _load_results(path)]
    models += files.read_folders(options.eval, options.ors, options.vqa)
    if not models:
        raise MemreelError(
            "No results were found. Give what `memreel revisit` wrote, or --eval DIR."
        )
    document = leaderboard(models, options.baseline, options.protocol)
    show(leaderboard_tables(document))
    if options.out:
        point, coverage = document["point"], document["coverage"]
        names = list(next(iter(point.values())))
        header = ["Model", *names, "Clips", *(f"{name} clips" for name in names)]
        rows = [
            [
                m,
                *(rounded(v, 4) for v in point[m].values()),
                document["n_clips"],
                *coverage[m].values(),
            ]
            for m in point
        ]
        if never_return := document["never_return"]:
            header.append("Clips without a return")
            rows = [[*row, never_return.get(row[0], 0)] for row in rows]
        publish({options.out: format_csv([header, *rows])}, "Model,", options.results)
        note(f"Wrote {options.out}")
    if options.json:
        Analysis.model_validate(document).write(options.json, options.results)
        note(f"Wrote {options.json}")
        suggest("tables", options.json)
    return 0


def _load_results(path: Path) -> list[ModelResults]:
    if path.is_dir():
        results = [read_results(file) for file in find_results(path)]
        return results or files.read_folders(path, path, path)
    if path.suffix.lower() != ".csv":
        return [read_results(path)]
    # Scores come from the CSV, which may have been edited. The JSON only supplies the name.
    json_path = path.with_name(f"{path.stem}_files") / RESULTS
    is_published = path.name.startswith("eval_")
    name = path.resolve().parent.name if is_published else path.stem
    return [files.read_eval(path, read_results(json_path).model if json_path.exists() else name)]
