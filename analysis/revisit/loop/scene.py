"""Scene F1: how much of the geometry seen on the way out is there on the way back."""

import math

import numpy as np
import scipy

from analysis.revisit.compute import NotApplicableError, Values
from analysis.revisit.loop.case import LoopCase
from stories.camera.poses import Floats, angle

_ICP_ITERATIONS = 20
_INLIER_FRACTION = 0.8
_MAX_ROTATION_DEGREES, _MAX_SHIFT = 10, 0.1
_TOLERANCE = 0.02


def scene_f1(case: LoopCase) -> Values:
    """Compare the surfaces seen on the way out and back. Without a return, the score is 0."""
    count, pairing = len(case.track.poses), case.pairing
    longest_first = sorted(pairing.genuine, key=lambda pair: (-pair.gap, pair.first, pair.second))
    splits = [
        (pair.first, pair.peak, pair.second)
        for pair in longest_first
        if pair.peak and pair.peak - pair.first >= 2 and pair.second > pair.peak
    ]
    if not splits and (pairing.passed or count < 4):
        raise NotApplicableError("Too few poses lie on each side of the turning point.")
    first, peak, last = splits[0] if splits else (0, count // 2, count - 1)
    scores = compare(case.track.cloud(first, peak - 1), case.track.cloud(peak, last))
    score = scores.pop("f1")
    return {"memory_scene_f1": score * pairing.passed, "memory_scene_f1_ungated": score, **scores}


def compare(observed: Floats, revisited: Floats) -> dict[str, float]:
    if min(len(observed), len(revisited)) < 3:
        raise NotApplicableError("The depth maps hold too few valid points.")
    tree = _build_kdtree(observed)
    revisited = _align_icp(revisited, observed, tree)
    tolerance = max(_TOLERANCE * _diagonal(np.concatenate([observed, revisited])), 1e-6)
    retention = float(np.mean(_build_kdtree(revisited).query(observed)[0] < tolerance))
    precision = float(np.mean(tree.query(revisited)[0] < tolerance))
    f1 = 2 * retention * precision / (retention + precision or 1)
    return {"f1": f1, "retention": retention, "hallucination": 1 - precision}


def _build_kdtree(points: Floats) -> "scipy.spatial.KDTree":
    # The default tree is ten times slower on flat walls.
    return scipy.spatial.KDTree(points, balanced_tree=False, compact_nodes=False)


def _diagonal(points: Floats) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def _align_icp(points: Floats, target: Floats, tree: "scipy.spatial.KDTree") -> Floats:
    """Align points by trimmed ICP. A large correction would hide forgetting, and is dropped."""
    rotation, shift, previous_error = np.eye(3), np.zeros(3), math.inf
    inlier_count = max(3, math.ceil(_INLIER_FRACTION * len(points)))
    for _ in range(_ICP_ITERATIONS):
        moved = points @ rotation.T + shift
        distances, nearest = tree.query(moved)
        inliers = np.argsort(distances, kind="stable")[:inlier_count]
        delta_rotation, delta_shift = _rigid_fit(moved[inliers], target[nearest[inliers]])
        rotation, shift = delta_rotation @ rotation, delta_rotation @ shift + delta_shift
        if abs(previous_error - distances[inliers].mean()) <= 1e-5:
            break
        previous_error = distances[inliers].mean()
    too_far = np.linalg.norm(shift) > _MAX_SHIFT * _diagonal(target)
    if too_far or angle(np.eye(3), rotation) > _MAX_ROTATION_DEGREES:
        return points
    return points @ rotation.T + shift


def _rigid_fit(source: Floats, target: Floats) -> tuple[Floats, Floats]:
    source_centre, target_centre = source.mean(axis=0), target.mean(axis=0)
    u, _, vt = np.linalg.svd((target - target_centre).T @ (source - source_centre))
    rotation = u @ np.diag([1, 1, np.sign(np.linalg.det(u @ vt))]) @ vt
    return rotation, target_centre - rotation @ source_centre
