"""By simulation: how often an interval holds the true difference, and how early a study stops.

python -m benchmarks.coverage
"""

from collections.abc import Iterator

import numpy as np

from analysis.rates.counts import Counts
from analysis.stats import bootstrap
from analysis.stats.bootstrap import Cells
from analysis.stats.jackknife import jackknife
from analysis.stats.sequential import sequential

TRUE_GAIN = 0.1
LOOKS = (10, 20, 30)


def _simulated(stories: int, gain: float, studies: int) -> Iterator[tuple[Cells, Cells]]:
    """Stories have about the paper's sizes and rates, and each its own level and its own gain."""
    random = np.random.default_rng(0)
    for _ in range(studies):
        totals = random.integers(120, 230, stories)
        levels = random.normal(0.56, 0.07, stories)
        gains = random.normal(gain, 0.05, stories)
        baseline, memory = (
            {
                f"{story:03d}": {"": Counts(recall=(hits, totals[story]))}
                for story, hits in enumerate(random.binomial(totals, rates.clip(0, 1)))
            }
            for rates in (levels, levels + gains)
        )
        yield memory, baseline


def coverage(stories: int, studies: int, by_jackknife: bool = False) -> float:
    intervals = (
        jackknife(*arms, ["recall"])["recall"].interval()
        if by_jackknife
        else bootstrap.contrast(*arms, ["recall"], bootstrap.DRAWS)["recall"]
        for arms in _simulated(stories, TRUE_GAIN, studies)
    )
    return sum((i["lo"] or 0) <= TRUE_GAIN <= (i["hi"] or 0) for i in intervals) / studies


def stopping(gain: float, studies: int) -> tuple[float, float]:
    """The mean number of stories used, and the share of studies that find a difference."""
    ends = [sequential(*arms, "recall", LOOKS) for arms in _simulated(LOOKS[-1], gain, studies)]
    stories = sum(end["taken"][-1]["stories"] for end in ends)
    return stories / studies, sum(end["differs"] for end in ends) / studies


if __name__ == "__main__":
    for count in (2, 6, 10, 30):
        shares = [coverage(count, 5000, by_jackknife) for by_jackknife in (False, True)]
        print(f"{count:>2} stories: bootstrap {shares[0]:.1%}, jackknife {shares[1]:.1%}")
    for true_gain in (0, 0.07, 0.1, 0.13):
        used, found = stopping(true_gain, 5000 if true_gain else 20000)
        print(f"gain {true_gain:.2f}: {used:.1f} stories, a difference in {found:.1%}")
