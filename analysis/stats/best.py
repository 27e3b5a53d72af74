"""Multiple comparisons with the best: what is not ruled out, and what is shown to be close."""

import math
from collections.abc import Mapping

from analysis.stats.intervals import ALPHA, Resampled

Rates = Mapping[str, Resampled]


def ranked(rates: Rates, is_higher_better: bool = True) -> list[str]:
    """Return the conditions that have a value, the best first."""
    names = (name for name, rate in rates.items() if not math.isnan(rate.value))
    return sorted(names, key=lambda name: rates[name].value, reverse=is_higher_better)


def bonferroni_level(comparisons: int) -> float:
    """Return the two-sided level that gives one-sided tests a family-wise error of ALPHA."""
    return 2 * ALPHA / max(1, comparisons)


def best_set(rates: Rates, is_higher_better: bool = True) -> list[str]:
    """Return a 95% confidence set for the best condition.

    This is Hsu's comparison with the best. A condition drops out if any other beats it in a paired
    one-sided test, at a level that is divided among the others.
    """
    order = ranked(rates, is_higher_better)
    level = bonferroni_level(len(order) - 1)

    def is_beaten(name: str) -> bool:
        gaps = (rates[other] - rates[name] for other in order[: order.index(name)])
        return any(abs(gap.value) > gap.half_width(level) for gap in gaps)

    return [name for name in rates if name in order and not is_beaten(name)]


def enough_set(rates: Rates, effect: float, is_higher_better: bool = True) -> list[str]:
    """Return the conditions that are shown to be within `effect` of the true best.

    Any other may be the best, so each must be non-inferior to all others. Holm's step-down keeps
    the chance of admitting any that is further behind to 5%.
    """
    sign, order = 1 if is_higher_better else -1, ranked(rates, is_higher_better)

    def is_within(name: str, level: float) -> bool:
        gaps = (rates[other] - rates[name] for other in order if other != name)
        return all(sign * gap.value + gap.half_width(level) <= effect for gap in gaps)

    remaining = order
    while remaining:
        # The best is never behind. At least 2, so that a 95% interval never contradicts this.
        level = bonferroni_level(max(2, min(len(remaining), len(order) - 1)))
        remaining, before = [name for name in remaining if not is_within(name, level)], remaining
        if remaining == before:
            break
    return [name for name in rates if name in order and name not in remaining]
