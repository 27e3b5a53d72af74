"""Model-free pixel metrics, as both suites define them."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from analysis.revisit.frames import Pixels

_IDENTICAL_PSNR = 99.0
_C1, _C2 = 6.5025, 58.5225


def clamp(value: float) -> float:
    return min(1.0, max(0.0, float(value)))


def grey(frame: Pixels) -> NDArray[Any]:
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def resize_frame(
    frame: Pixels, width: int, height: int, interpolation: int = cv2.INTER_AREA
) -> Pixels:
    return np.asarray(cv2.resize(frame, (width, height), interpolation=interpolation), np.uint8)


def downscale(frame: Pixels, max_side: int, interpolation: int = cv2.INTER_AREA) -> Pixels:
    height, width = frame.shape[:2]
    scale = max_side / max(height, width)
    sides = (max(1, round(width * scale)), max(1, round(height * scale)))
    return frame if scale >= 1 else resize_frame(frame, *sides, interpolation)


def squared_error(first: Pixels, second: Pixels) -> float:
    return float(cv2.norm(first, second, cv2.NORM_L2SQR)) / first.size


def psnr(first: Pixels, second: Pixels) -> float:
    error = squared_error(first, second)
    return _IDENTICAL_PSNR if error < 1e-10 else 10 * math.log10(255**2 / error)


class Moments:
    """An image's local means and variances, computed once for several SSIM comparisons."""

    def __init__(self, picture: NDArray[Any]) -> None:
        self.values = picture.astype(np.float32)
        self.mean = _local_mean(self.values)
        self.mean_squared = self.mean**2
        self.variance = _local_mean(self.values**2) - self.mean_squared

    def ssim(self, other: "Moments", epsilon: float = 0.0) -> float:
        """Average SSIM over the whole map, and over the channels if there are several."""
        means = self.mean * other.mean
        covariance = _local_mean(self.values * other.values) - means
        numerator = (2 * means + _C1) * (2 * covariance + _C2)
        denominator = (self.mean_squared + other.mean_squared + _C1) * (
            self.variance + other.variance + _C2
        )
        return float(np.mean(numerator / (denominator + epsilon)))


def _local_mean(values: NDArray[Any]) -> NDArray[Any]:
    return cv2.GaussianBlur(values, (11, 11), 1.5)


def ssim(first: NDArray[Any], second: NDArray[Any], epsilon: float = 0.0) -> float:
    return Moments(first).ssim(Moments(second), epsilon)


def sharpness(frame: Pixels) -> float:
    return 1 - math.exp(-float(cv2.Laplacian(grey(frame), cv2.CV_64F).var()) / 500)


def warp(frame: Pixels, flow: NDArray[Any]) -> NDArray[Any]:
    """Return the frame sampled at x + flow(x), in 0..1."""
    from scipy.ndimage import map_coordinates

    # OpenCV's remap rounds positions to 1/32 of a pixel.
    coordinates = np.indices(frame.shape[:2]) + flow.transpose(2, 0, 1)[::-1]
    channels = frame.transpose(2, 0, 1) / 255
    return np.dstack(
        [map_coordinates(channel, coordinates, order=1, mode="nearest") for channel in channels]
    )
