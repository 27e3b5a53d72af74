"""Motion smoothness: how well optical flow explains the next sampled frame."""

import itertools
import math
from collections.abc import Callable
from statistics import fmean
from typing import Any

import numpy as np

from analysis.revisit.compute import NotApplicableError, Values
from analysis.revisit.memobench.appearance import SAMPLE_STEP
from analysis.revisit.memobench.case import ClipCase
from analysis.revisit.memobench.phases import Phases
from analysis.revisit.pixels import warp

_ERROR_SCALE = 0.15

#: The warp error between two frames, by their numbers.
WarpError = Callable[[int, int], float]


def _steps(first: int, last: int) -> list[tuple[int, int]]:
    return list(itertools.pairwise(range(first, last + 1, SAMPLE_STEP)))


def _score(steps: list[tuple[int, int]], error: WarpError) -> float:
    return math.exp(-fmean(itertools.starmap(error, steps)) / _ERROR_SCALE)


def published_score(phases: Phases, error: WarpError) -> float:
    """Score motion as published: a phase with under three samples gets 0, halving the clip."""
    visible, (back, last) = phases.spans["O"], phases.spans["R"]
    sampled = [_steps(*span) for span in [visible, *([(back, last)] if last - back >= 2 else [])]]
    return fmean(_score(steps, error) if len(steps) >= 2 else 0 for steps in sampled)


def corrected_score(phases: Phases, error: WarpError) -> float:
    sampled = [steps for phase in "OR" if (steps := _steps(*phases.spans[phase]))]
    if not sampled:
        raise NotApplicableError(f"Neither phase is longer than {SAMPLE_STEP} frames.")
    return fmean(_score(steps, error) for steps in sampled)


def smoothness(case: ClipCase, raft: Any) -> Values:
    def error(first: int, second: int) -> float:
        # As published: the flow from A to B is applied to A, which doubles the motion.
        a, b = case.frame(first), case.frame(second)
        return float(np.abs(warp(a, raft.flow(a / 255, b / 255)) - b / 255).mean())

    return {"TemporalScore": published_score(case.phases, error)}


def aligned_smoothness(case: ClipCase, raft: Any) -> Values:
    def error(first: int, second: int) -> float:
        a, b = case.frame(first), case.frame(second)
        return float(np.abs(warp(b, raft.flow(a / 127.5 - 1, b / 127.5 - 1)) - a / 255).mean())

    return {"MotionSmoothnessAligned": 100 * corrected_score(case.phases, error)}
