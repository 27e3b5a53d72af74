"""WorldAtlas's six closed paths."""

import numpy as np

from stories.camera.poses import Floats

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


def split_evenly(total: int, parts: int) -> list[int]:
    """Split `total` into near-equal parts. The first parts take the remainder."""
    return [total // parts + (part < total % parts) for part in range(parts)]


def closed_path(name: str, frames: int, laps: int = 1) -> Floats:
    """Return a pose for each frame. Every step needs at least one interval between frames."""
    steps, poses = PATHS[name] * laps, [np.eye(4)]
    for (ahead, degrees), count in zip(steps, split_evenly(frames - 1, len(steps)), strict=True):
        start = poses[-1]
        poses += [
            start @ _step_transform(ahead * t, degrees * t) for t in np.arange(1, count + 1) / count
        ]
    return np.array(poses)


def _step_transform(ahead: float, degrees: float) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, 0, sin, 0], [0, 1, 0, 0], [-sin, 0, cos, ahead], [0, 0, 0, 1]])
