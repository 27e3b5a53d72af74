"""The grid of budget by capacity."""

import numpy as np
from matplotlib.figure import Figure

from analysis.figures.canvas import new_figure, number, wrap_label
from analysis.results import Analysis
from analysis.tables.enough import LIMITS, limit_of, swept_limits, tradeoff_metrics
from analysis.tables.layout import rate_cell
from analysis.tables.sweeps import settings_of


def grid(results: Analysis) -> Figure | None:
    """Draw budget by capacity, for each memory of which both were swept."""
    if len(swept_limits(results)) < 2 or not (trade := tradeoff_metrics(results)):
        return None
    memories: dict[str, dict[tuple[float, float], str]] = {}
    for name in (name for name, facts in results.conditions.items() if facts.budget):
        others = {k: v for k, v in settings_of(results, name).items() if k not in LIMITS and v}
        limits = limit_of(results, name, "budget"), limit_of(results, name, "capacity")
        memories.setdefault(", ".join(map(str, others.values())), {})[limits] = name
    panels = [
        (title, cells, m) for title, cells in memories.items() if len(cells) > 3 for m in trade
    ]
    if not panels:
        return None
    figure, all_axes = new_figure(0.3 + 1.3 * len(panels), len(panels))
    for axes, (title, cells, metric) in zip(all_axes, panels, strict=True):
        budgets, capacities = (sorted({limits[i] for limits in cells}) for i in (0, 1))
        rates = np.full((len(budgets), len(capacities)), np.nan)
        for (budget, capacity), name in cells.items():
            index = budgets.index(budget), capacities.index(capacity)
            rates[index] = rate = number(results.point[name].get(metric))
            weight = "bold" if rate_cell(results, results, name, metric).is_best else "normal"
            axes.text(index[1], index[0], f"{rate:.2f}", ha="center", va="center", weight=weight)
        axes.imshow(rates, cmap="Blues", alpha=0.5, aspect="auto", origin="lower")
        axes.set_xticks(
            range(len(capacities)), [f"{c:g}".replace("inf", "all") for c in capacities]
        )
        axes.set_yticks(range(len(budgets)), [f"{budget:g}" for budget in budgets])
        axes.set_ylabel("Budget")
        axes.set_title(wrap_label(f"{results.metric(metric).label} of {title}", 48), loc="left")
    all_axes[-1].set_xlabel("Stills kept. In bold: the best value")
    return figure
