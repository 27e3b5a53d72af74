"""The two older protocols. They have a gate of their own, and are never pooled with the rest."""

import itertools
from statistics import fmean
from typing import Any

import numpy as np

from analysis.revisit.compute import NotApplicableError, Values
from analysis.revisit.loop.case import LoopCase
from analysis.revisit.loop.frame_pairs import passes_older_gate
from analysis.revisit.loop.likeness import similarity
from analysis.revisit.loop.scene import compare
from analysis.revisit.pixels import clamp, squared_error, ssim
from memreel.common.errors import MemreelError
from memreel.common.user_files import read_document
from stories.camera.poses import read_array

_CLOUD_KEYS = (("pobs", "observation"), ("prev", "revisit"))


def _gate(case: LoopCase) -> bool:
    if len(case.track.poses) < 3:
        raise NotApplicableError("The gate needs three poses.")
    return passes_older_gate(case.track.poses)


def scene_memory_f1(case: LoopCase) -> Values:
    passed, count = _gate(case), len(case.track.poses)
    if case.clouds.is_file():
        clouds = [read_array(case.clouds, keys) for keys in _CLOUD_KEYS]
    else:
        turn, actions = _turning_action(case)
        split = min(count - 1, max(1, round(turn * (count - 1) / actions)))
        clouds = [case.track.cloud(0, split - 1), case.track.cloud(split, count - 1)]
    scores = compare(*(cloud.reshape(-1, 3).astype(np.float64) for cloud in clouds))
    return {"scene_memory_f1": scores.pop("f1") * passed, "gate": passed, **scores}


def _turning_action(case: LoopCase) -> tuple[int, int]:
    """Return the index of the first change of action (else the middle), and the action count."""
    actions = read_document(case.actions) if case.actions.is_file() else [None] * len(case.frames)
    if not isinstance(actions, list) or not actions:
        raise MemreelError(f"{case.actions} must hold a JSON list with one action per frame.")
    changes = (i for i, (a, b) in enumerate(itertools.pairwise(actions), start=1) if a != b)
    return next(changes, len(actions) // 2), len(actions)


def revisit_consistency(case: LoopCase, dino: Any) -> Values:
    passed, numbers = _gate(case), np.linspace(0, len(case.frames) - 1, 12).round().astype(int)
    first, *between, last = (case.frames[numbers[sample]] for sample in (0, 3, 6, 8, 11))
    sameness = 1 - clamp(squared_error(first, last) / 255**2 / 0.08)
    closure = (
        0.55 * similarity(dino, first, last) + 0.25 * clamp(ssim(first, last)) + 0.2 * sameness
    )
    departure = fmean(1 - similarity(dino, first, frame) for frame in between)
    score = closure * (0.65 + 0.35 * clamp((departure - 0.03) / 0.15))
    return {"memory_revisit_consistency": clamp(score) * passed, "gate": passed}
