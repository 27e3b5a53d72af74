"""The checks beside the main result: robustness, a second judge, and the measures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from analysis.rates.metrics import title
from analysis.stats.summary import headline_of
from analysis.tables.frozen import Difference, Results
from analysis.tables.layout import Cell, Choice, Table, lay_out

Rows = list[tuple[str, list[Cell]]]

_GROUPS = {
    "Evidence against outcome": ("_if_",),
    "Identity across returns": ("identity_", "stale_look_similarity", "place_", "same_entity"),
    "Clip quality": ("_consistency", "motion", "near_duplicate", "shot_lpips", "_quality"),
}


def side_tables(analysis: Mapping[str, Any]) -> dict[str, Table]:
    results = Results.model_validate(analysis)
    tables = {}
    for heading, fragments in _GROUPS.items():
        if metrics := [m for m in results.metrics if any(part in m for part in fragments)]:
            tables[heading] = lay_out(results, Choice(columns=dict.fromkeys(metrics)))
    for heading, header, rows in _checks(analysis, results):
        if rows:
            tables[heading] = Table(list(header), [rows], [], results.provenance)
    return tables


def _differences(part: Mapping[str, Any]) -> list[Cell]:
    found = (Difference.model_validate(diff) for diff in part["diff"].values())
    return [Cell(part["shots"]), *(Cell(None if d.diff is None else d) for d in found)]


def _checks(
    analysis: Mapping[str, Any], results: Results
) -> Iterator[tuple[str, Sequence[str], Rows]]:
    parsed = analysis.get("without_unparsable", {})
    header = ["Condition", "Shots"]
    metrics = headline_of(results.metrics)
    header += [f"Δ {title(metric)}" for metric in metrics]
    if any(facts.get("unparsable") for facts in analysis["conditions"].values()):
        rows = [(results.label(name), _differences(part)) for name, part in parsed.items()]
        yield "Without unparsable shots", header, rows
    rows = [
        (f"{results.label(name)}: {count}", _differences(part))
        for name, by_count in analysis.get("by_reference_count", {}).items()
        for count, part in by_count.items()
    ]
    yield "By the number of references delivered", header, rows

    needed = analysis["stories_needed"]
    rows = [(results.label(n), [*map(Cell, by.values())]) for n, by in needed["stories"].items()]
    heading = f"Stories needed to detect {needed['effect']} with power {needed['power']}"
    yield heading, ["Condition", *map(title, metrics)], rows if results.n_stories > 1 else []

    rows = [
        (f"{results.label(name)}: {title(metric)}", [Cell(found["n"]), _correlation(found)])
        for measure in analysis.get("measures", {}).values()
        for name, by_metric in measure.get("correlation_with_recall", {}).items()
        for metric, found in by_metric.items()
    ]
    yield "Clip quality against recall", ["Condition and score", "Clips", "Spearman's ρ"], rows
    calibration = analysis.get("measures", {}).get("identity", {}).get("calibration", {})
    rows = [(name, [*map(Cell, found.values())]) for name, found in calibration.items()]
    yield "Identity thresholds", ["Calibration", "Threshold", "AUC", "Positives", "Negatives"], rows
    if second := analysis.get("second_judge"):
        yield from _second_judge(second)


def _correlation(found: Mapping[str, Any]) -> Cell:
    return Cell(None if found["rho"] is None else Difference(diff=found["rho"], **found))


def _second_judge(second: Mapping[str, Any]) -> Iterator[tuple[str, Sequence[str], Rows]]:
    area = second["agreement"]["auc"]
    heading = f"Agreement with {second['judge']}" + (f" (AUC {area})" if area is not None else "")
    rows = [
        (role, [*map(Cell, by.values())]) for role, by in second["agreement"]["overall"].items()
    ]
    yield heading, ["Role", "Entries", "Agreement", "κ", "Yes (first)", "Yes (second)"], rows
    rows = [
        (
            f"{change['condition']}: {title(change['metric'])}",
            [Cell(Difference.model_validate(change[judge])) for judge in ("judge1", "judge2")],
        )
        for change in second["changed_conclusions"]
    ]
    yield "Conclusions that change with the judge", ["Contrast", "First", "Second"], rows
