"""Tables with a block of rows for each metric: memories by budgets, and stories by conditions."""

from collections.abc import Sequence
from dataclasses import replace

from analysis.results import Analysis, counts_in
from analysis.stats.bootstrap import rounded
from analysis.stats.intervals import Resampler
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
    titled = with_titles(results)
    rows += [
        (
            shared_title(titled, curve, "budget"),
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

    metrics, counts = metrics or headline_of(results.metrics), counts_in(results)
    # Only the point estimates are used, so one draw will do.
    resampler = Resampler(results.protocol, draws=1)
    rates = {
        story: [resampler.rates({story: counts[name][story]}, metrics) for name in names]
        for story in stories
    }

    def block(metric: str) -> Rows:
        rows = [(s, [Cell(rounded(by[metric].value)) for by in rates[s]]) for s in stories]
        return [*rows, ("All stories", [Cell(results.point[name].get(metric)) for name in names])]

    blocks = {metric: block(metric) for metric in metrics}
    header = ["Story", *map(results.label, names)]
    return _table(results, header, blocks, [results.provenance, "Seeds are pooled."])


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
