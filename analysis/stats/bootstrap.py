"""The paper's paired story bootstrap, draw for draw.

Stories are resampled, never shots, because a story's shots depend on one another. The same
draws serve every condition and metric, which is what pairs them.
"""

import random
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from analysis.rates.counts import Counts
from analysis.rates.metrics import AVOIDANCE

SEED = 20260925
DRAWS = 2000

Floats = NDArray[np.float64]
#: One condition's counts, by story and seed.
Cells = Mapping[str, Mapping[str, Counts]]
#: The stories in sorted order, each with its seeds.
Design = tuple[tuple[str, tuple[str, ...]], ...]


def story_draws(stories: int, draws: int) -> NDArray[np.int64]:
    """What `random.Random(SEED).choice` picks when called `stories` times for each draw.

    `choice` takes the top bits of the next 32-bit word, and tries again if they are too large.
    Doing that on a block of words at once gives the same positions without a Python loop.
    """
    generator, needed = random.Random(SEED), stories * draws
    picks = np.empty(0, np.int64)
    while len(picks) < needed:
        words = np.frombuffer(generator.randbytes(4 * (2 * (needed - len(picks)) + 64)), "<u4")
        candidates = words >> (32 - stories.bit_length())
        picks = np.concatenate([picks, candidates[candidates < stories]])
    return picks[:needed].reshape(draws, stories)


def design_of(cells: Cells) -> Design:
    return tuple((story, tuple(sorted(cells[story]))) for story in sorted(cells))


@lru_cache(maxsize=2)
def weights(design: Design, draws: int) -> Floats:
    """How often each (story, seed) counts in each draw. Row 0 is the sample itself."""
    stories = len(design)
    picks = story_draws(stories, draws) + stories * np.arange(draws)[:, None]
    times = np.bincount(picks.ravel(), minlength=stories * draws).reshape(draws, stories)
    # Each time a story is drawn, its seeds are drawn afresh, from a generator of their own.
    columns = [
        np.random.default_rng([SEED, index]).multinomial(
            times[:, index] * len(seeds), np.full(len(seeds), 1 / len(seeds))
        )
        if len(seeds) > 1
        else times[:, index, None]
        for index, (_, seeds) in enumerate(design)
    ]
    drawn = np.hstack(columns).astype(np.float64)
    return np.vstack([np.ones(drawn.shape[1]), drawn])


def rates(cells: Cells, metrics: Sequence[str], draws: int) -> dict[str, Floats]:
    """Each metric's pooled rate: the sample's, then every draw's. NaN where it is undefined."""
    return weighted_rates(cells, metrics, weights(design_of(cells), draws))


def weighted_rates(cells: Cells, metrics: Sequence[str], times: Floats) -> dict[str, Floats]:
    """One rate for each row of `times`, which says how often each story and seed counts."""
    design = design_of(cells)
    counted = [m for m in metrics if m != "f1"] + ["recall", "precision"] * ("f1" in metrics)
    table = np.array(
        [
            [cells[story][seed].get(metric, (0, 0)) for story, seeds in design for seed in seeds]
            for metric in counted
        ],
        np.float64,
    ).reshape(len(counted), -1, 2)
    hits, totals = (table[..., part] @ times.T for part in (0, 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        found = {
            metric: 1 - (total - hit) / total if metric in AVOIDANCE else hit / total
            for metric, hit, total in zip(counted, hits, totals, strict=True)
        }
        if "f1" in metrics:
            both = found["recall"] + found["precision"]
            found["f1"] = 2 * found["recall"] * found["precision"] / np.where(both == 0, 1, both)
    return {metric: found[metric] for metric in metrics}


def bounds(draws: Floats) -> tuple[float, float] | tuple[None, None]:
    """The paper's 95% interval: order statistics, without interpolation."""
    defined = np.sort(draws[~np.isnan(draws)])
    if len(defined) < 2:
        return None, None
    return float(defined[int(0.025 * len(defined))]), float(defined[int(0.975 * len(defined)) - 1])


def rounded(value: float | None, digits: int = 12) -> float | None:
    """By default only the noise of floating point goes: tables round once, as they print."""
    # Adding 0.0 turns -0.0 into 0.0.
    return None if value is None or np.isnan(value) else round(float(value), digits) + 0.0


def difference(values: Floats, stories: int) -> dict[str, float | None]:
    """`{diff, lo, hi}` from a sample value followed by its draws. One story has no interval."""
    low, high = bounds(values[1:]) if stories > 1 else (None, None)
    return {"diff": rounded(values[0]), "lo": rounded(low), "hi": rounded(high)}


def stories_with(cells: Cells, metric: str) -> int:
    """The stories that have any case of a metric. Only they say anything about it."""
    counted = "recall" if metric == "f1" else metric
    return sum(any(c.get(counted, (0, 0))[1] for c in seeds.values()) for seeds in cells.values())


def contrast(
    cells: Cells, baseline: Cells, metrics: Sequence[str], draws: int
) -> dict[str, dict[str, float | None]]:
    """Paired differences, with the two rates behind each as `a` and `b`."""
    ours, theirs = rates(cells, metrics, draws), rates(baseline, metrics, draws)
    return {
        metric: difference(ours[metric] - theirs[metric], stories_with(cells, metric))
        | {"a": rounded(ours[metric][0]), "b": rounded(theirs[metric][0])}
        for metric in metrics
    }
