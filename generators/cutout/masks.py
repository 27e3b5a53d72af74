"""Operations on masks, several times quicker than SciPy's and with the same results."""

import cv2
import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


def fill_holes(mask: Mask) -> Mask:
    padded = cv2.copyMakeBorder(mask.astype(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
    cv2.floodFill(padded, None, (0, 0), 2)
    return np.asarray(padded[1:-1, 1:-1] != 2)


def outline_mask(mask: Mask, width: float) -> tuple[Mask, NDArray[np.float64]]:
    """Return the mask of an outline of this width, and its coverage of each of those pixels."""
    distance = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    rim = ~mask & (distance < width + 1)
    # The squared distance is an integer, so rounding it removes OpenCV's float32 error.
    exact = np.sqrt(np.square(distance[rim], dtype=np.float64).round())
    return rim, np.clip(width + 1 - exact, 0, 1)


def bbox_slices(mask: Mask) -> tuple[slice, slice]:
    """Return the mask's bounding box, as row and column slices."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return slice(top, top + height), slice(left, left + width)
