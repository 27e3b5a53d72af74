"""Write the report: one page, its scripts, and data files that load on demand."""

import itertools
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from analysis.causes.attribution import attribute, has_stages
from analysis.causes.effects import effects
from analysis.causes.shares import shares
from analysis.figures.canvas import StyledResults
from analysis.figures.plots import report_plots
from analysis.figures.save import house_style, inline_svg
from analysis.figures.styles import styles
from analysis.judges.verdicts import verdict_path
from analysis.measure_files import measure_names
from analysis.measures.appearances import MEASURE
from analysis.pairing.paired import Paired
from analysis.rates.scored import scored_runs
from analysis.report.data import data_scripts
from analysis.report.overview import study_overview
from analysis.report.revisits import revisit_sections
from analysis.report.shots import Judged
from analysis.report.words import definitions
from analysis.results import Analysis
from analysis.tables.answer import answer
from analysis.tables.catalogue import SIDE_TABLES, named_table
from analysis.tables.causes import STAGE_MEANINGS, effect_tables, share_tables
from analysis.tables.cells import cell_text
from analysis.tables.layout import (
    Table,
    TableOptions,
    drop_empty_columns,
    drop_general_notes,
    notes,
)
from analysis.tables.titles import with_titles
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
    "dom", "loading", "address", "place", "rates", "tables", "judging", "takes", "results",
    "shots", "entity", "characters", "controls", "main",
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
    runs, judged = contents.found.runs, _load_judged(contents)
    results = with_titles(contents.results) if contents.results else None
    files: dict[str, bytes | str] = {**data_scripts(runs, judged, results, site)}
    assets = ["style.css", *(f"scripts/{name}.js" for name in _SCRIPTS)]
    files |= {asset: (_ASSETS / asset).read_bytes() for asset in assets}
    side_tables = _side_tables(results) if results else {}
    causes = {h: _for_page(t, results) for h, t in _cause_tables(contents, judged).items()}
    revisits = revisit_sections(contents.revisits, site, contents.revisit_baseline)
    tables = [*side_tables.values(), *causes.values()]
    tables += [table for suite in revisits for table in suite["tables"].values()]
    glossary = definitions(results and results.at_its_best(), tables)
    environment = Environment(
        loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined
    )
    files["index.html"] = environment.get_template("page.html").render(
        title=study.resolve().name,
        cell_text=cell_text,
        facts=study_overview(runs, contents.label, results) if runs else {},
        notices=contents.notices,
        has_results=results is not None,
        answer=answer(results) if results else "",
        notes=_notes(results) if results else [],
        warnings=results.warnings if results else [],
        plots=_plots(results) if results else [],
        side_tables=side_tables,
        causes=causes,
        has_identity=any(MEASURE in measure_names(run) for run in runs),
        revisits=revisits,
        definitions=glossary,
        meanings=ChainMap(*glossary.values()),
        scripts=assets[1:],
    )
    _publish_site(site, {site / name: content for name, content in files.items()})
    return site / "index.html"


def _notes(results: Analysis) -> list[str]:
    """Return the tables' general notes, without the marks' key and the warnings."""
    general = notes(results, list(results.conditions))
    return [note for note in general if not note.startswith(("+", "†", "Warning:"))]


def _plots(results: Analysis) -> list[dict[str, str]]:
    with house_style():
        return [
            {"title": plot.title, "note": plot.note, "svg": inline_svg(plot)}
            for plot in report_plots(StyledResults(results.at_its_best(), styles(results)))
        ]


def _side_tables(results: Analysis) -> dict[str, Table]:
    tables = (
        named_table(results, TableOptions(name))
        for name, spec in SIDE_TABLES.items()
        if name not in _NOT_REPEATED and spec.is_notable(results)
    )
    trimmed = (drop_empty_columns(drop_general_notes(table, results)) for table in tables if table)
    return {table.heading: table for table in trimmed if table.header[1:]}


def _for_page(table: Table, results: Analysis | None) -> Table:
    """Give a cause table the page's titles, and drop what the page says elsewhere."""

    def title(label: str) -> str:
        name, *branch = label.partition(": ")
        return results.label(name) + "".join(branch) if results else label

    groups = [[(title(label), cells) for label, cells in group] for group in table.groups]
    meanings = tuple(STAGE_MEANINGS.values())
    kept = [n.removeprefix(table.provenance) for n in table.notes if not n.endswith(meanings)]
    return drop_empty_columns(replace(table, groups=groups, notes=kept))


def _publish_site(site: Path, outputs: dict[Path, bytes | str]) -> None:
    # Earlier releases wrote `figures`, which would be stale beside a new page.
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
