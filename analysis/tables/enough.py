"""How much memory is enough: what a sweep of the budget or the capacity found."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from analysis.results import Analysis
from analysis.tables.canvas import folded, new_figure, number
from analysis.tables.curves import settings_of, swept_keys
from analysis.tables.layout import Cell, Table, rate_cell

_LIMITS = ("budget", "capacity")
#: What memory gains, and what it costs.
_TRADES = (("recall", "avoid_ok"), ("ref_recall", "ref_precision"))


def _swept_limits(results: Analysis) -> list[str]:
    return [key for key in _LIMITS if key in swept_keys(results)]


def _trade(results: Analysis) -> tuple[str, ...]:
    return next((pair for pair in _TRADES if pair[0] in results.metrics), ())


def _limit(results: Analysis, name: str, key: str) -> float:
    return settings_of(results, name).get(key) or math.inf


def _per_shot(results: Analysis, name: str, key: str) -> float | None:
    return results.cost.point.get(name, {}).get(key) if results.cost else None


def what_is_enough(results: Analysis) -> list[str]:
    """A sentence for each limit that was swept."""
    part, trade = results.corrected or results, _trade(results)
    among = (
        [n for n in part.best.get(trade[0], ()) if results.conditions[n].budget] if trade else []
    )
    if not (among and (limits := _swept_limits(results))):
        return []
    if results.n_stories < 2:
        return ["One story cannot show which budget or capacity is enough."]
    top = max(among, key=lambda name: part.point[name][trade[0]] or 0)

    def told(name: str) -> str:
        rates = ((results.metric(m).label, part.point[name].get(m)) for m in trade)
        said = [f"{label} {rate:.3f}" for label, rate in rates if rate is not None]
        if (delivered := _per_shot(results, name, "references")) is not None:
            said.append(f"{delivered:.1f} references delivered")
        return f"{name} ({', '.join(said)})"

    sentences = [f"The best {results.metric(trade[0]).label} is that of {told(top)}."]
    for key in limits:
        least = min(among, key=lambda n: (_limit(results, n, key), -(part.point[n][trade[0]] or 0)))
        if math.isinf(size := _limit(results, least, key)):
            sentences.append(f"Every {key} that was tried is shown to be worse.")
        else:
            sentences.append(f"The smallest {key} not shown to be worse is {size}: {told(least)}.")
    return sentences


def sweep_table(results: Analysis, _: Sequence[str]) -> Table | None:
    if not (_swept_limits(results) and (trade := _trade(results))):
        return None
    costs = {"references": "References delivered"}
    if "capacity" in _swept_limits(results):
        costs["held"] = "Held (MiB)"
    # One story shows nothing to be worse.
    ranked = ["Among the best in"] if results.n_stories > 1 else []

    def cells(name: str) -> list[Cell]:
        best_in = (results.metric(m).label for m in trade if name in results.best.get(m, ()))
        spent = [Cell(_per_shot(results, name, key)) for key in costs]
        rates = [rate_cell(results, results, name, metric) for metric in trade]
        return [*spent, *rates, *([Cell(", ".join(best_in))] if ranked else [])]

    rows = [(results.label(name), cells(name)) for name in results.conditions]
    header = ["Condition", *costs.values(), *(results.metric(m).label for m in trade), *ranked]
    return Table(header, [rows], [results.provenance, *what_is_enough(results)], results.provenance)


def grid(results: Analysis) -> Figure | None:
    """Budget by capacity, for each memory of which both were swept."""
    if len(_swept_limits(results)) < 2 or not (trade := _trade(results)):
        return None
    memories: dict[str, dict[tuple[float, float], str]] = {}
    for name in (name for name, facts in results.conditions.items() if facts.budget):
        others = {k: v for k, v in settings_of(results, name).items() if k not in _LIMITS and v}
        place = _limit(results, name, "budget"), _limit(results, name, "capacity")
        memories.setdefault(", ".join(map(str, others.values())), {})[place] = name
    panels = [
        (title, cells, m) for title, cells in memories.items() if len(cells) > 3 for m in trade
    ]
    if not panels:
        return None
    figure, every = new_figure(0.3 + 1.3 * len(panels), len(panels))
    for axes, (title, cells, metric) in zip(every, panels, strict=True):
        budgets, capacities = (sorted({place[i] for place in cells}) for i in (0, 1))
        rates = np.full((len(budgets), len(capacities)), np.nan)
        for (budget, capacity), name in cells.items():
            at = budgets.index(budget), capacities.index(capacity)
            rates[at] = rate = number(results.point[name].get(metric))
            weight = "bold" if rate_cell(results, results, name, metric).is_best else "normal"
            axes.text(at[1], at[0], f"{rate:.2f}", ha="center", va="center", weight=weight)
        axes.imshow(rates, cmap="Blues", alpha=0.5, aspect="auto", origin="lower")
        axes.set_xticks(
            range(len(capacities)), [f"{c:g}".replace("inf", "all") for c in capacities]
        )
        axes.set_yticks(range(len(budgets)), [f"{budget:g}" for budget in budgets])
        axes.set_ylabel("Budget")
        axes.set_title(folded(f"{results.metric(metric).label} of {title}", 48), loc="left")
    bold = ". In bold: not shown to be worse than the best" if results.n_stories > 1 else ""
    every[-1].set_xlabel(f"Stills kept{bold}")
    return figure
