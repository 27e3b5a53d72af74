"""Cut a stretch out of a long video, one frame in memory at a time."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stories.errors import MemreelError
from testbed.encoding import write_timed
from testbed.video import TimedFrame, decode_from

VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".webm", ".avi", ".m4v", ".mpg", ".mpeg", ".ogv", ".ts")
#: Gold times are often rounded to the second, so the last segment may overrun by this much.
OVERRUN_SECONDS = 1.0
_SLIVER = 1e-3
_NOMINAL_FPS = 24
# Frequent keyframes make a still cheap to fetch from anywhere in a long segment. Without
# B-frames, MP4 keeps the last frame's duration at a variable rate too.
_X264 = {"crf": "17", "g": "24", "bf": "0"}


def cut_video(source: Path, start: float, end: float, target: Path, max_side: int = 0) -> None:
    """Save what is on screen from `start` to `end`, upright, keeping each frame's time."""
    write_timed(target, _stretch(source, start, end, max_side), _NOMINAL_FPS, _X264)


def _stretch(
    source: Path, start: float, end: float, max_side: int
) -> Iterator[tuple[NDArray[np.uint8], float, float]]:
    shown: TimedFrame | None = None
    with closing(decode_from(source, start)) as frames:
        for frame in frames:
            if frame.start >= end - _SLIVER:
                break
            if shown and frame.start > max(start, shown.start) + _SLIVER:
                yield _pixels(shown, max_side), max(0, shown.start - start), frame.start - start
            shown = frame
        else:
            if shown is None or shown.end <= start or shown.end < end - OVERRUN_SECONDS:
                raise MemreelError(
                    f"{source} ends before {end:g} s. Check that it is the film that the times "
                    "were taken from."
                )
            end = min(end, shown.end)
    if shown is None:
        raise MemreelError(f"{source} shows nothing before {end:g} s. Check the times.")
    yield _pixels(shown, max_side), max(0, shown.start - start), end - start


def _pixels(frame: TimedFrame, max_side: int) -> NDArray[np.uint8]:
    image = frame.image()
    scale = min(1.0, max_side / max(image.size)) if max_side else 1.0
    width, height = (max(2, round(side * scale / 2) * 2) for side in image.size)
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
