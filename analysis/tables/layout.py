"""Choose a table's rows, columns and notes, independently of the output format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from analysis.rates.metrics import MAIN_TABLE, PAPER, PAPERS_TITLES, REFERENCE_TABLE
from analysis.results import Analysis, Difference, Estimate, Mark, Summary
from analysis.stats.marks import PAPER_MIN_STORIES
from analysis.stats.summary import headline_of
from analysis.tables.titles import Titles, select
from memreel.common.errors import MemreelError, short_list

#: The main kinds of table, with their headings.
KINDS = {
    "headline": "Headline rates",
    "main": "Results by condition",
    "paired": "Headline rates and their paired differences",
    "references": "Scores of the references",
    "all": "Every metric",
}
PAPERS_INTERVALS = "These are the paper's percentile intervals (--protocol paper)."


@dataclass(frozen=True)
class Cell:
    #: None is a missing measurement.
    value: float | str | Estimate | Difference | None
    mark: str = ""
    survives_holm: bool = False
    #: Where the report shows the shots behind it.
    link: str = ""
    #: It is the best value of its setup.
    is_best: bool = False


@dataclass(frozen=True)
class Table:
    header: list[str]
    #: Groups of rows, separated by rules. Imported systems form their own group.
    groups: list[list[tuple[str, list[Cell]]]]
    notes: list[str]
    provenance: str
    heading: str = ""
    #: `higher` or `lower`, by a metric's label.
    better: Mapping[str, str | None] = field(default_factory=dict)
    #: The number of cases behind a column, by its title.
    cases: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class TableOptions:
    kind: str = "headline"
    rows: Titles = field(default_factory=dict)
    columns: Titles = field(default_factory=dict)


def lay_out(results: Analysis, options: TableOptions) -> Table:
    columns = options.columns or _default_columns(results, options.kind)
    results = select(results, options.rows, options.columns).renamed({}, columns)
    rows = list(results.conditions)
    paired = options.kind == "paired" and bool(results.diff)

    def cells(name: str) -> list[Cell]:
        if paired:
            return paired_cells(results, results, name, list(columns))
        return [
            rate_cell(results, results, name, m, *significance(results, name, m)) for m in columns
        ]

    titles = [results.metric(metric).label for metric in columns]
    setups = dict.fromkeys((c.imported, c.setup) for c in map(results.conditions.__getitem__, rows))
    groups = [
        [
            (results.label(name), cells(name))
            for name in rows
            if (results.conditions[name].imported, results.conditions[name].setup) == setup
        ]
        for setup in sorted(setups, key=lambda setup: setup[0])
    ]
    return Table(
        header=["Condition", *titles, *(f"Δ {name}" for name in titles if paired)],
        groups=groups,
        notes=notes(results, list(rows)),
        provenance=results.provenance,
        cases={
            title: n
            for title, m in zip(titles, columns, strict=True)
            if (n := _format_case_count(results, m))
        },
    )


def _format_case_count(results: Analysis, metric: str) -> str:
    """Give the number of cases, or its range between conditions. An F1 has none of its own."""
    totals = {round(sum(results.cases(name, metric))) for name in results.conditions} - {0}
    return " to ".join(f"{n:,}" for n in sorted({min(totals), max(totals)})) if totals else ""


def rate_cell(
    results: Analysis, part: Summary, name: str, metric: str, mark: str = "", holm: bool = False
) -> Cell:
    value = part.point.get(name, {}).get(metric)
    return Cell(value, mark, holm, is_best=has_best_value(results, part, name, metric))


def has_best_value(results: Analysis, part: Summary, name: str, metric: str) -> bool:
    """Return whether a condition has its setup's best value, ignoring privileged ones.

    It is False if all values are equal.
    """
    condition, better = results.conditions.get(name), results.metric(metric).better
    if condition is None or condition.privileged or not better:
        return False
    values = {
        value
        for other, facts in results.conditions.items()
        if (facts.setup, facts.imported, facts.privileged)
        == (condition.setup, condition.imported, False)
        if (value := part.point.get(other, {}).get(metric)) is not None
    }
    pick = max if better == "higher" else min
    return len(values) > 1 and part.point.get(name, {}).get(metric) == pick(values)


def paired_cells(results: Analysis, part: Summary, name: str, metrics: Sequence[str]) -> list[Cell]:
    """Return a condition's rates, and then their differences."""
    rates = [rate_cell(results, part, name, metric) for metric in metrics]
    return rates + [difference_cell(results, part, name, metric) for metric in metrics]


