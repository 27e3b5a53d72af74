"""Geometric closure: whether features seen twice lie where the two poses say they should."""

import math
from statistics import fmean
from typing import Any

import cv2
import numpy as np

from analysis.revisit.compute import Values
from analysis.revisit.frames import Pixels
from analysis.revisit.loop.case import LoopCase
from analysis.revisit.pixels import grey
from stories.camera.poses import Floats

_MIN_MATCHES, _MAX_MATCHES = 12, 400
_LOWE_RATIO = 0.75


def geometric_closure(case: LoopCase) -> Values:
    """Score the pairs. The published score skips unmatched pairs; the corrected gives them 0."""
    poses, intrinsics = case.track.poses, case.track.intrinsics
    scores, forgotten = [], 0
    for pair in case.scored_pairs():
        before, after = map(_detect_features, case.views(pair))
        motion = np.linalg.inv(poses[pair.second]) @ poses[pair.first]
        cameras = intrinsics[pair.first], intrinsics[pair.second]
        score = pair_score(*_match_features(before, after), motion, *cameras)
        if score is not None:
            scores.append(score)
        # A blank first view could not be matched however well it was remembered.
        elif len(before[0]) >= 2 * _MIN_MATCHES:
            forgotten += 1
    counted = scores + [0.0] * forgotten
    return {
        "memory_geometric_closure": fmean(scores) if scores else None,
        "memory_geometric_closure_all": fmean(counted) if counted else None,
        "scored_pairs": len(scores),
        "forgotten_pairs": forgotten,
    }


def _detect_features(frame: Pixels) -> tuple[Floats, Any]:
    keypoints, descriptors = cv2.SIFT.create().detectAndCompute(grey(frame), None)
    return np.array([keypoint.pt for keypoint in keypoints]).reshape(-1, 2), descriptors


def _match_features(before: tuple[Floats, Any], after: tuple[Floats, Any]) -> tuple[Floats, Floats]:
    enough = min(len(before[0]), len(after[0])) >= 2
    nearest = cv2.BFMatcher(cv2.NORM_L2).knnMatch(before[1], after[1], k=2) if enough else []
    unambiguous = (
        best for best, second in nearest if best.distance < _LOWE_RATIO * second.distance
    )
    matches = sorted(unambiguous, key=lambda match: match.distance)[:_MAX_MATCHES]
    return before[0][[m.queryIdx for m in matches]], after[0][[m.trainIdx for m in matches]]


def pair_score(a: Floats, b: Floats, motion: Floats, k_a: Floats, k_b: Floats) -> float | None:
    """Score matched pixels against the motion from camera a to camera b."""
    if len(a) < _MIN_MATCHES:
        return None
    a, b = (np.column_stack([points, np.ones(len(points))]) for points in (a, b))
    with np.errstate(divide="ignore", invalid="ignore"):
        if np.linalg.norm(motion[:3, 3]) <= 1e-6:
            return _score_by_homography(a, b, k_b @ motion[:3, :3] @ np.linalg.inv(k_a))
        return _score_by_triangulation(a, b, motion, k_a, k_b)


def _reprojection_errors(projected: Floats, seen: Floats) -> Floats:
    distances: Floats = np.linalg.norm(projected[:, :2] / projected[:, 2:] - seen[:, :2], axis=1)
    return distances


def _score_by_homography(a: Floats, b: Floats, homography: Floats) -> float | None:
    forward, backward = a @ homography.T, b @ np.linalg.inv(homography).T
    ahead = (forward[:, 2] > 0) & (backward[:, 2] > 0)
    if ahead.sum() < _MIN_MATCHES:
        return None
    return math.exp(
        -np.median(
            (_reprojection_errors(forward, b) + _reprojection_errors(backward, a))[ahead] / 2
        )
        / 8
    )


def _score_by_triangulation(
    a: Floats, b: Floats, motion: Floats, k_a: Floats, k_b: Floats
) -> float | None:
    direction = motion[:3, 3] / np.linalg.norm(motion[:3, 3])
    essential = np.cross(np.eye(3), direction) @ motion[:3, :3]
    fundamental = np.linalg.inv(k_b).T @ essential @ np.linalg.inv(k_a)
    in_b, in_a = a @ fundamental.T, b @ fundamental
    residuals = np.abs((in_b * b).sum(axis=1))
    epipolar_distances = [
        residuals / np.maximum(np.hypot(*lines.T[:2]), 1e-12) for lines in (in_a, in_b)
    ]

    cameras = k_a @ np.eye(3, 4), k_b @ motion[:3]
    points = np.asarray(cv2.triangulatePoints(*cameras, a.T[:2].copy(), b.T[:2].copy()), float).T
    points = points / points[:, 3:]
    finite = np.isfinite(points).all(axis=1)
    if finite.sum() < _MIN_MATCHES:
        return None
    projected = [points[finite] @ camera.T for camera in cameras]
    errors = [
        np.nanmedian(_reprojection_errors(p, seen[finite]))
        for p, seen in zip(projected, (a, b), strict=True)
    ]
    in_front = int(((projected[0][:, 2] > 0) & (projected[1][:, 2] > 0)).sum()) / len(a)
    epipolar = np.median(np.mean(epipolar_distances, axis=0))
    return in_front * (math.exp(-epipolar / 4) + math.exp(-fmean(errors) / 8)) / 2
