"""The measures of pixels that need no model, as both suites define them."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from analysis.revisit.frames import Pixels

_IDENTICAL_DECIBELS = 99.0


def clamp(value: float) -> float:
    return min(1.0, max(0.0, float(value)))


def grey(frame: Pixels) -> NDArray[Any]:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def resized(frame: Pixels, width: int, height: int, how: int = cv2.INTER_AREA) -> Pixels:
    return np.asarray(cv2.resize(frame, (width, height), interpolation=how), np.uint8)


def shrunk(frame: Pixels, longest: int, how: int = cv2.INTER_AREA) -> Pixels:
    height, width = frame.shape[:2]
    scale = longest / max(height, width)
    sides = (max(1, round(width * scale)), max(1, round(height * scale)))
    return frame if scale >= 1 else resized(frame, *sides, how)


def squared_error(first: Pixels, second: Pixels) -> float:
    return float(np.mean(np.square(first.astype(np.float64) - second)))


def psnr(first: Pixels, second: Pixels) -> float:
    error = squared_error(first, second)
    return _IDENTICAL_DECIBELS if error < 1e-10 else 10 * math.log10(255**2 / error)


def ssim(first: NDArray[Any], second: NDArray[Any], epsilon: float = 0.0) -> float:
    """The mean over the whole map, and over the channels if there are several."""

    def local(values: NDArray[Any]) -> NDArray[Any]:
        return cv2.GaussianBlur(values, (11, 11), 1.5)

    a, b = first.astype(np.float32), second.astype(np.float32)
    mean_a, mean_b = local(a), local(b)
    variances = (local(a * a) - mean_a**2) + (local(b * b) - mean_b**2)
    covariance = local(a * b) - mean_a * mean_b
    above = (2 * mean_a * mean_b + 6.5025) * (2 * covariance + 58.5225)
    below = (mean_a**2 + mean_b**2 + 6.5025) * (variances + 58.5225)
    return float(np.mean(above / (below + epsilon)))


def sharpness(frame: Pixels) -> float:
    return 1 - math.exp(-float(cv2.Laplacian(grey(frame), cv2.CV_64F).var()) / 500)


def warped(frame: Pixels, flow: NDArray[Any]) -> NDArray[Any]:
    """The frame sampled at x + flow(x), in 0..1."""
    from scipy.ndimage import map_coordinates

    # OpenCV's remap rounds positions to 1/32 of a pixel.
    at = np.indices(frame.shape[:2]) + flow.transpose(2, 0, 1)[::-1]
    channels = frame.transpose(2, 0, 1) / 255
    return np.dstack(
        [map_coordinates(channel, at, order=1, mode="nearest") for channel in channels]
    )
