"""The leave-one-story-out jackknife with Student's t, which holds its level with few stories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from analysis.stats.bootstrap import Cells, design_of, rounded, stories_with, weighted_rates
from analysis.stats.marks import ALPHA


@dataclass(frozen=True)
class Jackknife:
    diff: float
    #: NaN where fewer than two stories have a case.
    error: float
    stories: int

    def interval(self, alpha: float = ALPHA) -> dict[str, float | None]:
        half = special.stdtrit(self.stories - 1, 1 - alpha / 2) * self.error
        bounds = {"diff": self.diff, "lo": self.diff - half, "hi": self.diff + half}
        return {key: rounded(value) for key, value in bounds.items()}


def jackknife(cells: Cells, baseline: Cells | None, metrics: Sequence[str]) -> dict[str, Jackknife]:
    """Of the difference from a baseline, or without one of the rate itself."""
    design, arms = design_of(cells), [cells, baseline] if baseline else [cells]
    story_of = np.array([index for index, (_, seeds) in enumerate(design) for _ in seeds])
    # Row 0 leaves nothing out.
    times = (story_of != np.arange(-1, len(design))[:, None]).astype(np.float64)
    ours, *theirs = (weighted_rates(arm, metrics, times) for arm in arms)
    found = {}
    for metric in metrics:
        gaps = ours[metric] - sum(rates[metric] for rates in theirs)
        telling = [any(stories_with({s: arm[s]}, metric) for arm in arms) for s, _ in design]
        left_out = gaps[1:][telling]
        error = np.sqrt((len(left_out) - 1) * left_out.var()) if len(left_out) > 1 else np.nan
        found[metric] = Jackknife(float(gaps[0]), float(error), len(left_out))
    return found
