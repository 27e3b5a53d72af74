"""The grid of budget by capacity."""

import numpy as np

from analysis.figures.canvas import Plot, StyledResults, estimate, estimate_text, wrap_label
from analysis.tables.enough import limit_of, swept_limits, tradeoff_metrics
from analysis.tables.layout import has_best_value
from analysis.tables.sweeps import LIMITS, settings_of
from analysis.tables.titles import describe

_MAX_WIDE_COLUMNS = 7


def grid(study: StyledResults) -> Plot | None:
    """Draw budget by capacity, for each memory of which both were swept."""
    results = study.results
    if len(swept_limits(results)) < 2 or not (trade := tradeoff_metrics(results)):
        return None
    memories: dict[str, dict[tuple[float, float], str]] = {}
    for name in (name for name, facts in results.conditions.items() if facts.budget):
        others = {k: v for k, v in settings_of(results, name).items() if k not in LIMITS}
        limits = limit_of(results, name, "budget"), limit_of(results, name, "capacity")
        memories.setdefault(repr(others), {})[limits] = name
    panels = [(cells, m) for cells in memories.values() if len(cells) > 3 for m in trade]
    if not panels:
        return None
    plot = Plot("Budget by capacity", 0.3 + 1.4 * len(panels), len(panels))
    for axes, (cells, metric) in zip(plot.panels, panels, strict=True):
        budgets, capacities = (sorted({limits[i] for limits in cells}) for i in (0, 1))
        rates = np.full((len(budgets), len(capacities)), np.nan)
        for (budget, capacity), name in cells.items():
            row, column = budgets.index(budget), capacities.index(capacity)
            rate = estimate(results, name, metric)
            rates[row, column] = rate[0]
            text = f"{rate[0]:.{2 if len(capacities) > _MAX_WIDE_COLUMNS else 3}f}"
            weight = "bold" if has_best_value(results, results, name, metric) else "normal"
            label = axes.text(
                column, row, text.replace("nan", "n/a"), ha="center", va="center", weight=weight
            )
            plot.mark(label, [name], f"{results.label(name)}: {estimate_text(*rate)}")
        edges = (np.arange(count + 1) - 0.5 for count in rates.shape[::-1])
        axes.pcolormesh(*edges, rates, cmap="Blues", alpha=0.5, edgecolors="white")
        axes.set_xticks(
            range(len(capacities)), [f"{c:g}".replace("inf", "all") for c in capacities]
        )
        axes.set_yticks(range(len(budgets)), [f"{budget:g}" for budget in budgets])
        axes.set_ylabel("Reference budget")
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        title = f"{results.metric(metric).label} of {describe(results, name, *LIMITS)}"
        baseline = str(results.baseline_of(name))
        if (level := results.point.get(baseline, {}).get(metric)) is not None:
            title += f" ({results.label(baseline)}: {level:.3f})"
        axes.set_title(wrap_label(title, 52), loc="left")
    plot.panels[-1].set_xlabel("Capacity (stills kept)")
    plot.note = "Darker is higher, and the best value is in bold."
    return plot
