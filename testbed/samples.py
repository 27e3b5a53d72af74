"""Pixel samples of a fixed render, which identify a model across hardware."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

_GRID = (12, 8)
#: A root mean square error in 8-bit levels, which is a PSNR of 26.5 dB.
TOLERANCE = 12.0


def sample_of(pictures: Iterable[Image.Image]) -> str:
    # Single pixels, since averages would hide a difference in detail.
    small = (p.convert("RGB").resize(_GRID, Image.Resampling.NEAREST) for p in pictures)
    return " ".join(picture.tobytes().hex() for picture in small)


def distance(first: str, second: str) -> float:
    """Return the largest root mean square error among the pictures that both samples have."""

    def error(*pictures: str) -> float:
        one, other = (np.frombuffer(bytes.fromhex(picture), np.uint8) for picture in pictures)
        return float(np.sqrt(np.mean(np.square(one.astype(float) - other))))

    try:
        return max(map(error, first.split(), second.split()))
    except ValueError:
        return float("inf")
