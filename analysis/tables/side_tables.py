"""The checks beside the main result: robustness, planning, the measures and a second judge."""

from collections.abc import Sequence

from analysis.compare.head_to_head import changes_of
from analysis.results import Analysis, Correlation, Difference, StoriesNeeded, Subset
from analysis.stats.marks import mark_of
from analysis.stats.summary import headline_of
from analysis.tables.layout import Cell, Table

Rows = list[tuple[str, list[Cell]]]
Metrics = Sequence[str]


def _table(results: Analysis, header: Sequence[str], rows: Rows, *notes: str) -> Table | None:
    all_notes = [results.provenance, *notes]
    return Table(list(header), [rows], all_notes, results.provenance) if rows else None


def _headline_labels(results: Analysis, prefix: str = "Δ ") -> list[str]:
    return [prefix + results.metric(metric).label for metric in headline_of(results.metrics)]


def _subset_row(results: Analysis, name: str, part: Subset, *extra: Cell) -> tuple[str, list[Cell]]:
    has_old_baseline = part.baseline not in (None, results.baseline_of(name))
    label = results.label(name) + (f" (from {part.baseline})" if has_old_baseline else "")
    differences = (Cell(None if d.diff is None else d) for d in part.diff.values())
    return label, [*extra, Cell(part.shots), *differences]


def without_unparsable(results: Analysis, _: Metrics) -> Table | None:
    if not any(facts.unparsable for facts in results.conditions.values()):
        return None
    rows = [_subset_row(results, name, part) for name, part in results.without_unparsable.items()]
    return _table(results, ["Condition", "Shots", *_headline_labels(results)], rows)


def by_reference_count(results: Analysis, _: Metrics) -> Table | None:
    rows = [
        _subset_row(results, name, part, Cell(int(count)))
        for name, by_count in results.by_reference_count.items()
        for count, part in by_count.items()
    ]
    return _table(results, ["Condition", "References", "Shots", *_headline_labels(results)], rows)


def has_varied_counts(results: Analysis) -> bool:
    """Return whether a memory often passed fewer references than its budget, yet not none."""
    return any(
        sum(part.shots for count, part in by_count.items() if 0 < int(count) < (budget or 0))
        > sum(part.shots for part in by_count.values()) / 4
        for name, by_count in results.by_reference_count.items()
        for budget in [results.conditions[name].budget]
    )


def has_undecided(results: Analysis) -> bool:
    return any(
        change.verdict == "undecided"
        for name in results.diff
        for key, change in changes_of(results, name).items()
        if key in headline_of(results.metrics)
    )


def stories_needed(results: Analysis, _: Metrics) -> Table | None:
    if not (needed := _power_analysis(results)) or results.n_stories < 2:
        return None
    metrics = headline_of(results.metrics)
    rows = [
        (results.label(name), [Cell(by.get(metric)) for metric in metrics])
        for name, by in needed.stories.items()
    ]
    note = (
        f"To detect a difference of {needed.effect} with power {needed.power}, judged by how "
        f"these {results.n_stories} stories vary."
    )
    return _table(results, ["Condition", *_headline_labels(results, "")], rows, note)


def _power_analysis(results: Analysis) -> StoriesNeeded | None:
    return (results.corrected and results.corrected.stories_needed) or results.stories_needed


def overlap(results: Analysis, _: Metrics) -> Table | None:
    names = list(results.overlap)
    rows = [
        (
            f"{number}. {results.label(name)}",
            [Cell(results.overlap[name].get(other, 1.0)) for other in names],
        )
        for number, name in enumerate(names, start=1)
    ]
    return _table(results, ["Condition", *(str(n + 1) for n in range(len(names)))], rows)


def jackknife(results: Analysis, chosen: Metrics) -> Table | None:
    metrics = chosen or headline_of(results.metrics)
    rows = [
        (results.label(n), [Cell(by[m]) for m in metrics]) for n, by in results.jackknife.items()
    ]
    return _table(results, ["Condition", *(f"Δ {results.metric(m).label}" for m in metrics)], rows)


def jackknife_disagrees(results: Analysis) -> bool:
    return any(
        mark_of(by_metric[m].lo, by_metric[m].hi) != results.marks[name][m].paper
        for name, by_metric in results.jackknife.items()
        for m in headline_of(results.metrics)
    )


def looks(results: Analysis, _: Metrics) -> Table | None:
    if not (rule := results.sequential):
        return None
    rows = [(str(look.stories), [Cell(look)]) for look in rule.taken]
    note = f"{results.label(rule.condition)}, with each interval at level {rule.level:.4f}."
    return _table(results, ["Stories", f"Δ {results.metric(rule.metric).label}"], rows, note)


def correlations(results: Analysis, _: Metrics) -> Table | None:
    def rho(correlation: Correlation) -> Cell:
        bounded = Difference(diff=correlation.rho, lo=correlation.lo, hi=correlation.hi)
        return Cell(None if correlation.rho is None else bounded)

    rows = [
        (
            results.label(name),
            [Cell(results.metric(key).label), Cell(correlation.n), rho(correlation)],
        )
        for measure in results.measures.values()
        for name, by_metric in measure.correlation_with_recall.items()
        for key, correlation in by_metric.items()
        if name in results.conditions
    ]
    return _table(results, ["Condition", "Score", "Clips", "Spearman's ρ"], rows)


def thresholds(results: Analysis, _: Metrics) -> Table | None:
    rows = [
        (name, [Cell(value) for _, value in threshold])
        for measure in results.measures.values()
        for name, threshold in measure.calibration.items()
        # Without a `none` run, nothing was calibrated.
        if any(other.positives or other.negatives for other in measure.calibration.values())
    ]
    return _table(results, ["Calibration", "Threshold", "AUC", "Positives", "Negatives"], rows)


def agreement(results: Analysis, _: Metrics) -> Table | None:
    if not (second := results.second_judge):
        return None
    auc = second.agreement.auc
    note = f"Second judge: {second.judge}" + ("." if auc is None else f" (AUC {auc:.3f}).")
    rows = [(role, [Cell(v) for _, v in by]) for role, by in second.agreement.overall.items()]
    header = ["Role", "Entries", "Agreement", "κ", "Yes (first)", "Yes (second)"]
    return _table(results, header, rows, note)


def changed_conclusions(results: Analysis, _: Metrics) -> Table | None:
    rows = [
        (
            results.label(change.condition),
            [Cell(results.metric(change.metric).label), Cell(change.judge1), Cell(change.judge2)],
        )
        for change in (results.second_judge.changed_conclusions if results.second_judge else ())
    ]
    return _table(results, ["Condition", "Metric", "Δ, first judge", "Δ, second judge"], rows)
