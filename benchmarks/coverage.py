"""How often the paired interval holds the true difference, by simulation.

python -m benchmarks.coverage
"""

import numpy as np

from analysis.rates.counts import Counts
from analysis.stats import bootstrap

TRUE_GAIN = 0.1


def coverage(stories: int, studies: int, seed: int = 0) -> float:
    """Stories have about the paper's sizes and rates, and each its own level and its own gain."""
    random, covered = np.random.default_rng(seed), 0
    for _ in range(studies):
        totals = random.integers(120, 230, stories)
        levels = random.normal(0.56, 0.07, stories)
        gains = random.normal(TRUE_GAIN, 0.05, stories)
        baseline, memory = (
            {
                f"{story:03d}": {"": Counts(recall=(hits, totals[story]))}
                for story, hits in enumerate(random.binomial(totals, rates.clip(0, 1)))
            }
            for rates in (levels, levels + gains)
        )
        found = bootstrap.contrast(memory, baseline, ["recall"], bootstrap.DRAWS)["recall"]
        covered += (found["lo"] or 0) <= TRUE_GAIN <= (found["hi"] or 0)
    return covered / studies


if __name__ == "__main__":
    for count in (2, 6, 10, 30):
        print(f"{count:>2} stories: {coverage(count, studies=5000):.1%}")
