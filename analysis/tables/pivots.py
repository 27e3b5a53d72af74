"""Tables with a block of rows for each metric: memories by budgets, and stories by conditions."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.rates.counts import Counts
from analysis.rates.metrics import harmonic_parts
from analysis.results import Analysis
from analysis.stats.summary import headline_of
from analysis.tables.layout import Cell, Table, notes, rate_cell, significance
from analysis.tables.sweeps import curves_along, swept_keys
from analysis.tables.titles import shared_title, with_titles

Rows = list[tuple[str, list[Cell]]]


def by_budget(results: Analysis, metrics: Sequence[str]) -> Table | None:
    if "budget" not in swept_keys(results):
        return None
    budgets = sorted({facts.budget for facts in results.conditions.values() if facts.budget})
    unlimited = [name for name, facts in results.conditions.items() if not facts.budget]
    rows = [(results.label(name), dict.fromkeys(budgets, name)) for name in unlimited]
    rows += [
        (
            shared_title(with_titles(results), curve, "budget"),
            {results.conditions[name].budget or 0: name for name in curve},
        )
        for curve in curves_along(results, "budget")
    ]

    def cell(name: str | None, metric: str) -> Cell:
        if name is None:
            return Cell(None)
        return rate_cell(results, results, name, metric, *significance(results, name, metric))

    blocks = {
        metric: [(title, [cell(names.get(b), metric) for b in budgets]) for title, names in rows]
        for metric in metrics or headline_of(results.metrics)
    }
    header = ["Memory", *(f"Budget {budget}" for budget in budgets)]
    return _table(results, header, blocks, notes(results, list(results.conditions)))


def by_story(results: Analysis, metrics: Sequence[str]) -> Table | None:
    names = list(results.conditions)
    if len(stories := results.counts.get(names[0], {})) < 2:
        return None

    def block(metric: str) -> Rows:
        rows = [
            (story, [Cell(_story_rate(results, name, story, metric)) for name in names])
            for story in stories
        ]
        return [*rows, ("All stories", [Cell(results.point[name].get(metric)) for name in names])]

    blocks = {metric: block(metric) for metric in metrics or headline_of(results.metrics)}
    header = ["Story", *map(results.label, names)]
    return _table(results, header, blocks, [results.provenance, "Seeds are pooled."])


def _story_rate(results: Analysis, name: str, story: str, metric: str) -> float | None:
    cells = [Counts(cell) for cell in results.counts[name][story].values()]
    if parts := harmonic_parts(metric, results.protocol):
        recall, precision = (_story_rate(results, name, story, part) for part in parts)
        if recall == 0:
            return 0.0
        return (
            None
            if recall is None or precision is None
            else 2 * recall * precision / (recall + precision)
        )
    pairs = [cell[metric] for cell in cells if metric in cell]
    total = sum(total for _, total in pairs)
    return sum(hits for hits, _ in pairs) / total if total else None


def _table(
    results: Analysis, header: list[str], blocks: dict[str, Rows], table_notes: list[str]
) -> Table:
    table = Table(header, list(blocks.values()), table_notes, results.provenance)
    labels = [results.metric(metric).label for metric in blocks]
    if len(labels) == 1:
        return replace(table, notes=[f"The values are {labels[0]}.", *table_notes])
    groups = [
        [(title, [Cell(label), *cells]) for title, cells in rows]
        for label, rows in zip(labels, table.groups, strict=True)
    ]
    return replace(table, header=[header[0], "Metric", *header[1:]], groups=groups)
