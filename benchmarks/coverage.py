"""Simulate the coverage of confidence intervals, and how early a sequential study stops.

python -m benchmarks.coverage
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from analysis.rates.counts import Counts
from analysis.rates.metrics import MEMREEL, PAPER
from analysis.stats.bootstrap import Cells, Floats
from analysis.stats.intervals import Resampler
from analysis.stats.sequential import sequential

LOOKS = (10, 20, 30)
#: The paper's four gains in recall, each with the width of its interval over 30 stories.
PUBLISHED = ((0.0683, 0.0414), (0.1145, 0.0612), (0.1302, 0.0482), (0.1334, 0.0437))


@dataclass(frozen=True)
class World:
    """A population of stories that vary in size, base rate and gain. Defaults match the paper."""

    fewest_cases: int = 120
    most_cases: int = 230
    level: float = 0.56
    gain: float = 0.1
    #: The standard deviation of the gain between stories.
    spread: float = 0.05
    seeds: int = 1
    #: Sizes are log-uniform, so that a few stories hold most of the cases.
    is_unequal: bool = False

    def rates(self, rng: np.random.Generator, stories: int) -> Floats:
        """Draw true rates of shape (arm, story, seed)."""
        levels = rng.normal(self.level, 0.07, (stories, 1))
        gains = rng.normal(self.gain, self.spread, (stories, 1))
        noise = rng.normal(0, 0.03 if self.seeds > 1 else 0.0, (2, stories, self.seeds))
        rates: Floats = (np.stack([levels + gains, levels]) + noise).clip(0, 1)
        return rates

    @cached_property
    def truth(self) -> Floats:
        """The memory's rate, and the baseline's."""
        means: Floats = self.rates(np.random.default_rng(1), 10**6).mean(axis=(1, 2))
        return means

    def studies(self, stories: int, count: int) -> Iterator[tuple[Cells, Cells]]:
        rng, sizes = np.random.default_rng(0), (self.fewest_cases, self.most_cases + 1)
        for _ in range(count):
            totals = rng.integers(*sizes, stories)
            if self.is_unequal:
                log_totals = rng.uniform(np.log(sizes[0]), np.log(sizes[1]), stories)
                totals = np.exp(log_totals).astype(int)
            memory, baseline = (
                {
                    f"{story:03d}": {
                        str(k): Counts(recall=(h, totals[story])) for k, h in enumerate(hits)
                    }
                    for story, hits in enumerate(rng.binomial(totals[:, None], rates))
                }
                for rates in self.rates(rng, stories)
            )
            yield memory, baseline


WORLDS = {
    "the paper's sizes": World(),
    "short stories": World(15, 25),
    "a sparse metric": World(0, 3),
    "a rate near 1": World(4, 12, level=0.97, gain=-0.1),
    "unequal stories": World(10, 400, is_unequal=True),
    "three seeds": World(15, 25, seeds=3),
}


class Coverage(NamedTuple):
    """Coverage among the studies that give an interval."""

    of_difference: float
    of_rate: float
    #: The mean width of the difference's interval, over that of the jackknife's.
    width: float


def coverage(world: World, stories: int, studies: int, protocol: str = MEMREEL) -> Coverage:
    resampler, rows = Resampler(protocol), []
    for arms in world.studies(stories, studies):
        memory, baseline = (resampler.rates(arm, ["recall"])["recall"] for arm in arms)
        gap = memory - baseline
        bounds = [resampler.difference(gap), resampler.interval(memory)]
        jackknife = 2 * special.stdtrit(gap.stories - 1, 0.975) * gap.jackknife_error
        rows.append([*(interval[end] for interval in bounds for end in ("lo", "hi")), jackknife])
    table = np.array(rows, float)
    low, high, rate_low, rate_high, jackknife = table[~np.isnan(table[:, 0])].T
    gain, rate = world.truth[0] - world.truth[1], world.truth[0]
    return Coverage(
        float(np.mean((low <= gain) & (gain <= high))),
        float(np.mean((rate_low <= rate) & (rate <= rate_high))),
        float(np.mean(high - low) / np.mean(jackknife)),
    )


def spread_from_width(width: float) -> float:
    """Return the gain's standard deviation between stories, given a CI width over 30 stories."""
    binomial_variance = 2 * 0.24 / 175
    return float(np.sqrt(30 * (width / 3.92) ** 2 - binomial_variance))


def stopping(gain: float, studies: int, spread: float = World.spread) -> tuple[float, float]:
    """The mean number of stories used, and the share of studies that find a difference."""
    simulated = World(gain=gain, spread=spread).studies(LOOKS[-1], studies)
    results = [sequential(*arms, "recall", LOOKS, Resampler()) for arms in simulated]
    stories = sum(result["taken"][-1]["stories"] for result in results)
    return stories / studies, sum(result["differs"] for result in results) / studies


if __name__ == "__main__":
    print("At 3, 4, 6, 10 and 30 stories: coverage of a difference and of a rate, and the width")
    cases = [(name, world, MEMREEL) for name, world in WORLDS.items()]
    for name, world, protocol in [*cases, ("--protocol paper", World(), PAPER)]:
        results = (coverage(world, count, 4000, protocol) for count in (3, 4, 6, 10, 30))
        print(f"{name:<18}", *(f"{a:6.1%} {b:6.1%} {width:.2f} |" for a, b, width in results))
    for true_gain in (0, 0.07, 0.1, 0.13):
        used, share = stopping(true_gain, 5000 if true_gain else 20000)
        print(f"gain {true_gain:.2f}: {used:.1f} stories, a difference in {share:.1%}")
    for true_gain, width in PUBLISHED:
        used, share = stopping(true_gain, 5000, spread_from_width(width))
        print(f"gain {true_gain}, spread as published: {used:.1f} stories, found in {share:.1%}")
