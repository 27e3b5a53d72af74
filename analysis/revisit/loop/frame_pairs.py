"""Which frames revisit which, and whether the camera left and came back at all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stories.camera.poses import Floats, angle

NEAR, FAR = 0.15, 0.45
_MIN_GAP_SECONDS = 1.0
_MAX_PAIRS = 24
_MIN_SCALE = 1e-6
#: In the poses' units, which ViPE makes metres.
_DEFAULT_DEPTH = 1.0


@dataclass(frozen=True)
class FramePair:
    """Two poses, by their indices in the track."""

    first: int
    second: int
    gap: float
    distance: float
    #: The pose farthest from the first in between, if the camera really went away.
    peak: int | None


@dataclass(frozen=True)
class FramePairs:
    passed: bool
    genuine: Sequence[FramePair]
    #: The pairs to score: genuine ones if there are any, subsampled evenly by time gap.
    scored: Sequence[FramePair]


def _max_displacement(poses: Floats) -> float:
    return float(np.linalg.norm(poses[:, :3, 3] - poses[0, :3, 3], axis=1).max())


def _pose_distances(pose: Floats, others: Floats, scale: float) -> Floats:
    moved = (
        np.linalg.norm(others[:, :3, 3] - pose[:3, 3], axis=1) / scale if scale > _MIN_SCALE else 0
    )
    return moved + angle(pose, others) / 180


def find_revisit_pairs(poses: Floats, seconds: Floats) -> FramePairs:
    scale, nearest = _max_displacement(poses), []
    for second in range(len(poses)):
        if n_earlier := int((seconds[second] - seconds >= _MIN_GAP_SECONDS - 1e-9).sum()):
            distances = _pose_distances(poses[second], poses[:n_earlier], scale)
            first = int(distances.argmin())
            between = _pose_distances(poses[first], poses[first + 1 : second], scale)
            went_away = distances[first] <= NEAR and between.max(initial=0) >= FAR
            peak = first + 1 + int(between.argmax()) if went_away else None
            gap = round(float(seconds[second] - seconds[first]), 9)
            nearest.append(FramePair(first, second, gap, float(distances[first]), peak))
    genuine = [pair for pair in nearest if pair.peak is not None]
    left = _pose_distances(poses[0], poses, scale).max() >= FAR
    return FramePairs(bool(left and genuine), genuine, _subsample(genuine or nearest))


def _subsample(pairs: Sequence[FramePair]) -> list[FramePair]:
    pairs = sorted(pairs, key=lambda pair: pair.gap)
    if len(pairs) <= _MAX_PAIRS:
        return pairs
    shortest, span = pairs[0].gap, pairs[-1].gap - pairs[0].gap
    best: dict[int, FramePair] = {}
    for pair in pairs:
        bucket = min(_MAX_PAIRS - 1, int(_MAX_PAIRS * (pair.gap - shortest) / (span or 1)))
        if bucket not in best or pair.distance < best[bucket].distance:
            best[bucket] = pair
    best |= {0: pairs[0], _MAX_PAIRS - 1: pairs[-1]}
    return [best[bucket] for bucket in sorted(best)]


def returns_strictly(poses: Floats, seconds: Floats, depth: float | None) -> bool:
    """Apply the return gate from every earlier pose, with translation scaled by scene depth.

    The published gate divides by the track's own extent, which magnifies jitter to full scale.
    """
    scale = max(_max_displacement(poses), depth or _DEFAULT_DEPTH)
    for first in range(len(poses)):
        distances = _pose_distances(poses[first], poses[first:], scale)
        later = seconds[first:] - seconds[first] >= _MIN_GAP_SECONDS
        if (later & (distances <= NEAR) & (np.maximum.accumulate(distances) >= FAR)).any():
            return True
    return False


def passes_older_gate(poses: Floats) -> bool:
    moved = np.linalg.norm(poses[:, :3, 3] - poses[0, :3, 3], axis=1)
    turned, ending = angle(poses[0], poses), math.ceil(0.15 * len(poses))
    left = moved.max() >= 0.10 or turned.max() >= 45
    away, degrees = moved[-ending:] / max(moved.max(), 1e-8), turned[-ending:]
    closest = int((away / 0.12 + degrees / 8).argmin())
    return bool(left and away[closest] <= 0.12 and degrees[closest] <= 8)
