"""The paper's tables beyond its main one, for any study that has what they need."""

from collections import Counter
from collections.abc import Sequence

from analysis.compare.breakdowns import CASES, COSTS
from analysis.rates.metrics import EVIDENCE, GAP_BINS, REFERENCE_HEADLINE, REFERENCE_TABLE
from analysis.results import Analysis, Difference, Estimate, Interval, Summary
from analysis.stats.summary import headline_of
from analysis.tables.layout import Cell, Table, difference_cell, has_best_value, notes, paired_cells

Groups = list[list[tuple[str, list[Cell]]]]

GAPS = dict(zip(GAP_BINS, ("0", "1 to 4", "5 to 29", "30 or more"), strict=True))
_KINDS = {"character": "Character", "prop": "Prop", "location": "Place"}
_LOOKS = {"look_given": "yes", "look_not_given": "no"}


def make_table(
    results: Analysis, header: Sequence[str], groups: Groups, *extra_notes: str
) -> Table | None:
    if not any(groups):
        return None
    general = [n for n in notes(results, list(results.conditions)) if not n.startswith("†")]
    return Table(
        list(header), list(filter(None, groups)), [*extra_notes, *general], results.provenance
    )


def paired_header(results: Analysis, metrics: Sequence[str]) -> list[str]:
    labels = [results.metric(metric).label for metric in metrics]
    return [*labels, *(f"Δ {label}" for label in labels)]


def _side_by_side(results: Analysis, part: Summary, key: str) -> dict[str, Cell]:
    """Return each baseline's cases and rate, and then the others' differences, by column."""
    cells = {}
    for name in sorted(results.conditions, key=lambda name: _setup_index(results, name)):
        label = results.label(name)
        if name in part.diff:
            cells[f"Δ {label}"] = difference_cell(results, part, name, key)
        else:
            cells[f"Cases of {label}"] = Cell(sum(part.cases(name, key)))
            cells[label] = Cell(part.point[name].get(key))
    return cells


def _setup_index(results: Analysis, name: str) -> int:
    return [facts.setup for facts in results.conditions.values()].index(
        results.conditions[name].setup
    )


def by_metric(results: Analysis, metrics: Sequence[str]) -> Table | None:
    rows = [
        (results.metric(m).label, [*_side_by_side(results, results, m).values()]) for m in metrics
    ]
    return make_table(results, ["Metric", *_side_by_side(results, results, "")], [rows])


def evidence(results: Analysis, metrics: Sequence[str]) -> Table | None:
    """Give rates, not differences, since each condition has cases of its own."""
    keys = [key for key in results.metrics if results.metric(key).group == EVIDENCE]
    groups = [
        [
            (
                results.label(name),
                [
                    Cell(results.metric(key).label),
                    Cell(sum(results.cases(name, key))),
                    estimate_cell(results, results, name, key),
                ],
            )
            for key in (metrics or keys if keys else ())
            if results.point[name].get(key) is not None
        ]
        for name in results.conditions
    ]
    header, table_notes = ["Condition", "Metric", "Cases", "Rate"], [results.provenance]
    return (
        Table(header, [*filter(None, groups)], table_notes, results.provenance)
        if any(groups)
        else None
    )


def by_kind(results: Analysis, _: Sequence[str]) -> Table | None:
    if not (part := results.by_entity):
        return None
    groups = [
        [
            (
                _KINDS[kind],
                [Cell(title), Cell(_LOOKS[look]), *_side_by_side(results, part, key).values()],
            )
            for gap, title in {"new": "first shot", **GAPS}.items()
            for look in _LOOKS
            if (key := f"{kind}/{gap}/{look}") in part.metrics
        ]
        for kind in _KINDS
    ]
    header = ["Kind", "Gap", "Look given", *_side_by_side(results, part, "")]
    return make_table(results, header, groups, "These rates are recall.")


def by_setup(results: Analysis, metrics: Sequence[str]) -> Table | None:
    setups = dict.fromkeys(facts.setup for facts in results.conditions.values())
    if len(setups) < 2 and not results.diff_of_diffs:
        return None
    metrics = metrics or headline_of(results.metrics)

    def diff_of_diffs(name: str) -> list[Cell]:
        entry = results.diff_of_diffs.get(name)
        return [Cell(entry.diff[m] if entry else Difference(diff=None)) for m in metrics]

    groups = [
        [
            (
                results.label(name),
                [
                    Cell(setup or ""),
                    *paired_cells(results, results, name, metrics),
                    *diff_of_diffs(name),
                ],
            )
            for name, facts in results.conditions.items()
            if facts.setup == setup
        ]
        for setup in setups
    ]
    header = ["Condition", "Setup", *paired_header(results, metrics)]
    header += [f"ΔΔ {results.metric(metric).label}" for metric in metrics]
    note = (
        f"ΔΔ is a memory's Δ, less the same memory's Δ from {results.label(str(results.baseline))}."
    )
    return make_table(results, header, groups, note)


