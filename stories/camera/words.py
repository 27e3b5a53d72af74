"""A camera's motion put into words, for models that take no poses."""

import itertools
from dataclasses import dataclass

import numpy as np

from stories.camera.poses import Floats

OPENING = "The camera "
#: Along, and then around, OpenCV's axes: the positive way and the negative.
_MOVES = (("moves right", "moves left"), ("sinks", "rises"), ("moves forward", "moves back"))
_TURNS = (("tilts up", "tilts down"), ("turns right", "turns left"), ("rolls right", "rolls left"))
#: A hand's sway stays below these, in degrees and in metres. Less counts only if it is steady.
_SWAY_DEGREES, _SWAY_DISTANCE = 5.0, 0.05
_LEAST_DEGREES, _LEAST_DISTANCE = 1.0, 0.005
#: Units are unknown, so sway is also measured against how far the shot goes.
_SWAY_SHARE = 0.1
#: A pause or a slight motion is named if it takes this much of the shot.
_LASTING_SHARE = 0.2
_FEWEST_POSES_FOR_JITTER = 10
_MOST_PHRASES = 6


@dataclass(frozen=True)
class _Motion:
    """Translation or rotation: its running total at each pose, in the camera's own axes."""

    totals: Floats
    names: tuple[tuple[str, str], ...]
    sway: float
    least: float

    def deviation(self, first: int, last: int) -> Floats:
        """Return how far each pose is from uniform motion, as a multiple of the sway."""
        line = np.linspace(self.totals[first], self.totals[last], last - first + 1)
        return _lengths(self.totals[first : last + 1] - line) / self.sway

    def is_clear(self, first: int, last: int) -> bool:
        return bool(_lengths(self.totals[last] - self.totals[first]) >= self.sway)

    def is_steady(self, first: int, last: int) -> bool:
        """Return whether the net motion is most of the way that was travelled."""
        net = _lengths(self.totals[last] - self.totals[first])
        travelled = _lengths(np.diff(self.totals[first : last + 1], axis=0)).sum()
        return bool(net >= max(self.least, travelled / 2))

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
    motions, legs = _motions(poses), []
    for first, last in itertools.pairwise(_corners(motions)):
        named = [motion for motion in motions if motion.is_clear(first, last)]
        if named or last - first >= _LASTING_SHARE * (len(poses) - 1):
            named = named or [motion for motion in motions if motion.is_steady(first, last)]
            legs.append({k: v for motion in named for k, v in motion.net(first, last).items()})
    phrases = [_phrase([*alike]) for _, alike in itertools.groupby(legs or [{}], list)]
    rest = ", and so on" if len(phrases) > _MOST_PHRASES else ""
    return f"{OPENING}{', then '.join(phrases[:_MOST_PHRASES])}{rest}."


def _motions(poses: Floats) -> tuple[_Motion, _Motion]:
    from scipy.spatial.transform import Rotation

    steps = np.linalg.inv(poses[:-1]) @ poses[1:]
    moves, turns = steps[:, :3, 3], Rotation.from_matrix(steps[:, :3, :3]).as_rotvec(degrees=True)
    moved, turned = (np.cumsum([np.zeros(3), *each], axis=0) for each in (moves, turns))
    sway = max(_SWAY_DISTANCE, _SWAY_SHARE * _lengths(moved).max(), _jitter(moves))
    return (
        _Motion(moved, _MOVES, sway, _LEAST_DISTANCE),
        _Motion(turned, _TURNS, max(_SWAY_DEGREES, _jitter(turns)), _LEAST_DEGREES),
    )


def _jitter(steps: Floats) -> float:
    """Return a bound on noise that is new in each frame, from the usual change between steps."""
    if len(steps) < _FEWEST_POSES_FOR_JITTER:
        return 0.0
    return 3 * float(np.median(_lengths(np.diff(steps, axis=0))))


def _corners(motions: tuple[_Motion, ...]) -> list[int]:
    """Return the poses between which motion is uniform, by Ramer-Douglas-Peucker."""
    corners, ahead = [0], [len(motions[0].totals) - 1]
    while ahead:
        deviation = np.hypot(*(motion.deviation(corners[-1], ahead[-1]) for motion in motions))
        if deviation.max() > 1:
            ahead.append(corners[-1] + int(deviation.round(6).argmax()))
        else:
            corners.append(ahead.pop())
    return corners


def _phrase(legs: list[dict[str, float]]) -> str:
    """Word legs that go the same way as one."""
    words = (
        f"{name} by {sum(leg[name] for leg in legs):.0f} degrees"
        if any(name in pair for pair in _TURNS)
        else name
        for name in legs[0]
    )
    return " and ".join(words) or "stays still"


def _lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.linalg.norm(vectors, axis=-1)
    return lengths
