"""Group sequential testing: interim looks at a growing study, at a fixed false positive rate."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy import optimize, special

from analysis.rates.metrics import MEMREEL
from analysis.stats.bootstrap import Cells
from analysis.stats.intervals import ALPHA, Resampler
from stories.readers.load import shuffled

_NODES = 200
#: A look needs this many stories with at least one case to decide anything.
_MIN_STORIES = 3


@cache
def pocock_level(looks: tuple[int, ...]) -> float:
    """Find Pocock's constant per-look level, which gives an overall error rate of ALPHA."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)

    def chance_of_crossing(z: float) -> float:
        # The density of a random walk that has stayed within the bounds, carried look by look.
        positions, mass = np.zeros(1), np.ones(1)
        for stories, step in zip(looks, np.diff([0, *looks]), strict=True):
            bound = z * np.sqrt(stories)
            kernel = np.exp(-((nodes[:, None] * bound - positions) ** 2) / (2 * step))
            positions, mass = (
                nodes * bound,
                kernel @ mass * weights * bound / np.sqrt(2 * np.pi * step),
            )
        return float(1 - mass.sum())

    return float(2 * special.ndtr(-optimize.brentq(lambda z: chance_of_crossing(z) - ALPHA, 1, 5)))


def sequential(
    cells: Cells,
    baseline: Cells,
    metric: str,
    looks: Sequence[int],
    resampler: Resampler,
    labelled: float = 1,
) -> dict[str, Any]:
    """Take every look that the stories allow, up to the first at which the rule stops."""
    order, level = shuffled(cells), pocock_level(tuple(looks))
    taken: list[dict[str, Any]] = []
    differs = is_too_few = False
    # The percentile interval does not hold its level, under any protocol.
    resampler = replace(resampler, protocol=MEMREEL)
    for stories in (count for count in looks if count <= len(order)):
        rate, base_rate = (
            resampler.rates({story: arm[story] for story in order[:stories]}, [metric])[metric]
            for arm in (cells, baseline)
        )
        bounds = resampler.difference(gap := replace(rate - base_rate, labelled=labelled), level)
        if is_too_few := bounds["lo"] is None or gap.stories < _MIN_STORIES:
            bounds |= {"lo": None, "hi": None}
        taken.append({"stories": stories, **bounds})
        if differs := (bounds["lo"] or 0) > 0 or (bounds["hi"] or 0) < 0:
            break
    return {
        "metric": metric,
        "looks": list(looks),
        "level": level,
        "taken": taken,
        "differs": differs,
        "too_few_cases": is_too_few,
        "decision": "stop" if differs or len(taken) == len(looks) else "continue",
    }
