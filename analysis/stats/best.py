"""The conditions that are not shown to be worse than the best."""

import math
from collections.abc import Mapping

from analysis.stats.intervals import ALPHA, Resampled


def best_set(rates: Mapping[str, Resampled], is_higher_better: bool = True) -> list[str]:
    """Return the conditions that hold the truly best in 95% of studies.

    This is Hsu's comparison with the best. A condition drops out if any other beats it in a paired
    one-sided test, at a level that is divided among the others.
    """
    sign = 1 if is_higher_better else -1
    rates = {name: rate for name, rate in rates.items() if not math.isnan(rate.value)}
    leaders = sorted(rates.values(), key=lambda rate: -sign * rate.value)
    two_sided = 2 * ALPHA / max(1, len(rates) - 1)

    def is_beaten(own: Resampled) -> bool:
        gaps = (other - own for other in leaders if sign * (other.value - own.value) > 0)
        return any(abs(gap.value) > gap.half_width(two_sided) for gap in gaps)

    return [name for name, rate in rates.items() if not is_beaten(rate)]
