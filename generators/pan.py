"""The cheapest video model: a slow camera move over the keyframe."""

import random

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from testbed import MemreelError, Rendering


class Pan:
    """Starts on the whole keyframe, and drifts in towards a point near its centre."""

    overlaps = True
    keeps_keyframe = True

    def __init__(self, *, frames: int = 41, fps: float = 8, zoom: float = 1.07) -> None:
        if not isinstance(frames, int) or not 1 <= frames <= 2000:
            raise MemreelError(f"video.frames must be a whole number from 1 to 2000, not {frames}.")
        if not 0 < fps <= 1000 or not 1 <= zoom <= 4:
            raise MemreelError("video.fps must be above 0, and video.zoom between 1 and 4.")
        self._frames, self._fps, self._zoom = frames, fps, zoom

    def animate(self, keyframe: Image.Image, prompt: str, seed: int) -> Rendering:
        return self._render(keyframe, seed, np.linspace(1, self._zoom, self._frames))

    def extend(self, keyframe: Image.Image, prompt: str, seed: int) -> Rendering:
        """Zoom in and out again, so that nothing leaves the frame along a chain of shots."""
        there_and_back = 1 - np.abs(np.linspace(-1, 1, self._frames))
        return self._render(keyframe, seed, 1 + (self._zoom - 1) * there_and_back)

    def _render(self, keyframe: Image.Image, seed: int, zooms: NDArray[np.float64]) -> Rendering:
        rng = random.Random(seed)
        towards_x, towards_y = rng.uniform(0.2, 0.8), rng.uniform(0.4, 0.7)
        width, height = keyframe.size
        frames = np.empty((self._frames, height, width, 3), np.uint8)
        for index, zoom in enumerate(zooms.tolist()):
            margin_x, margin_y = width * (1 - 1 / zoom), height * (1 - 1 / zoom)
            left, top = margin_x * towards_x, margin_y * towards_y
            bbox = (left, top, left + width - margin_x, top + height - margin_y)
            frames[index] = np.asarray(
                keyframe.resize(keyframe.size, Image.Resampling.BILINEAR, bbox)
            )
        return Rendering(frames, self._fps)
