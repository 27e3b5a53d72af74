"""How much memory is enough: what a sweep of the budget or the capacity found."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from analysis.compare.breakdowns import COSTS
from analysis.results import Analysis
from analysis.tables.layout import Cell, Table, rate_cell
from analysis.tables.sweeps import LIMITS, settings_of, swept_keys
from memreel.common.errors import pluralise

#: Pairs of metrics: one that more memory improves, and one that it may harm.
_TRADEOFFS = (("recall", "avoid_ok"), ("ref_recall", "ref_precision"))


def swept_limits(results: Analysis) -> list[str]:
    return [key for key in LIMITS if key in swept_keys(results)]


def tradeoff_metrics(results: Analysis) -> tuple[str, ...]:
    return next((pair for pair in _TRADEOFFS if pair[0] in results.metrics), ())


def limit_of(results: Analysis, name: str, key: str) -> float:
    return settings_of(results, name).get(key) or math.inf


def _per_shot(results: Analysis, name: str, key: str) -> float | None:
    return results.cost.point.get(name, {}).get(key) if results.cost else None


def summarise_sweep(results: Analysis) -> list[str]:
    """Name each setup's smallest setting that is shown to be enough, or say that none is."""
    if not (swept_limits(results) and (trade := tradeoff_metrics(results))):
        return []
    if results.n_stories < 2:
        return ["One story cannot show which budget or capacity is enough."]
    if not results.behind:
        return ["To learn which setting is enough, run `memreel analyze` on this file."]
    results, setups = results.at_its_best(), defaultdict(list)
    for name in results.behind.get(trade[0], ()):
        if name in results.conditions and not results.conditions[name].imported:
            setups[results.conditions[name].setup].append(name)
    return [
        (f"With {setup}: " if setup else "") + " ".join(_describe_sweep(results, names, trade))
        for setup, names in setups.items()
        if names[1:]
    ]


def _describe_sweep(results: Analysis, names: Sequence[str], trade: Sequence[str]) -> Iterator[str]:
    metric, effect = trade[0], results.options["effect"]
    behind, label = results.behind[metric], results.metric(metric).label

    def size(name: str) -> tuple[float, ...]:
        has_memory = results.conditions[name].budget != 0
        return has_memory, *(limit_of(results, name, key) for key in LIMITS)

    def describe(name: str) -> str:
        rates = ((results.metric(m).label, results.point[name].get(m)) for m in trade)
        details = [f"{title} {rate:.3f}" for title, rate in rates if rate is not None]
        if (delivered := _per_shot(results, name, "references")) is not None:
            details.append(f"{delivered:.1f} references delivered")
        return f"{results.label(name)} ({', '.join(details)})"

    enough = [name for name in names if name in results.enough[metric]]
    smallest = min(enough, key=lambda name: (size(name), behind[name].diff), default=None)
    within, best = f"within {effect:g} of the best {label}", behind[names[0]].best
    if smallest is None:
        yield f"These stories cannot tell which setting is {within}."
    elif smallest == best:
        yield f"The smallest setting shown to be {within} is the best itself: {describe(smallest)}."
    else:
        gap = behind[smallest]
        yield (
            f"The smallest setting shown to be {within} is {describe(smallest)}. "
            f"It is {gap.diff:.3f} behind {describe(best)}, "
            f"with a 95% interval from {gap.lo:.3f} to {gap.hi:.3f}."
        )
    undecided = [
        needed
        for name in names
        if name not in enough and (smallest is None or size(name) < size(smallest))
        if (needed := behind[name].stories_needed) and (behind[name].lo or 0) <= effect
    ]
    if undecided:
        smaller = f"These stories cannot tell for {pluralise(len(undecided), 'smaller setting')}. "
        yield (
            f"{smaller if smallest else ''}If one is as good as the best, about "
            f"{max(results.n_stories + 1, *undecided):,} stories would show it."
        )


def sweep_table(results: Analysis, _: Sequence[str]) -> Table | None:
    if not (swept_limits(results) and (trade := tradeoff_metrics(results))):
        return None
    results, costs = results.at_its_best(), {"references": "References delivered"}
    if "capacity" in swept_limits(results):
        costs["held"] = COSTS["held"]
    sets = {"Shown to be enough in": results.enough, "Not ruled out as best in": results.best}
    # One story shows nothing either way.
    sets = {title: sets[title] for title in sets if sets[title] and results.n_stories > 1}

    def cells(name: str) -> list[Cell]:
        cost_cells = [Cell(_per_shot(results, name, key)) for key in costs]
        rates = [rate_cell(results, results, name, metric) for metric in trade]
        labels = (
            ", ".join(results.metric(m).label for m in trade if name in members.get(m, ()))
            for members in sets.values()
        )
        return [*cost_cells, *rates, *map(Cell, labels)]

    rows = [(results.label(name), cells(name)) for name in results.conditions]
    header = ["Condition", *costs.values(), *(results.metric(m).label for m in trade), *sets]
    return Table(
        header, [rows], [results.provenance, *summarise_sweep(results)], results.provenance
    )
