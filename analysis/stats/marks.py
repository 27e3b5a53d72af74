"""Significance marks for differences: from their interval, and after Holm's correction."""

import math
from collections.abc import Hashable, Mapping
from typing import TypeVar

import numpy as np

from analysis.stats.bootstrap import Floats
from analysis.stats.intervals import ALPHA

#: With fewer stories, the paper's percentile interval undercovers, so no marks are given.
PAPER_MIN_STORIES = 10
_DRAWS_BEYOND_THRESHOLD = 10

Key = TypeVar("Key", bound=Hashable)


def mark_of(low: float | None, high: float | None) -> str:
    """Mark an interval that excludes 0 at four decimals, as in the paper."""
    if low is None or high is None:
        return ""
    return "+" if round(low, 4) > 0 else "-" if round(high, 4) < 0 else ""


def draws_for_holm(family_size: int, at_least: int) -> int:
    """Return enough draws that ten lie beyond the strictest threshold, on either side."""
    return max(at_least, math.ceil(2 * _DRAWS_BEYOND_THRESHOLD * family_size / ALPHA))


def tail_counts(draws: Floats) -> list[int]:
    """Count the draws that are at most 0, at least 0, and defined."""
    return [int(np.count_nonzero(m)) for m in (draws <= 1e-12, draws >= -1e-12, ~np.isnan(draws))]


def bootstrap_p_value(below: int, above: int, defined: int) -> float:
    """Return a two-sided bootstrap p-value, with add-one smoothing so that it is never 0."""
    return min(1.0, float(2 * (min(below, above) + 1) / (defined + 1)))


def holm(p_values: Mapping[Key, float]) -> dict[Key, float]:
    adjusted, highest = {}, 0.0
    for rank, key in enumerate(sorted(p_values, key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[key]))
        adjusted[key] = highest
    return adjusted