def difference_cell(results: Analysis, part: Summary, name: str, metric: str) -> Cell:
    difference = part.diff.get(name, {}).get(metric)
    if difference and difference.diff is not None:
        return Cell(difference, *significance(part, name, metric))
    return Cell(Difference(diff=None) if results.is_baseline(name) else None)


def significance(part: Summary, name: str, metric: str) -> tuple[str, bool]:
    mark = part.marks.get(name, {}).get(metric, Mark())
    return mark.paper, bool(mark.holm)


def _default_columns(results: Analysis, kind: str) -> Titles:
    """Return a table's metrics that have cases. The paper's main table keeps all its columns."""
    rates = results.point.values()
    available = [m for m in results.metrics if any(r.get(m) is not None for r in rates)]
    references = [metric for metric in REFERENCE_TABLE if metric in available]
    if kind == "references" and not references:
        raise MemreelError("These results have no reference scores. Choose another --table.")
    if kind == "main" and len(set(MAIN_TABLE) & set(results.metrics)) > 1:
        return {m: PAPERS_TITLES.get(m) for m in MAIN_TABLE}
    if kind in ("main", "references"):
        return dict.fromkeys(references or available)
    return dict.fromkeys(available if kind == "all" else headline_of(available))


def _suite_notes(results: Analysis, shown: Sequence[str]) -> list[str]:
    gaps = [
        f"{name}: {metric} {count}"
        for name in shown
        for metric, count in results.coverage[name].items()
        if count and count != results.n_clips
    ]
    is_paired = results.paired_clips and results.protocol != PAPER
    paired = " Means are over the clips that all models have." if is_paired else ""
    return [
        f"{results.provenance} {results.n_clips} clips of {results.n_stories} scenes.",
        *([f"Values for fewer clips: {'; '.join(gaps)}.{paired}"] if gaps else []),
        *results.cautions_on_returns,
        *results.warnings,
        *interval_notes(results, str(results.baseline)),
    ]


def interval_notes(results: Analysis, baseline: str) -> list[str]:
    if results.n_stories == 1:
        return [f"One story gives rates and differences from {baseline}, but no interval."]
    lines = [PAPERS_INTERVALS] if results.protocol == PAPER else []
    if results.protocol == PAPER and results.n_stories < PAPER_MIN_STORIES:
        narrow = f"Below {PAPER_MIN_STORIES} stories they are too narrow to earn marks."
        return [f"Differences are from {baseline}.", *lines, narrow]
    lines.append(f"+ or -: the 95% interval of the paired difference from {baseline} excludes 0.")
    if results.holm.contrasts:
        lines.append(f"†: also after Holm's correction over {results.holm.contrasts} contrasts.")
    return lines


def notes(results: Analysis, shown: Sequence[str]) -> list[str]:
    if results.suite:
        return _suite_notes(results, shown)
    stories = f"{results.n_stories} {'story' if results.n_stories == 1 else 'stories'}."
    lines = [f"{results.provenance} {stories}"]
    if sources := ", ".join(sorted({*results.datasets.values()})):
        lines.append(f"These are Memreel's rates on the gold of {sources}, not official scores.")
    if results.corrected:
        lines.append("Only the rates marked as corrected use the labelled sample.")
    if results.is_open_loop:
        lines.append("Open-loop: the references changed no clip. Confirm the best with a rollout.")
    if several := len({*results.baselines.values()}) > 1:
        lines.append("Each condition is compared with the none that has its generator and prompts.")
    if not results.diff:
        lines.append("No baseline is compared.")
    else:
        lines += interval_notes(
            results, "its baseline" if several else results.label(str(results.baseline))
        )
    if any(results.conditions[name].privileged for name in shown):
        lines.append("Privileged: planned from the gold, so not a usable memory.")
    if any(results.conditions[name].imported for name in shown):
        lines.append("Whole systems bring their own generator, so they do not isolate the memory.")
    if results.left_out:
        lines.append("Only the shots that all conditions share are counted.")
        lines.append(f"Left out: {short_list(results.left_out, 3)}.")
    return lines + [f"Warning: {warning}" for warning in results.warnings]


def drop_general_notes(table: Table, results: Analysis) -> Table:
    """Drop the general notes, which an earlier table of the same results already shows."""
    general = notes(results, list(results.conditions))
    shown = {*general, results.provenance}
    return replace(table, notes=[note for note in table.notes if note not in shown])


def drop_empty_columns(table: Table) -> Table:
    rows = [cells for group in table.groups for _, cells in group]
    kept = [i for i in range(len(table.header) - 1) if any(r[i].value is not None for r in rows)]
    groups = [[(label, [cells[i] for i in kept]) for label, cells in g] for g in table.groups]
    return replace(
        table, header=[table.header[0], *(table.header[i + 1] for i in kept)], groups=groups
    )
