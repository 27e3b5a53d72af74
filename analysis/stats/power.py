"""Power analysis: how many stories a study needs, estimated from those that it has."""

import math

from scipy import special

from analysis.stats.intervals import ALPHA, Resampled

POWER = 0.8
_MIN_STORIES = 3


def stories_needed(gap: Resampled, effect: float, alpha: float = ALPHA) -> int | None:
    """Return how many stories like these would detect `effect` with 80% power.

    Returns None if the variance between stories cannot be estimated.
    """
    if math.isnan(gap.half_width(alpha)):
        return None
    stories = len(gap.cases)
    needed = sample_size(gap.error**2 * stories, gap.stories - 1, effect, alpha)
    if math.isfinite(gap.limits[1]):
        # Even if the stories agree, the cases that make up a difference have sampling variance.
        cases = gap.cases.sum() * gap.labelled / stories
        needed = max(needed, sample_size(effect / cases, math.inf, effect, alpha))
    return needed


def sample_size(variance: float, freedom: float, effect: float, alpha: float = ALPHA) -> int:
    """Return the size of a paired t-test whose power is POWER on average.

    `variance` is an estimate with `freedom` degrees of freedom. The noncentral t allows for that,
    as in Julious and Owen (2006).
    """

    def required(size: int) -> float:
        critical = special.stdtrit(size - 1, 1 - alpha / 2)
        if math.isinf(freedom):
            distance = critical + special.stdtrit(size - 1, POWER)
        else:
            distance = special.nctdtrit(freedom, critical, POWER)
        return float(variance * (distance / effect) ** 2)

    size = max(_MIN_STORIES, int(required(10**9)))
    while size < required(size):
        size += 1
    return size
