"""Looking at a study as it grows, without raising its rate of false positives."""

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
#: That have a case, for a look to decide anything.
_FEWEST_STORIES = 3


@cache
def pocock_level(looks: tuple[int, ...]) -> float:
    """Find the one level at which testing at every look errs in ALPHA of all studies."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)

    def chance_of_crossing(z: float) -> float:
        # The density of a random walk that has stayed within the bounds, carried look by look.
        places, mass = np.zeros(1), np.ones(1)
        for stories, step in zip(looks, np.diff([0, *looks]), strict=True):
            bound = z * np.sqrt(stories)
            moves = np.exp(-((nodes[:, None] * bound - places) ** 2) / (2 * step))
            places, mass = nodes * bound, moves @ mass * weights * bound / np.sqrt(2 * np.pi * step)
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
    is_clear = is_too_few = False
    # The percentile interval does not hold its level, under any protocol.
    resampler = replace(resampler, protocol=MEMREEL)
    for stories in (count for count in looks if count <= len(order)):
        ours, theirs = (
            resampler.rates({story: arm[story] for story in order[:stories]}, [metric])[metric]
            for arm in (cells, baseline)
        )
        found = resampler.difference(gap := replace(ours - theirs, labelled=labelled), level)
        if is_too_few := found["lo"] is None or gap.stories < _FEWEST_STORIES:
            found |= {"lo": None, "hi": None}
        taken.append({"stories": stories, **found})
        if is_clear := (found["lo"] or 0) > 0 or (found["hi"] or 0) < 0:
            break
    return {
        "metric": metric,
        "looks": list(looks),
        "level": level,
        "taken": taken,
        "differs": is_clear,
        "too_few_cases": is_too_few,
        "decision": "stop" if is_clear or len(taken) == len(looks) else "continue",
    }
