"""Choose a table's rows, columns and notes. Formats come later."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from analysis.rates.metrics import MAIN_TABLE, REFERENCE_TABLE
from analysis.results import Analysis, Difference, Estimate, Mark
from analysis.stats.marks import FEWEST_STORIES
from analysis.stats.summary import headline_of
from stories.errors import MemreelError, some

KINDS = ("main", "paired", "references", "all")
_WARNINGS_SHOWN = 8


@dataclass(frozen=True)
class Cell:
    #: None is a missing measurement.
    value: float | Estimate | Difference | None
    mark: str = ""
    survives_holm: bool = False
    #: Where the report shows the shots behind it.
    link: str = ""


@dataclass(frozen=True)
class Table:
    header: list[str]
    #: Groups of rows, with a rule between them. Whole systems stand in a group of their own.
    groups: list[list[tuple[str, list[Cell]]]]
    notes: list[str]
    provenance: str


@dataclass(frozen=True)
class Choice:
    kind: str = "main"
    #: Keys in the order wanted, each with a new title or None.
    rows: Mapping[str, str | None] = field(default_factory=dict)
    columns: Mapping[str, str | None] = field(default_factory=dict)


def lay_out(results: Analysis, choice: Choice) -> Table:
    rows = _picked("row", list(results.conditions), choice.rows)
    columns = _picked("column", results.metrics, choice.columns) if choice.columns else {}
    columns = columns or dict.fromkeys(_default_columns(results, choice.kind))
    paired = choice.kind == "paired" and bool(results.diff)

    def cells(name: str) -> list[Cell]:
        rates, differences = [], []
        for metric in columns:
            mark = results.marks.get(name, {}).get(metric, Mark())
            marking = (mark.paper, bool(mark.holm))
            rates.append(Cell(results.point[name].get(metric), *(() if paired else marking)))
            found = results.diff.get(name, {}).get(metric)
            found = found if found and found.diff is not None else None
            blank = Difference(diff=None) if name == results.baseline else None
            differences.append(Cell(found or blank, *marking))
        return rates + differences if paired else rates

    titles = [new or results.metric(metric).label for metric, new in columns.items()]
    groups = [
        [
            (results.label(name, new), cells(name))
            for name, new in rows.items()
            if results.conditions[name].imported == whole_systems
        ]
        for whole_systems in (False, True)
    ]
    return Table(
        header=["Condition", *titles, *(f"Δ {name}" for name in titles if paired)],
        groups=[group for group in groups if group],
        notes=notes(results, list(rows)),
        provenance=results.provenance,
    )


def _default_columns(results: Analysis, kind: str) -> Sequence[str]:
    known = results.metrics
    references = [metric for metric in REFERENCE_TABLE if metric in known]
    if kind == "references" and not references:
        raise MemreelError("These results have no reference scores. Choose another --table.")
    if kind == "main" and len(set(MAIN_TABLE) & set(known)) > 1:
        return MAIN_TABLE
    if kind in ("main", "references"):
        return references or known
    return headline_of(known) if kind == "paired" else known


def _picked(
    what: str, known: Sequence[str], wanted: Mapping[str, str | None]
) -> Mapping[str, str | None]:
    for key in wanted:
        if key not in known:
            raise MemreelError(f"There is no {what} {key}. Use {some(known, 20)}.")
    return wanted or dict.fromkeys(known)


def _suite_notes(results: Analysis, shown: Sequence[str]) -> list[str]:
    gaps = [
        f"{name}: {metric} {count}"
        for name in shown
        for metric, count in results.coverage[name].items()
        if count and count != results.n_clips
    ]
    return [
        f"{results.provenance} {results.n_clips} clips of {results.n_stories} scenes.",
        *([f"Means over fewer clips: {'; '.join(gaps)}."] if gaps else []),
        f"+ or -: the 95% interval of the paired difference from {results.baseline} excludes 0."
        if results.n_stories >= FEWEST_STORIES
        else f"Below {FEWEST_STORIES} scenes the intervals are too narrow to earn marks.",
    ]


def notes(results: Analysis, shown: Sequence[str]) -> list[str]:
    if results.suite:
        return _suite_notes(results, shown)
    stories = f"{results.n_stories} {'story' if results.n_stories == 1 else 'stories'}."
    found = [f"{results.provenance} {stories}"]
    if results.is_simulated:
        found.append("A simulator shows what a policy does, not what FLUX or Wan would do.")
    if results.is_open_loop:
        found.append("Open-loop: the references changed no clip. Confirm the best with a rollout.")
    if not results.diff:
        found.append("No baseline is compared.")
    elif results.n_stories == 1:
        found.append("One story gives rates and differences, but no interval.")
    elif results.n_stories < FEWEST_STORIES:
        found.append(f"Below {FEWEST_STORIES} stories the intervals are too narrow to earn marks.")
    else:
        baseline = (
            results.label(results.baseline)
            if results.baseline in results.conditions
            else results.baseline
        )
        found.append(
            f"+ or -: the 95% interval of the paired difference from {baseline} excludes 0."
        )
        if results.holm.contrasts:
            found.append(
                f"†: also after Holm's correction over {results.holm.contrasts} contrasts."
            )
    if any(results.conditions[name].privileged for name in shown):
        found.append("Privileged: planned from the gold, so not a usable memory.")
    if any(results.conditions[name].imported for name in shown):
        found.append("Whole systems bring their own generator, so they do not isolate the memory.")
    if results.left_out:
        found.append("Only the shots that all conditions share are counted.")
        found.append(f"Left out: {some(results.left_out, 3)}.")
    return found + [f"Warning: {warning}" for warning in results.warnings[:_WARNINGS_SHOWN]]
