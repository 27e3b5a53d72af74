"""How much memory is enough: what a sweep of the budget or the capacity found."""

import math
from collections.abc import Sequence

from analysis.results import Analysis
from analysis.tables.layout import Cell, Table, rate_cell
from analysis.tables.sweeps import settings_of, swept_keys

LIMITS = ("budget", "capacity")
#: What memory gains, and what it costs.
_TRADES = (("recall", "avoid_ok"), ("ref_recall", "ref_precision"))


def swept_limits(results: Analysis) -> list[str]:
    return [key for key in LIMITS if key in swept_keys(results)]


def trade_in(results: Analysis) -> tuple[str, ...]:
    return next((pair for pair in _TRADES if pair[0] in results.metrics), ())


def limit_of(results: Analysis, name: str, key: str) -> float:
    return settings_of(results, name).get(key) or math.inf


def _per_shot(results: Analysis, name: str, key: str) -> float | None:
    return results.cost.point.get(name, {}).get(key) if results.cost else None


def what_is_enough(results: Analysis) -> list[str]:
    """Write a sentence for each limit that was swept."""
    part, trade = results.corrected or results, trade_in(results)
    among = (
        [n for n in part.best.get(trade[0], ()) if results.conditions[n].budget] if trade else []
    )
    if not (among and (limits := swept_limits(results))):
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
        least = min(
            among, key=lambda n: (limit_of(results, n, key), -(part.point[n][trade[0]] or 0))
        )
        if math.isinf(size := limit_of(results, least, key)):
            sentences.append(f"Every {key} that was tried is shown to be worse.")
        else:
            sentences.append(f"The smallest {key} not shown to be worse is {size}: {told(least)}.")
            gap = (part.point[top][trade[0]] or 0) - (part.point[least][trade[0]] or 0)
            if gap > results.options.get("effect", math.inf):
                sentences[-1] += f" It is {gap:.3f} behind, so more stories may well rule it out."
    return sentences


def sweep_table(results: Analysis, _: Sequence[str]) -> Table | None:
    if not (swept_limits(results) and (trade := trade_in(results))):
        return None
    costs = {"references": "References delivered"}
    if "capacity" in swept_limits(results):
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
