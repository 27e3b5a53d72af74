"""WorldAtlas's six closed paths, and a camera's moves put into words."""

import itertools

import numpy as np

from stories.camera.poses import Floats, angle

#: A step is a distance ahead, and a turn to the right in degrees.
_IN, _OUT, _RIGHT, _LEFT = (1.0, 0.0), (-1.0, 0.0), (0.0, 30.0), (0.0, -30.0)
PATHS = {
    "yaw_loop_360": [_RIGHT] * 12,
    "yaw_loop_180": [_RIGHT] * 6 + [_LEFT] * 6,
    "dolly_loop": [_IN] * 4 + [_OUT] * 4,
    "palindrome_loop": [_IN] * 3 + [_RIGHT] * 2 + [_IN] * 3 + [_OUT] * 3 + [_LEFT] * 2 + [_OUT] * 3,
    "square_loop": ([_IN] * 3 + [_RIGHT] * 3) * 4,
    "double_yaw_loop": ([_RIGHT] * 6 + [_LEFT] * 6) * 2,
}
#: Along, and then around, OpenCV's axes: the positive way and the negative.
_MOVES = (("moves right", "moves left"), ("sinks", "rises"), ("moves forward", "moves back"))
_TURNS = (("tilts up", "tilts down"), ("turns right", "turns left"), ("rolls right", "rolls left"))
_LEAST_DEGREES_A_FRAME = 0.1
_LEAST_SHARE_OF_A_SHOT = 0.1


def shares(total: int, parts: int) -> list[int]:
    """Split evenly. The first parts take the remainder."""
    return [total // parts + (part < total % parts) for part in range(parts)]


def closed_path(name: str, frames: int, laps: int = 1) -> Floats:
    """Return a pose for each frame. Every step needs at least one interval between frames."""
    steps, poses = PATHS[name] * laps, [np.eye(4)]
    for (ahead, degrees), count in zip(steps, shares(frames - 1, len(steps)), strict=True):
        start = poses[-1]
        poses += [start @ _step(ahead * t, degrees * t) for t in np.arange(1, count + 1) / count]
    return np.array(poses)


def _step(ahead: float, degrees: float) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, 0, sin, 0], [0, 1, 0, 0], [-sin, 0, cos, ahead], [0, 0, 0, 1]])


def in_words(poses: Floats) -> str:
    """Describe what the camera does, for models that take no poses."""
    moves = [(_main_move(step), step) for step in np.linalg.inv(poses[:-1]) @ poses[1:]]
    stretches = [list(group) for _, group in itertools.groupby(moves, lambda move: move[0])]
    lasting = [m for s in stretches if len(s) >= _LEAST_SHARE_OF_A_SHOT * len(moves) for m in s]
    phrases = []
    for name, group in itertools.groupby(lasting or moves, lambda move: move[0]):
        degrees = sum(float(angle(np.eye(4), step)) for _, step in group)
        is_a_turn = any(name in pair for pair in _TURNS)
        phrases.append(f"{name} by {degrees:.0f} degrees" if is_a_turn else name)
    return f"The camera {', then '.join(phrases[:6])}."


def _main_move(step: Floats) -> str:
    if angle(np.eye(4), step) >= _LEAST_DEGREES_A_FRAME:
        skew = step[:3, :3] - step[:3, :3].T
        names, amounts = _TURNS, np.array([skew[2, 1], skew[0, 2], skew[1, 0]])
    else:
        names, amounts = _MOVES, step[:3, 3]
    axis = int(np.abs(amounts).argmax())
    return names[axis][int(amounts[axis] < 0)] if abs(amounts[axis]) > 1e-6 else "stays still"