def two_judges(results: Analysis, metrics: Sequence[str]) -> Table | None:
    if not (second := results.second_judge):
        return None
    metrics = metrics or headline_of(second.metrics)

    def agreement(name: str) -> list[Cell]:
        by_role = second.agreement.by_condition.get(name, {})
        agreements = (by_role.get(role) for role in ("all", "required"))
        return [
            Cell(value) for a in agreements for value in ((a.agree, a.kappa) if a else (None, None))
        ]

    judges = [(results.judge or "first", second.first or results), (second.judge, second)]
    groups = [
        [
            (
                results.label(name),
                [Cell(judge), *paired_cells(results, part, name, metrics), *agreement(name)],
            )
            for name in results.conditions
            if name in second.point
        ]
        for judge, part in judges
    ]
    header = ["Condition", "Judge", *paired_header(results, metrics)]
    header += ["Agreement", "κ", "Agreement (required)", "κ (required)"]
    baseline_note = (
        [f"The second judge's differences are from {second.baseline}."] if second.baseline else []
    )
    return make_table(
        results, header, groups, "Agreement is between the two judges.", *baseline_note
    )


def corrected_rates(results: Analysis, metrics: Sequence[str]) -> Table | None:
    if not (part := results.corrected):
        return None
    metrics = metrics or headline_of(part.metrics)
    rows = [
        (
            results.label(name),
            [Cell(part.labelled[name])]
            + [estimate_cell(results, part, name, metric) for metric in metrics]
            + [difference_cell(results, part, name, metric) for metric in metrics],
        )
        for name in results.conditions
    ]
    provenance = f"{results.provenance} Corrected with {part.judge}."
    table_notes = [provenance, "The 95% intervals cover both the stories and the sample."]
    table_notes += [f"Warning: {warning}" for warning in results.warnings if "label" in warning]
    header = ["Condition", "Labelled clips", *paired_header(results, metrics)]
    return Table(header, [rows], table_notes, provenance)


def estimate_cell(results: Analysis, part: Summary, name: str, metric: str) -> Cell:
    value = part.point.get(name, {}).get(metric)
    bounds = part.interval.get(name, {}).get(metric, Interval())
    estimate = None if value is None else Estimate(value=value, lo=bounds.lo, hi=bounds.hi)
    return Cell(estimate, is_best=has_best_value(results, part, name, metric))


def by_dataset(results: Analysis, metrics: Sequence[str]) -> Table | None:
    usual = results.metrics if "recall" in results.metrics else REFERENCE_TABLE
    metrics = metrics or (headline_of(usual) if "recall" in usual else usual)
    sizes = Counter(results.datasets.values())
    groups = [
        [
            (
                results.label(name),
                [Cell(dataset), Cell(sizes[dataset]), *(Cell(rates.get(m)) for m in metrics)],
            )
            for name, rates in part.point.items()
        ]
        for dataset, part in results.by_dataset.items()
    ]
    header = ["Condition", "Data set", "Stories", *(results.metric(m).label for m in metrics)]
    others = results.n_stories - sizes.total()
    return make_table(
        results, header, groups, *([f"Without a data set: {others}."] if others else [])
    )


def history_lengths(part: Summary) -> list[int]:
    return sorted({int(key.rpartition("/")[2]) for key in part.metrics})


def by_history(results: Analysis, _: Sequence[str]) -> Table | None:
    if not (part := results.by_history):
        return None
    groups = [
        [
            (
                results.label(name),
                [Cell(minutes), Cell(sum(part.cases(name, f"ref_precision/{minutes}")))]
                + [
                    estimate_cell(results, part, name, f"{m}/{minutes}") for m in REFERENCE_HEADLINE
                ],
            )
            for minutes in history_lengths(part)
        ]
        for name, rates in part.point.items()
        if any(value is not None for key, value in rates.items() if "precision" in key)
    ]
    header = ["Condition", "Minutes of history, up to", "Shots"]
    return make_table(results, header + paired_header(results, REFERENCE_HEADLINE)[:3], groups)


def by_case(results: Analysis, _: Sequence[str]) -> Table | None:
    if not (part := results.by_case):
        return None
    rows = [
        (label, [*_side_by_side(results, part, key).values()])
        for key, label in CASES.items()
        if key in part.metrics
    ]
    return make_table(results, ["Ref. recall", *_side_by_side(results, part, "")], [rows])


def cost(results: Analysis, _: Sequence[str]) -> Table | None:
    if not (part := results.cost):
        return None
    keys = [key for key in COSTS if key != "held" or key in part.metrics]
    rows = [
        (results.label(name), [Cell(rates.get(key)) for key in keys])
        for name, rates in part.point.items()
    ]
    note = "Means per shot. A reused shot has no seconds of generating."
    header = ["Condition", *map(COSTS.__getitem__, keys)]
    return Table(header, [rows], [results.provenance, note], results.provenance)
