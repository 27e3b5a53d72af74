"""Operations on masks, several times quicker than SciPy's and with the same results."""

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def without_holes(mask: Mask) -> Mask:
    framed = cv2.copyMakeBorder(mask.astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    cv2.floodFill(framed, None, (0, 0), 2)
    return np.asarray(framed[1:-1, 1:-1] != 2)


def rim_of(mask: Mask, width: float) -> tuple[Mask, NDArray[np.float64]]:
    """Return the pixels that a line around the mask touches, and how much of each it covers."""
    distance = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    rim = ~mask & (distance < width + 1)
    # Its square is a whole number, so rounding that undoes OpenCV's single precision.
    exact = np.sqrt(np.square(distance[rim], dtype=np.float64).round())
    return rim, np.clip(width + 1 - exact, 0, 1)


def window_of(mask: Mask) -> tuple[slice, slice]:
    """Return the smallest rows and columns that hold the mask."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return slice(top, top + height), slice(left, left + width)
