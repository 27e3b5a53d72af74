"""Describe camera motion in text, for models that take no poses."""

import itertools
from dataclasses import dataclass

import numpy as np

from stories.camera.poses import Floats

OPENING = "The camera "
#: Translation along and rotation about OpenCV's axes, as (positive, negative) pairs.
_MOVES = (("moves right", "moves left"), ("sinks", "rises"), ("moves forward", "moves back"))
_TURNS = (("tilts up", "tilts down"), ("turns right", "turns left"), ("rolls right", "rolls left"))
#: Handheld sway stays below these, in degrees and metres. Smaller motion counts only if steady.
_SWAY_DEGREES, _SWAY_DISTANCE = 5.0, 0.05
_MIN_DEGREES, _MIN_DISTANCE = 1.0, 0.005
#: Units are unknown, so sway is also measured against how far the shot goes.
_SWAY_FRACTION = 0.1
#: A pause or a slight motion is described if it lasts this fraction of the shot.
_MIN_LEG_FRACTION = 0.2
_MIN_POSES_FOR_JITTER = 10
_MAX_PHRASES = 6


@dataclass(frozen=True)
class _Motion:
    """Cumulative translation or rotation at each pose, in the camera's own axes."""

    totals: Floats
    names: tuple[tuple[str, str], ...]
    sway: float
    minimum: float

    def deviation(self, first: int, last: int) -> Floats:
        """Return how far each pose is from uniform motion, as a multiple of the sway."""
        line = np.linspace(self.totals[first], self.totals[last], last - first + 1)
        return _norms(self.totals[first : last + 1] - line) / self.sway

    def exceeds_sway(self, first: int, last: int) -> bool:
        return bool(_norms(self.totals[last] - self.totals[first]) >= self.sway)

    def is_steady(self, first: int, last: int) -> bool:
        """Return whether the net motion reaches `minimum` and half of the path's length."""
        net = _norms(self.totals[last] - self.totals[first])
        travelled = _norms(np.diff(self.totals[first : last + 1], axis=0)).sum()
        return bool(net >= max(self.minimum, travelled / 2))

    def net(self, first: int, last: int) -> dict[str, float]:
        """Return the amount in each main direction, by its name."""
        amounts = self.totals[last] - self.totals[first]
        return {
            names[int(amount < 0)]: abs(amount)
            for names, amount in zip(self.names, amounts.tolist(), strict=True)
            if abs(amount) > np.abs(amounts).max() / 2
        }


def in_words(poses: Floats) -> str:
    """Describe the net motion of each leg of a shot's path."""
    motions, legs = _accumulate_motion(poses), []
    for first, last in itertools.pairwise(_find_corners(motions)):
        described = [motion for motion in motions if motion.exceeds_sway(first, last)]
        if described or last - first >= _MIN_LEG_FRACTION * (len(poses) - 1):
            described = described or [motion for motion in motions if motion.is_steady(first, last)]
            legs.append({k: v for motion in described for k, v in motion.net(first, last).items()})
    phrases = [_describe_legs([*group]) for _, group in itertools.groupby(legs or [{}], list)]
    suffix = ", and so on" if len(phrases) > _MAX_PHRASES else ""
    return f"{OPENING}{', then '.join(phrases[:_MAX_PHRASES])}{suffix}."


def _accumulate_motion(poses: Floats) -> tuple[_Motion, _Motion]:
    from scipy.spatial.transform import Rotation

    steps = np.linalg.inv(poses[:-1]) @ poses[1:]
    moves, turns = steps[:, :3, 3], Rotation.from_matrix(steps[:, :3, :3]).as_rotvec(degrees=True)
    moved, turned = (np.cumsum([np.zeros(3), *each], axis=0) for each in (moves, turns))
    sway = max(_SWAY_DISTANCE, _SWAY_FRACTION * _norms(moved).max(), _estimate_jitter(moves))
    return (
        _Motion(moved, _MOVES, sway, _MIN_DISTANCE),
        _Motion(turned, _TURNS, max(_SWAY_DEGREES, _estimate_jitter(turns)), _MIN_DEGREES),
    )


def _estimate_jitter(steps: Floats) -> float:
    """Estimate a bound on per-frame noise from the median change between steps."""
    if len(steps) < _MIN_POSES_FOR_JITTER:
        return 0.0
    return 3 * float(np.median(_norms(np.diff(steps, axis=0))))


def _find_corners(motions: tuple[_Motion, ...]) -> list[int]:
    """Return the poses between which motion is uniform, by Ramer-Douglas-Peucker."""
    corners, stack = [0], [len(motions[0].totals) - 1]
    while stack:
        deviation = np.hypot(*(motion.deviation(corners[-1], stack[-1]) for motion in motions))
        if deviation.max() > 1:
            stack.append(corners[-1] + int(deviation.round(6).argmax()))
        else:
            corners.append(stack.pop())
    return corners


def _describe_legs(legs: list[dict[str, float]]) -> str:
    """Describe consecutive legs in the same direction with one phrase."""
    words = (
        f"{name} by {sum(leg[name] for leg in legs):.0f} degrees"
        if any(name in pair for pair in _TURNS)
        else name
        for name in legs[0]
    )
    return " and ".join(words) or "stays still"


def _norms(vectors: Floats) -> Floats:
    lengths: Floats = np.linalg.norm(vectors, axis=-1)
    return lengths
