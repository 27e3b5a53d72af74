"""The checks beside the main result: robustness, a second judge, and the measures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from analysis.rates.metrics import CLIPS, REFERENCES, title
from analysis.results import Analysis, Correlation, Difference, SecondJudge, Subset
from analysis.stats.summary import headline_of
from analysis.tables.layout import Cell, Choice, Table, lay_out

Rows = list[tuple[str, list[Cell]]]
Check = tuple[str, Sequence[str], Rows]


def side_tables(results: Analysis) -> dict[str, Table]:
    groups: dict[str, dict[str, None]] = defaultdict(dict)
    for metric in map(results.metric, results.metrics):
        if metric.group not in (CLIPS, REFERENCES):
            groups[metric.group][metric.key] = None
    tables = {heading: lay_out(results, Choice(columns=keys)) for heading, keys in groups.items()}
    second = _second_judge(results.second_judge) if results.second_judge else ()
    checks = (*_robustness(results), *_planning(results), *_measures(results), *second)
    for heading, header, rows in checks:
        if rows:
            tables[heading] = Table(list(header), [rows], [], results.provenance)
    return tables


def _differences(part: Subset) -> list[Cell]:
    return [Cell(part.shots), *(Cell(None if d.diff is None else d) for d in part.diff.values())]


def _robustness(results: Analysis) -> Iterator[Check]:
    labels = [results.metric(metric).label for metric in headline_of(results.metrics)]
    header = ["Condition", "Shots", *(f"Δ {label}" for label in labels)]
    if any(facts.unparsable for facts in results.conditions.values()):
        rows = [(results.label(n), _differences(p)) for n, p in results.without_unparsable.items()]
        yield "Without unparsable shots", header, rows
    rows = [
        (f"{results.label(name)}: {count}", _differences(part))
        for name, by_count in results.by_reference_count.items()
        for count, part in by_count.items()
    ]
    yield "By the number of references delivered", header, rows
    if (needed := results.stories_needed) and results.n_stories > 1:
        rows = [(results.label(n), [*map(Cell, by.values())]) for n, by in needed.stories.items()]
        heading = f"Stories needed to detect {needed.effect} with power {needed.power}"
        yield heading, ["Condition", *labels], rows


def _planning(results: Analysis) -> Iterator[Check]:
    names = list(results.overlap)
    rows = [
        (
            f"{number}. {results.label(name)}",
            [Cell(results.overlap[name].get(other, 1.0)) for other in names],
        )
        for number, name in enumerate(names, start=1)
    ]
    yield "Overlap of selections", ["Condition", *(str(n + 1) for n in range(len(names)))], rows
    metrics = headline_of(results.metrics)
    rows = [
        (results.label(n), [Cell(by[m]) for m in metrics]) for n, by in results.jackknife.items()
    ]
    header = ["Condition", *(f"Δ {results.metric(metric).label}" for metric in metrics)]
    yield "Jackknife intervals", header, rows
    if rule := results.sequential:
        heading = f"Looks at {results.label(rule.condition)}, each at level {rule.level:.4f}"
        rows = [(str(look.stories), [Cell(look)]) for look in rule.taken]
        yield heading, ["Stories", f"Δ {results.metric(rule.metric).label}"], rows


def _measures(results: Analysis) -> Iterator[Check]:
    rows = [
        (f"{results.label(name)}: {results.metric(key).label}", [Cell(found.n), _rho(found)])
        for measure in results.measures.values()
        for name, by_metric in measure.correlation_with_recall.items()
        for key, found in by_metric.items()
    ]
    yield "Clip quality against recall", ["Condition and score", "Clips", "Spearman's ρ"], rows
    rows = [
        (name, [Cell(value) for _, value in found])
        for measure in results.measures.values()
        for name, found in measure.calibration.items()
    ]
    yield "Identity thresholds", ["Calibration", "Threshold", "AUC", "Positives", "Negatives"], rows


def _rho(found: Correlation) -> Cell:
    return Cell(None if found.rho is None else Difference(diff=found.rho, lo=found.lo, hi=found.hi))


def _second_judge(second: SecondJudge) -> Iterator[Check]:
    area = second.agreement.auc
    heading = f"Agreement with {second.judge}" + (f" (AUC {area:.3f})" if area is not None else "")
    rows = [(role, [Cell(v) for _, v in by]) for role, by in second.agreement.overall.items()]
    yield heading, ["Role", "Entries", "Agreement", "κ", "Yes (first)", "Yes (second)"], rows
    rows = [
        (f"{change.condition}: {title(change.metric)}", [Cell(change.judge1), Cell(change.judge2)])
        for change in second.changed_conclusions
    ]
    yield "Conclusions that change with the judge", ["Contrast", "First", "Second"], rows
