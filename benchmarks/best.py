"""By simulation: how often `best` holds the truly best condition.

python -m benchmarks.best
"""

from collections.abc import Sequence

import numpy as np

from analysis.rates.counts import Counts
from analysis.stats.best import best_set
from analysis.stats.intervals import Resampler


def held(gains: Sequence[float], stories: int, studies: int) -> tuple[float, float]:
    """Return how often the set holds the first condition, which is the best, and its mean size.

    Stories have the paper's sizes, and each has its own level and its own luck for each condition.
    """
    random, resampler, sets = np.random.default_rng(0), Resampler(), []
    for _ in range(studies):
        totals, levels = random.integers(120, 231, stories), random.normal(0.6, 0.07, stories)
        rates = {}
        for number, gain in enumerate(gains):
            hits = random.binomial(totals, random.normal(levels + gain, 0.035).clip(0, 1))
            cells = {
                str(story): {"": Counts(recall=(int(hits[story]), int(totals[story])))}
                for story in range(stories)
            }
            rates[str(number)] = resampler.rates(cells, ["recall"])["recall"]
        sets.append(best_set(rates))
    return float(np.mean(["0" in own for own in sets])), float(np.mean([*map(len, sets)]))


if __name__ == "__main__":
    worlds = {
        "2 equal": [0.0] * 2,
        "6 equal": [0.0] * 6,
        "20 equal": [0.0] * 20,
        "a budget sweep": [0.1, 0.095, 0.08, 0.04, 0],
    }
    for title, gains in worlds.items():
        found = (held(gains, stories, 2000) for stories in (3, 10, 30))
        print(f"{title}: {', '.join(f'{share:.1%} ({size:.1f})' for share, size in found)}")
