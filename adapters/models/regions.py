"""Bounding box helpers, and region proposals from image contrast alone."""

from collections.abc import Iterable, Sequence

import numpy as np
import scipy
from PIL import Image

from testbed.contracts import Box

_WORKING_WIDTH = 512
_EDGE_SHARE_OF_STRONGEST = 0.6
_MIN_EDGE_CONTRAST = 40
_MIN_AREA, _MAX_AREA = 0.003, 0.5
_FLAT_SHARE = 0.4
_NMS_IOU = 0.6
TILES: list[Box] = [(x, y, x + 0.5, y + 0.7) for y in (0, 0.3) for x in (0, 0.25, 0.5)]


def regions(image: Image.Image, most: int = 8) -> list[Box]:
    """Return boxes around what strong edges enclose, largest first.

    Where nothing stands out, as in much natural footage, overlapping tiles take their place.
    """
    height = max(8, round(image.height * _WORKING_WIDTH / image.width))
    grey = np.asarray(image.convert("L").resize((_WORKING_WIDTH, height)), np.float32)
    contrast = scipy.ndimage.morphological_gradient(grey, size=3)
    threshold = max(
        _MIN_EDGE_CONTRAST, _EDGE_SHARE_OF_STRONGEST * float(np.percentile(contrast, 99.8))
    )
    blobs, _ = scipy.ndimage.label(
        scipy.ndimage.binary_fill_holes(contrast > threshold), np.ones((3, 3))
    )
    boxes = [
        (x.start / _WORKING_WIDTH, y.start / height, x.stop / _WORKING_WIDTH, y.stop / height)
        for y, x in scipy.ndimage.find_objects(blobs)
    ]
    selected: list[Box] = []
    for box in sorted(boxes, key=area, reverse=True):
        if _MIN_AREA < area(box) < _MAX_AREA and not any(
            _is_inside(box, other) for other in selected
        ):
            selected.append(box)
    return selected[:most] or TILES[:most]


def is_flat_artwork(image: Image.Image) -> bool:
    """Return whether a few flat colours cover much of the image, with no gradients."""
    pixels = np.asarray(image.convert("RGB").resize((128, 72), Image.Resampling.NEAREST)) // 4
    _, counts = np.unique(pixels.reshape(-1, 3), axis=0, return_counts=True)
    return bool(np.sort(counts)[-8:].sum() > _FLAT_SHARE * counts.sum())


def ranked_boxes(
    centred: Sequence[Sequence[float]], scores: Sequence[float], threshold: float
) -> list[Box]:
    """Return a detector's (x, y, width, height) boxes that reach the threshold, best first."""
    boxes = [pad_box((x - w / 2, y - h / 2, x + w / 2, y + h / 2), 0) for x, y, w, h in centred]
    ranked = sorted(zip(scores, boxes, strict=True), key=lambda pair: -pair[0])
    return [box for score, box in ranked if score >= threshold and area(box) > 0]


def suppress_overlaps(boxes: Iterable[Box]) -> list[Box]:
    """Drop each box that largely overlaps an earlier one (non-maximum suppression)."""
    selected: list[Box] = []
    for box in boxes:
        if all(overlap(box, other) < _NMS_IOU for other in selected):
            selected.append(box)
    return selected


def overlap(box: Box, other: Box) -> float:
    """Return intersection over union."""
    width = min(box[2], other[2]) - max(box[0], other[0])
    height = min(box[3], other[3]) - max(box[1], other[1])
    intersection = max(width, 0) * max(height, 0)
    return intersection / (area(box) + area(other) - intersection)


def enclosing(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _is_inside(box: Box, other: Box) -> bool:
    return other[0] <= box[0] and other[1] <= box[1] and box[2] <= other[2] and box[3] <= other[3]


def pad_box(box: Box, share: float) -> Box:
    pad_x, pad_y = share * (box[2] - box[0]), share * (box[3] - box[1])
    return (
        max(0, box[0] - pad_x),
        max(0, box[1] - pad_y),
        min(1, box[2] + pad_x),
        min(1, box[3] + pad_y),
    )


def rounded(box: Box) -> Box:
    left, top, right, bottom = (round(side, 4) for side in box)
    return left, top, right, bottom


def pad_to_square(image: Image.Image) -> Image.Image:
    """Centre the picture on a white square, since encoders stretch or trim other shapes."""
    side = max(image.size)
    square = Image.new("RGB", (side, side), "white")
    square.paste(image, ((side - image.width) // 2, (side - image.height) // 2))
    return square
