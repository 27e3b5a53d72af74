"""The camera of one shot."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from testbed.video.decode import Clip

Floats = NDArray[np.float64]
#: A clip's duration is rounded to 0.01 seconds.
_ROUNDING = 0.006


@dataclass(frozen=True, eq=False)
class Camera:
    """The poses and lens of a shot, in OpenCV's axes: x points right, y down and z ahead."""

    #: A 4x4 camera-to-world matrix for each frame. The first is that of the first frame.
    poses: Floats
    #: 3x3, for a picture of this `size`.
    intrinsics: Floats
    size: tuple[int, int]
    #: Poses per second.
    fps: float

    def pose_at(self, seconds: float, clip: Clip) -> Floats:
        """Return the pose that was requested at a timestamp of the shot's clip.

        However many frames the clip has, they span the poses evenly.
        """
        last = clip.frame_count - 1
        frame = min(last, math.floor((seconds + _ROUNDING) * clip.frame_count / clip.duration))
        return np.array(self.poses[round(frame * (len(self.poses) - 1) / max(1, last))])

    def resized(self, size: tuple[int, int]) -> "Camera":
        """Return a copy for the same view at another resolution."""
        scale = np.diag([size[0] / self.size[0], size[1] / self.size[1], 1])
        return Camera(self.poses.copy(), scale @ self.intrinsics, size, self.fps)

    def pixels_of(self, points: NDArray[Any], pose: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Project world points to pixels, and return those with a mask of the ones in view."""
        local = (points - pose[:3, 3]) @ pose[:3, :3] @ self.intrinsics.T
        pixels = local[..., :2] / np.maximum(local[..., 2:], 1e-9)
        x, y, (width, height) = pixels[..., 0], pixels[..., 1], self.size
        return pixels, (local[..., 2] > 0) & (x >= 0) & (x <= width) & (y >= 0) & (y <= height)

    def document(self) -> dict[str, Any]:
        matrices = {"poses": self.poses.tolist(), "intrinsics": self.intrinsics.tolist()}
        return matrices | {"size": list(self.size), "fps": self.fps}
