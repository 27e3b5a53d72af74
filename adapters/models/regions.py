"""Boxes, and where the objects of a picture may be, from its contrast alone."""

from collections.abc import Iterable, Sequence

import numpy as np
import scipy
from PIL import Image

from testbed.contracts import Box

_WORKING_WIDTH = 512
_EDGE_SHARE_OF_STRONGEST = 0.6
_FAINTEST_EDGE = 40
_SMALLEST, _LARGEST = 0.003, 0.5
_FLAT_SHARE = 0.4
_SAME_OBJECT = 0.6
TILES: list[Box] = [(x, y, x + 0.5, y + 0.7) for y in (0, 0.3) for x in (0, 0.25, 0.5)]


def regions(image: Image.Image, most: int = 8) -> list[Box]:
    """Return boxes around what strong edges enclose, largest first.

    Where nothing stands out, as in much natural footage, overlapping tiles take their place.
    """
    height = max(8, round(image.height * _WORKING_WIDTH / image.width))
    grey = np.asarray(image.convert("L").resize((_WORKING_WIDTH, height)), np.float32)
    contrast = scipy.ndimage.morphological_gradient(grey, size=3)
    cut = max(_FAINTEST_EDGE, _EDGE_SHARE_OF_STRONGEST * float(np.percentile(contrast, 99.8)))
    blobs, _ = scipy.ndimage.label(scipy.ndimage.binary_fill_holes(contrast > cut), np.ones((3, 3)))
    boxes = [
        (x.start / _WORKING_WIDTH, y.start / height, x.stop / _WORKING_WIDTH, y.stop / height)
        for y, x in scipy.ndimage.find_objects(blobs)
    ]
    kept: list[Box] = []
    for box in sorted(boxes, key=area, reverse=True):
        if _SMALLEST < area(box) < _LARGEST and not any(_inside(box, other) for other in kept):
            kept.append(box)
    return kept[:most] or TILES[:most]


def is_flat_artwork(image: Image.Image) -> bool:
    """Return whether much of it is fields of one colour, without even a sky's gentle shading."""
    pixels = np.asarray(image.convert("RGB").resize((128, 72), Image.Resampling.NEAREST)) // 4
    _, uses = np.unique(pixels.reshape(-1, 3), axis=0, return_counts=True)
    return bool(np.sort(uses)[-8:].sum() > _FLAT_SHARE * uses.sum())


def ranked_boxes(
    centred: Sequence[Sequence[float]], scores: Sequence[float], threshold: float
) -> list[Box]:
    """Return a detector's (x, y, width, height) boxes that reach the threshold, best first."""
    boxes = [padded((x - w / 2, y - h / 2, x + w / 2, y + h / 2), 0) for x, y, w, h in centred]
    ranked = sorted(zip(scores, boxes, strict=True), key=lambda pair: -pair[0])
    return [box for score, box in ranked if score >= threshold and area(box) > 0]


def distinct(boxes: Iterable[Box]) -> list[Box]:
    """Drop the boxes that mostly repeat an earlier one."""
    kept: list[Box] = []
    for box in boxes:
        if all(overlap(box, other) < _SAME_OBJECT for other in kept):
            kept.append(box)
    return kept


def overlap(box: Box, other: Box) -> float:
    """Return intersection over union."""
    across = min(box[2], other[2]) - max(box[0], other[0])
    down = min(box[3], other[3]) - max(box[1], other[1])
    shared = max(across, 0) * max(down, 0)
    return shared / (area(box) + area(other) - shared)


def enclosing(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def _inside(box: Box, other: Box) -> bool:
    return other[0] <= box[0] and other[1] <= box[1] and box[2] <= other[2] and box[3] <= other[3]


def padded(box: Box, share: float) -> Box:
    across, down = share * (box[2] - box[0]), share * (box[3] - box[1])
    return (
        max(0, box[0] - across),
        max(0, box[1] - down),
        min(1, box[2] + across),
        min(1, box[3] + down),
    )


def rounded(box: Box) -> Box:
    left, top, right, bottom = (round(side, 4) for side in box)
    return left, top, right, bottom


def squared(image: Image.Image) -> Image.Image:
    """Centre the picture on a white square, since encoders stretch or trim other shapes."""
    side = max(image.size)
    square = Image.new("RGB", (side, side), "white")
    square.paste(image, ((side - image.width) // 2, (side - image.height) // 2))
    return square
