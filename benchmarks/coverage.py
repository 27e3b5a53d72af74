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
#: The paper's four gains in recall, each with the width of its interval over 30 stories.
PUBLISHED = ((0.0683, 0.0414), (0.1145, 0.0612), (0.1302, 0.0482), (0.1334, 0.0437))
_SPREAD = 0.05


def _simulated(
    stories: int, gain: float, studies: int, spread: float = _SPREAD
) -> Iterator[tuple[Cells, Cells]]:
    """Stories have about the paper's sizes and rates, and each its own level and its own gain."""
    random = np.random.default_rng(0)
    for _ in range(studies):
        totals = random.integers(120, 230, stories)
        levels = random.normal(0.56, 0.07, stories)
        gains = random.normal(gain, spread, stories)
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


def spread_behind(width: float) -> float:
    """How much the true gain differs between stories, if 30 gave an interval this wide."""
    of_counting = 2 * 0.24 / 175
    return float(np.sqrt(30 * (width / 3.92) ** 2 - of_counting))


def stopping(gain: float, studies: int, spread: float = _SPREAD) -> tuple[float, float]:
    """The mean number of stories used, and the share of studies that find a difference."""
    simulated = _simulated(LOOKS[-1], gain, studies, spread)
    ends = [sequential(*arms, "recall", LOOKS) for arms in simulated]
    stories = sum(end["taken"][-1]["stories"] for end in ends)
    return stories / studies, sum(end["differs"] for end in ends) / studies


if __name__ == "__main__":
    for count in (2, 6, 10, 30):
        shares = [coverage(count, 5000, by_jackknife) for by_jackknife in (False, True)]
        print(f"{count:>2} stories: bootstrap {shares[0]:.1%}, jackknife {shares[1]:.1%}")
    for true_gain in (0, 0.07, 0.1, 0.13):
        used, found = stopping(true_gain, 5000 if true_gain else 20000)
        print(f"gain {true_gain:.2f}: {used:.1f} stories, a difference in {found:.1%}")
    for true_gain, width in PUBLISHED:
        used, found = stopping(true_gain, 5000, spread_behind(width))
        print(f"gain {true_gain}, spread as published: {used:.1f} stories, found in {found:.1%}")
