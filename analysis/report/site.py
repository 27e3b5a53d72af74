"""Write the report: one page, its plots, and a data file per story that loads on demand."""

import itertools
import json
import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from analysis.causes.attribution import attribute, has_stages
from analysis.causes.effects import effect_tables, effects
from analysis.causes.shares import share_tables, shares
from analysis.judges.verdicts import verdict_path
from analysis.pairing import Cell, by_condition, generator_note
from analysis.rates.scored import scored_runs
from analysis.report.revisits import revisit_sections
from analysis.report.shots import Judged, findings, story_page
from analysis.results import Analysis
from analysis.tables.catalogue import SIDE_TABLES, side_tables_of
from analysis.tables.figures import figure_files
from analysis.tables.formats import cell_text
from analysis.tables.layout import Choice, Table, lay_out
from stories.errors import MemreelError
from testbed import Run
from testbed.branches import find_branches
from testbed.containment import check_inside
from testbed.files import FORMAT, PARTIAL
from testbed.finding import Found
from testbed.lock import FolderLock
from testbed.outputs import has_outputs, publish, withdraw

_ASSETS = Path(__file__).parent
_OWN_FILE = "viewer.js"
_CAPTIONS = {
    "budget": "Against the reference budget",
    "stale": "Similarity to the obsolete look",
    "forest": "Paired differences, with 95% intervals",
    "tradeoff": "Recall against Avoid-OK",
    "gap": "Recall by gap",
    "history": "By length of history",
}


def write_report(
    found: Found,
    label: str | None,
    analysis: Analysis | str,
    site: Path,
    second_label: str | None = None,
    revisits: Sequence[Path] = (),
) -> Path:
    """`analysis` may be the reason why there is none."""
    if any(site.glob("[!.]*")) and not (has_outputs(site) or (site / _OWN_FILE).exists()):
        raise MemreelError(f"{site} holds other files. Choose another --out.")
    runs, judged = found.runs, _judged(found.runs, label, second_label)
    figures = {} if isinstance(analysis, str) else figure_files(analysis, "svg")
    contents: dict[str, bytes | str] = {f"figures/{name}": svg for name, svg in figures.items()}
    contents |= _story_scripts(runs, judged, site)
    contents |= {asset: (_ASSETS / asset).read_bytes() for asset in ("style.css", _OWN_FILE)}
    environment = Environment(
        loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined
    )
    contents["index.html"] = environment.get_template("page.html").render(
        title=site.resolve().parent.name,
        cell_text=cell_text,
        has_runs=bool(runs),
        revisits=revisit_sections(revisits, site),
        causes=_cause_tables(found, judged, str(label), second_label),
        figures=[
            (f"figures/{name}", _CAPTIONS.get(Path(name).stem, "Against a swept setting"))
            for name in figures
        ],
        **_results(runs, analysis),
    )
    _put_in_place(site, {site / name: content for name, content in contents.items()})
    return site / "index.html"


def _put_in_place(site: Path, outputs: dict[Path, bytes | str]) -> None:
    folders = [site, site / "data", site / "figures"]
    for folder in folders:
        check_inside(site, folder)
    with FolderLock(site):
        publish(outputs)
        for folder in filter(Path.is_dir, folders):
            withdraw(folder, outputs)
            for leftover in folder.glob(f"{PARTIAL}*"):
                leftover.unlink()
    # The first release built each report in such a folder, which a kill left behind.
    for leftover in site.parent.iterdir():
        if re.fullmatch(rf"\.{re.escape(site.name)}-[0-9a-f]{{8}}", leftover.name):
            shutil.rmtree(leftover, ignore_errors=True)


def _judged(runs: Sequence[Run], label: str | None, second_label: str | None) -> Judged:
    branches = {run: found for run in runs if (found := find_branches(run))}
    if label is None:
        return Judged({}, {}, branches)
    scored = scored_runs([*runs, *itertools.chain(*branches.values())], label)
    if not any(verdict_path(run, label, of_stages=True).exists() for run in runs):
        return Judged(scored, {}, branches)
    staged = filter(has_stages, runs)
    causes = {run: attribute(run, scored.get(run, {}), label, second_label) for run in staged}
    return Judged(scored, causes, branches)


def _cause_tables(found: Found, judged: Judged, label: str, second: str | None) -> dict[str, Table]:
    tables = effect_tables(effects(judged.branches, judged.scored, label))
    if not judged.causes:
        return tables
    scored = {run: judged.scored.get(run, {}) for run in judged.causes}
    return share_tables(shares(judged.causes, scored, found.absent, label, second)) | tables


def _script(call: str, *arguments: object) -> str:
    # Scripts, because a page opened from disk may not fetch JSON.
    listed = ",".join(json.dumps(argument, separators=(",", ":")) for argument in arguments)
    return f"memreel.{call}({listed});\n"


def _story_scripts(runs: Sequence[Run], judged: Judged, site: Path) -> dict[str, str]:
    conditions = by_condition(runs)
    cells: dict[Cell, dict[str, Run]] = defaultdict(dict)
    for condition, by_cell in conditions.items():
        for cell, run in by_cell.items():
            cells[cell][condition] = run
    stories, scripts = [], {}
    for number, (cell, side_by_side) in enumerate(sorted(cells.items())):
        page = story_page(side_by_side, judged, site)
        scripts[f"data/{number}.js"] = _script("addStory", number, page)
        found = [findings(shot) for shot in page["shots"]]
        stories.append({"id": cell[0], "seed": cell[1], "findings": found})
    firsts = {name: next(iter(by_cell.values())).manifest for name, by_cell in conditions.items()}
    described = [
        {"name": name, "generator": manifest.generator_title}
        | manifest.model_dump(include={"privileged", "imported"})
        for name, manifest in firsts.items()
    ]
    index = {"format": FORMAT, "conditions": described, "stories": stories}
    return scripts | {"data/index.js": _script("start", index)}


def _results(runs: Sequence[Run], results: Analysis | str) -> dict[str, Any]:
    if isinstance(results, str):
        return {"provenance": generator_note(runs), "no_results": results}
    kinds = {"main": "By stress"} if "recall" in results.metrics else {}
    kinds |= {"references": "The references"} if "ref_empty" in results.metrics else {}
    return {
        "provenance": results.provenance,
        "no_results": None,
        "headline": lay_out(results, Choice("paired")),
        "tables": {title: lay_out(results, Choice(kind)) for kind, title in kinds.items()},
        "side_tables": {SIDE_TABLES[n].heading: t for n, t in side_tables_of(results).items()},
        "everything": lay_out(results, Choice("all")),
    }
