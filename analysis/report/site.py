"""Write the report: one page, its scripts, and data files that load on demand."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from analysis.causes.attribution import attribute, has_stages
from analysis.causes.effects import effects
from analysis.causes.shares import shares
from analysis.figures.save import figure_files
from analysis.judges.verdicts import verdict_path
from analysis.measure_files import measure_names
from analysis.measures.appearances import MEASURE
from analysis.pairing.paired import Paired
from analysis.rates.scored import scored_runs
from analysis.report.data import data_scripts
from analysis.report.overview import headline_section, study_overview
from analysis.report.revisits import revisit_sections
from analysis.report.shots import Judged
from analysis.report.words import add_definitions, glossary_for
from analysis.results import Analysis
from analysis.tables.catalogue import SIDE_TABLES, side_tables_of
from analysis.tables.causes import effect_tables, share_tables
from analysis.tables.cells import cell_text
from analysis.tables.enough import summarise_sweep
from analysis.tables.layout import Table, drop_general_notes, notes
from memreel.common.errors import MemreelError
from testbed.branches.branch import find_branches
from testbed.disk.files import PARTIAL
from testbed.disk.lock import FolderLock
from testbed.disk.outputs import has_outputs, publish, withdraw
from testbed.store.find import RunInventory
from testbed.store.run import check_inside

_ASSETS = Path(__file__).parent
#: In dependency order.
_SCRIPTS = (
    "dom", "loading", "address", "place", "rates", "symbols", "findings", "tables", "plots",
    "judging", "takes", "shots", "entity", "characters", "controls", "main",
)  # fmt: skip
#: Identifies a report that the first release wrote.
_FIRST_RELEASES_SCRIPT = "viewer.js"
#: The page itself shows these, metric by metric.
_NOT_REPEATED = ("evidence", "identity", "quality", "revisits", "measures")


@dataclass(frozen=True)
class Contents:
    found: RunInventory
    label: str | None = None
    second_label: str | None = None
    results: Analysis | None = None
    #: The shots that the results count.
    counted: Paired | None = None
    #: What the reader should know first, such as why there are no results.
    notices: Sequence[str] = ()
    revisits: Sequence[Path] = ()
    revisit_baseline: str | None = None


def write_report(contents: Contents, site: Path, study: Path) -> Path:
    is_report = has_outputs(site) or (site / _FIRST_RELEASES_SCRIPT).exists()
    if any(site.glob("[!.]*")) and not is_report:
        raise MemreelError(f"{site} holds other files. Choose another --out.")
    runs, results, judged = contents.found.runs, contents.results, _load_judged(contents)
    figures = figure_files(results.at_its_best(), "svg") if results else {}
    files: dict[str, bytes | str] = {f"figures/{name}": svg for name, svg in figures.items()}
    files |= data_scripts(runs, judged, results, site)
    assets = ["style.css", *(f"scripts/{name}.js" for name in _SCRIPTS)]
    files |= {asset: (_ASSETS / asset).read_bytes() for asset in assets}
    environment = Environment(
        loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined
    )
    files["index.html"] = environment.get_template("page.html").render(
        title=study.resolve().name,
        cell_text=cell_text,
        facts=study_overview(runs, contents.label, results) if runs else {},
        notices=contents.notices,
        notes=[n for n in notes(results, list(results.conditions)) if n[0] not in "+†"]
        if results
        else [],
        opening=headline_section(results) if results else None,
        enough=_sweep_summary(results) if results else [],
        side_tables=_side_tables(results) if results else {},
        causes={h: add_definitions(t, results) for h, t in _cause_tables(contents, judged).items()},
        has_identity=any(MEASURE in measure_names(run) for run in runs),
        revisits=revisit_sections(contents.revisits, site, contents.revisit_baseline),
        figures=list(figures),
        scripts=assets[1:],
    )
    _publish_site(site, {site / name: content for name, content in files.items()})
    return site / "index.html"


def _sweep_summary(results: Analysis) -> list[str]:
    sentences = summarise_sweep(results)
    return [*sentences, *glossary_for(*sentences)]


def _side_tables(results: Analysis) -> dict[str, Table]:
    return {
        SIDE_TABLES[name].heading: add_definitions(drop_general_notes(table, results), results)
        for name, table in side_tables_of(results).items()
        if name not in _NOT_REPEATED
    }


def _publish_site(site: Path, outputs: dict[Path, bytes | str]) -> None:
    folders = [site, site / "data", site / "figures", site / "scripts"]
    for folder in folders:
        check_inside(site, folder)
    with FolderLock(site):
        publish(outputs)
        for folder in filter(Path.is_dir, folders):
            withdraw(folder, outputs)
            for leftover in folder.glob(f"{PARTIAL}*"):
                leftover.unlink()


def _load_judged(contents: Contents) -> Judged:
    runs, label, counted = contents.found.runs, contents.label, contents.counted
    branches = {run: children for run in runs if (children := find_branches(run))}
    shots = {}
    if counted:
        shots = {
            run: counted.shots[n][c]
            for n, cells in counted.runs.items()
            for c, run in cells.items()
        }
    if label is None:
        return Judged(None, branches, counted=shots)
    complete = {
        run: run_shots for run, run_shots in shots.items() if len(run_shots) == len(run.records)
    }
    rest = [run for run in (*runs, *itertools.chain(*branches.values())) if run not in complete]
    scored = {**scored_runs(rest, label), **complete}
    causes = {}
    if any(verdict_path(run, label, of_stages=True).exists() for run in runs):
        staged = filter(has_stages, runs)
        causes = {r: attribute(r, scored.get(r, {}), label, contents.second_label) for r in staged}
    return Judged(label, branches, scored, causes, shots)


def _cause_tables(contents: Contents, judged: Judged) -> dict[str, Table]:
    label = str(contents.label)
    tables = effect_tables(effects(judged.branches, judged.scored, label))
    if not judged.causes:
        return tables
    scored = {run: judged.scored.get(run, {}) for run in judged.causes}
    document = shares(judged.causes, scored, contents.found.absent, label, contents.second_label)
    return share_tables(document) | tables
