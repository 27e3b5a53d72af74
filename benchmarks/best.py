"""Simulate the error rates of `best` and `enough`, and the power of the advised sample size.

python -m benchmarks.best
"""

from collections.abc import Sequence

import numpy as np

from analysis.rates.counts import Counts
from analysis.stats.best import best_set, enough_set
from analysis.stats.intervals import ALPHA, Resampled, Resampler
from analysis.stats.power import stories_needed

EFFECT = 0.05
#: Trails the best by just over `EFFECT`, where a false claim is most likely.
_BEHIND = -EFFECT - 1e-4
#: The fewest and the most cases in a story.
PAPERS_SIZES, SHORT_STORIES = (120, 230), (15, 25)


def simulate_study(
    gains: Sequence[float], stories: int, sizes: tuple[int, int], rng: np.random.Generator
) -> dict[str, Resampled]:
    """Simulate one study. Each story has its own base rate, and noise for each condition."""
    totals, levels = rng.integers(*sizes, stories), rng.normal(0.6, 0.07, stories)
    rates = {}
    for number, gain in enumerate(gains):
        hits = rng.binomial(totals, rng.normal(levels + gain, 0.035).clip(0, 1))
        cells = {
            str(story): {"": Counts(recall=(int(hits[story]), int(totals[story])))}
            for story in range(stories)
        }
        rates[str(number)] = Resampler().rates(cells, ["recall"])["recall"]
    return rates


def held(gains: Sequence[float], stories: int, studies: int) -> tuple[float, float]:
    """Return how often `best` contains the true best (the first condition), and its mean size."""
    rng = np.random.default_rng(0)
    sets = [best_set(simulate_study(gains, stories, PAPERS_SIZES, rng)) for _ in range(studies)]
    return float(np.mean(["0" in members for members in sets])), float(np.mean([*map(len, sets)]))


def admitted(
    gains: Sequence[float], stories: int, studies: int, sizes: tuple[int, int] = PAPERS_SIZES
) -> tuple[float, float]:
    """Return how often `enough` admits a condition over `EFFECT` behind, and its mean size."""
    rng, floor = np.random.default_rng(0), max(gains) - EFFECT
    sets = [enough_set(simulate_study(gains, stories, sizes, rng), EFFECT) for _ in range(studies)]
    is_wrong = [any(gains[int(name)] < floor for name in members) for members in sets]
    return float(np.mean(is_wrong)), float(np.mean([*map(len, sets)]))


def advised_power(
    pilot: int, studies: int, sizes: tuple[int, int] = PAPERS_SIZES
) -> tuple[float, float]:
    """Return the power at the story count that a pilot advises, and the median of that count."""
    rng, detected, advice = np.random.default_rng(0), 0, []

    def gap(stories: int) -> Resampled:
        rates = simulate_study([EFFECT, 0], stories, sizes, rng)
        return rates["0"] - rates["1"]

    for _ in range(studies):
        advice.append(stories_needed(gap(pilot), EFFECT) or pilot)
        difference = gap(advice[-1])
        detected += difference.value > difference.half_width(ALPHA)
    return detected / studies, float(np.median(advice))


if __name__ == "__main__":
    sweep = [0.1, 0.095, 0.08, 0.04, 0]
    print("`best` holds the best (its size), at 3, 10 and 30 stories")
    for gains in ([0.0] * 2, [0.0] * 6, [0.0] * 20, sweep):
        results = (held(gains, stories, 2000) for stories in (3, 10, 30))
        print(
            f"{len(gains):>2}: {', '.join(f'{share:.1%} ({size:.1f})' for share, size in results)}"
        )
    print("`enough` holds one that is further behind (its size), at 3, 5, 10 and 30 stories")
    worlds = [[0.0, *[_BEHIND] * others] for others in (1, 2, 5, 11)]
    for gains in (*worlds, [0.0] * 4 + [_BEHIND] * 2, sweep):
        for sizes in (PAPERS_SIZES, SHORT_STORIES):
            results = (admitted(gains, stories, 2000, sizes) for stories in (3, 5, 10, 30))
            summary = ", ".join(f"{share:.1%} ({size:.1f})" for share, size in results)
            print(f"{len(gains):>2}, {sizes[0]} to {sizes[1]} cases: {summary}", flush=True)
    print("The power of the advice (its median), from pilots of 3, 5, 10 and 30 stories")
    for sizes in (PAPERS_SIZES, SHORT_STORIES):
        results = (advised_power(pilot, 1000, sizes) for pilot in (3, 5, 10, 30))
        print(f"{sizes}: {', '.join(f'{share:.1%} ({size:.0f})' for share, size in results)}")
