"""The paired story bootstrap's draws, which are the paper's.

Stories are resampled, never shots, because a story's shots depend on one another. The same
draws serve every condition and metric, which is what pairs them.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from analysis.rates.counts import Counts
from analysis.rates.metrics import AVOIDANCE

SEED = 20260925
DRAWS = 2000
_BLOCK_CELLS, _MAX_CACHED_CELLS = 2**18, 2**21

Floats = NDArray[np.float64]
#: One condition's counts, by story and seed.
Cells = Mapping[str, Mapping[str, Counts]]
#: For each story, in sorted order, its number of seeds.
Design = tuple[int, ...]


def story_draws(stories: int, draws: int, block: int) -> Iterator[NDArray[np.int64]]:
    """Yield what `random.Random(SEED).choice` picks, `stories` times for each draw.

    `choice` takes the top bits of the next 32-bit word, and tries again if they are too large.
    Doing that on many words at once gives the same positions without a Python loop.
    """
    rng, picks = random.Random(SEED), np.empty(0, np.int64)
    for start in range(0, draws, block):
        needed = stories * min(block, draws - start)
        while len(picks) < needed:
            words = np.frombuffer(rng.randbytes(4 * (2 * (needed - len(picks)) + 64)), "<u4")
            candidates = words >> (32 - stories.bit_length())
            picks = np.concatenate([picks, candidates[candidates < stories]])
        yield picks[:needed].reshape(-1, stories)
        picks = picks[needed:]


def weight_blocks(design: Design, draws: int) -> Iterator[Floats]:
    """Yield how often each (story, seed) counts in each draw, a block of draws at a time."""
    stories = len(design)
    # Each time a story is drawn, its seeds are drawn afresh, from a generator of their own.
    seed_rngs = {i: np.random.default_rng([SEED, i]) for i in range(stories) if design[i] > 1}
    for picks in story_draws(stories, draws, max(1, _BLOCK_CELLS // sum(design))):
        flat_indices = picks + stories * np.arange(len(picks))[:, None]
        multiplicity = np.bincount(flat_indices.ravel(), minlength=flat_indices.size).reshape(
            flat_indices.shape
        )
        columns = [
            seed_rngs[index].multinomial(multiplicity[:, index] * seeds, np.full(seeds, 1 / seeds))
            if seeds > 1
            else multiplicity[:, index, None]
            for index, seeds in enumerate(design)
        ]
        yield np.hstack(columns).astype(np.float64)


@lru_cache(maxsize=2)
def _few_weights(design: Design, draws: int) -> Floats:
    return np.vstack([*weight_blocks(design, draws)])


def drawn_sums(table: Floats, design: Design, draws: int) -> Floats:
    """Sum `table`, whose last axis runs over stories and seeds, in each draw."""
    if sum(design) * draws <= _MAX_CACHED_CELLS:
        return table @ _few_weights(design, draws).T
    return np.concatenate([table @ block.T for block in weight_blocks(design, draws)], axis=-1)


def design_of(cells: Cells) -> Design:
    return tuple(len(cells[story]) for story in sorted(cells))


def table_of(cells: Cells, metrics: Sequence[str]) -> Floats:
    """Arrange counts by metric, then hits and total, then story and seed."""
    ordered = [cells[story][seed] for story in sorted(cells) for seed in sorted(cells[story])]
    pairs = [[cell.get(metric, (0, 0)) for cell in ordered] for metric in metrics]
    return np.array(pairs, np.float64).reshape(len(metrics), len(ordered), 2).transpose(0, 2, 1)


def rate(metric: str, sums: Floats) -> Floats:
    """Compute a rate from sums of hits and totals, or NaN where there is no case."""
    hits, total = sums
    with np.errstate(invalid="ignore", divide="ignore"):
        value: Floats = 1 - (total - hits) / total if metric in AVOIDANCE else hits / total
    return np.where(total > 0, value, np.nan)


def percentiles(draws: Floats) -> tuple[float, float] | tuple[None, None]:
    """Return the paper's 95% interval: order statistics, without interpolation."""
    defined = np.sort(draws[~np.isnan(draws)])
    if len(defined) < 2:
        return None, None
    return float(defined[int(0.025 * len(defined))]), float(defined[int(0.975 * len(defined)) - 1])


def rounded(value: float | None, digits: int = 12) -> float | None:
    """Round a value. The default only removes floating-point noise; tables round further."""
    # Adding 0.0 turns -0.0 into 0.0.
    return None if value is None or np.isnan(value) else round(float(value), digits) + 0.0
