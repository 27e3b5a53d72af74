"""Write the report: one page, its plots, and a data file per story that loads on demand."""

import itertools
import json
import shutil
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from analysis.causes.attribution import attribute
from analysis.causes.effects import effect_tables, effects
from analysis.causes.shares import share_tables, shares
from analysis.judges.verdicts import verdict_path
from analysis.rates.scored import scored_runs
from analysis.report.revisits import revisit_sections
from analysis.report.shots import Judged, findings, story_page
from analysis.study import Cell, by_condition, generator_note
from analysis.tables.figures import write_figures
from analysis.tables.formats import cell_text
from analysis.tables.frozen import Results
from analysis.tables.layout import Choice, Table, lay_out
from analysis.tables.side_tables import side_tables
from stories.errors import MemreelError
from testbed import Run
from testbed.branches import find_branches
from testbed.files import FORMAT

_ASSETS = Path(__file__).parent
_OWN_FILE = "viewer.js"
_CAPTIONS = {
    "budget": "Against the reference budget",
    "forest": "Paired differences, with 95% intervals",
    "tradeoff": "Recall against Avoid-OK",
    "gap": "Recall by gap",
    "history": "By length of history",
}


def write_report(
    runs: Sequence[Run],
    label: str | None,
    analysis: Mapping[str, Any] | str,
    site: Path,
    second_label: str | None = None,
    revisits: Sequence[Path] = (),
) -> Path:
    """`analysis` is the frozen document, or the reason why there is none."""
    if site.exists() and any(site.iterdir()) and not (site / _OWN_FILE).exists():
        raise MemreelError(f"{site} holds other files. Choose another --out.")
    # Built beside its place and moved in, so that a failure leaves the last report whole.
    staging = site.with_name(f".{site.name}-{uuid.uuid4().hex[:8]}")
    (staging / "data").mkdir(parents=True)
    try:
        judged = _judged(runs, label, second_label)
        _write_stories(runs, judged, staging)
        for asset in ("style.css", _OWN_FILE):
            shutil.copyfile(_ASSETS / asset, staging / asset)
        environment = Environment(
            loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined
        )
        page = environment.get_template("page.html").render(
            title=site.resolve().parent.name,
            cell_text=cell_text,
            has_runs=bool(runs),
            revisits=revisit_sections(revisits, staging),
            causes=_cause_tables(judged, label, second_label),
            **_results(runs, analysis, staging),
        )
        (staging / "index.html").write_text(page, "utf-8")
        for folder in ("data", "figures"):
            shutil.rmtree(site / folder, ignore_errors=True)
        site.mkdir(exist_ok=True)
        for part in sorted(staging.iterdir(), key=lambda path: path.name == "index.html"):
            part.replace(site / part.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return site / "index.html"


def _judged(runs: Sequence[Run], label: str | None, second_label: str | None) -> Judged:
    branches = {run: found for run in runs if (found := find_branches(run))}
    if label is None:
        return Judged({}, {}, branches)
    scored = scored_runs([*runs, *itertools.chain(*branches.values())], label)
    causes = {
        run: attribute(run, scored[run], label, second_label)
        for run in runs
        if run in scored and verdict_path(run, label, of_stages=True).exists()
    }
    return Judged(scored, causes, branches)


def _cause_tables(judged: Judged, label: str | None, second: str | None) -> dict[str, Table]:
    tables = share_tables(shares(judged.causes, str(label), second)) if judged.causes else {}
    return tables | effect_tables(effects(judged.branches, judged.scored, str(label)))


def _write_script(path: Path, call: str, *arguments: object) -> None:
    # Scripts, because a page opened from disk may not fetch JSON.
    listed = ",".join(json.dumps(argument, separators=(",", ":")) for argument in arguments)
    path.write_text(f"memreel.{call}({listed});\n", "ascii")


def _write_stories(runs: Sequence[Run], judged: Judged, site: Path) -> None:
    conditions = by_condition(runs)
    cells: dict[Cell, dict[str, Run]] = defaultdict(dict)
    for condition, by_cell in conditions.items():
        for cell, run in by_cell.items():
            cells[cell][condition] = run
    stories = []
    for number, (cell, side_by_side) in enumerate(sorted(cells.items())):
        page = story_page(side_by_side, judged, site)
        _write_script(site / "data" / f"{number}.js", "addStory", number, page)
        found = [findings(shot) for shot in page["shots"]]
        stories.append({"id": cell[0], "seed": cell[1], "findings": found})
    firsts = {name: next(iter(by_cell.values())).manifest for name, by_cell in conditions.items()}
    described = [
        {"name": name, "generator": manifest.generator_title}
        | manifest.model_dump(include={"privileged", "imported"})
        for name, manifest in firsts.items()
    ]
    index = {"format": FORMAT, "conditions": described, "stories": stories}
    _write_script(site / "data" / "index.js", "start", index)


def _results(runs: Sequence[Run], analysis: Mapping[str, Any] | str, site: Path) -> dict[str, Any]:
    if isinstance(analysis, str):
        return {"provenance": generator_note(runs), "no_results": analysis}
    results = Results.model_validate(analysis)
    kinds = {"main": "By stress"} if "recall" in results.metrics else {}
    kinds |= {"references": "The references"} if "ref_empty" in results.metrics else {}
    figures = write_figures(results, site / "figures", "svg")
    return {
        "provenance": results.provenance,
        "no_results": None,
        "headline": lay_out(results, Choice("paired")),
        "tables": {title: lay_out(results, Choice(kind)) for kind, title in kinds.items()},
        "side_tables": side_tables(analysis),
        "everything": lay_out(results, Choice("all")),
        "figures": [(f"figures/{path.name}", _CAPTIONS[path.stem]) for path in figures],
    }
