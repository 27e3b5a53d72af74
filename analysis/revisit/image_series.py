"""Read a folder of numbered images as a video."""

import itertools
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median_low

import cv2
import numpy as np
from numpy.typing import NDArray

from memreel.common.errors import MemreelError
from testbed.video.pictures import open_picture

Pixels = NDArray[np.uint8]

_SUFFIXES = (".png", ".jpg", ".jpeg")


def images_in(folder: Path) -> list[Path]:
    """List a folder's images in the order of the numbers in their names."""
    entries = folder.iterdir() if folder.is_dir() else ()
    images = (p for p in entries if p.suffix.lower() in _SUFFIXES and p.name[0] != ".")
    return sorted(images, key=lambda path: (_numbers(path), path.name))


def series_in(folder: Path) -> list[Path]:
    """List the images, and reject a sequence with a missing or duplicate frame."""
    images = images_in(folder)
    patterns = Counter(map(_name_pattern, images))
    if len(patterns) > 1:
        common, other = (
            next(path.name for path in images if _name_pattern(path) == pattern)
            for pattern, _ in patterns.most_common(2)
        )
        raise MemreelError(
            f"{folder} mixes two kinds of image, such as {common} and {other}. "
            "Keep only the frames."
        )
    steps = {
        (before, after): _numbers(after)[-1] - _numbers(before)[-1]
        for before, after in itertools.pairwise(images)
        if _numbers(before) and _numbers(before)[:-1] == _numbers(after)[:-1]
    }
    is_consecutive = bool(steps) and median_low(steps.values()) <= 1
    for (before, after), step in steps.items():
        if is_consecutive and step != 1:
            fault = "lacks the frames between" if step else "holds one frame twice, as"
            raise MemreelError(f"{folder} {fault} {before.name} and {after.name}. Copy it again.")
    return images


def is_out_of_text_order(folder: Path) -> bool:
    images = images_in(folder)
    return images != sorted(images)


def read_image(path: Path) -> Pixels:
    """Read an image upright, in 8-bit RGB."""
    with open_picture(path), suppress(OSError, cv2.error):
        if (pixels := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)) is not None:
            return np.asarray(pixels, np.uint8)
    raise MemreelError(f"{path} is damaged or not an image. Replace it.")


def was_misread(path: Path) -> bool:
    """Return whether revision 1, which ignored EXIF and 16-bit depth, may have misread it."""
    with suppress(MemreelError), open_picture(path) as image:
        return "exif" in image.info or image.mode.startswith("I")
    return False


def _numbers(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"[0-9]+", path.stem)]


def _name_pattern(path: Path) -> str:
    return re.sub(r"[0-9]+", "#", path.stem.lower())
