"""Cut segments out of a long video, one frame in memory at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from memreel.common.errors import MemreelError
from testbed.video.decode import TimedFrame, decode
from testbed.video.deinterlace import deinterlace_frames
from testbed.video.encode import write_timed
from testbed.video.pictures import open_picture

ANIMATION_SUFFIXES = (".gif", ".webp")
#: Gold times are often rounded to the second, so the last segment may overrun by this much.
OVERRUN_SECONDS = 1.0
_TIME_TOLERANCE = 1e-3
_NOMINAL_FPS = 24
# Frequent keyframes make a still cheap to fetch from anywhere in a long segment. Without
# B-frames, MP4 keeps the last frame's duration at a variable rate too.
_X264 = {"crf": "17", "g": "24", "bf": "0"}

TimedPixels = Iterator[tuple[NDArray[np.uint8], float, float]]


class Cutter:
    """Cuts segments from a video in order. It never seeks, which loses frames in many files."""

    def __init__(self, source: Path, max_side: int = 0) -> None:
        self._source, self._max_side = source, max_side
        self._frames: Iterator[TimedFrame] = iter(())
        self._current: TimedFrame | None = None
        self._upcoming: TimedFrame | None = None

    def cut(self, start: float, end: float, target: Path) -> None:
        """Save `start` to `end`, upright and deinterlaced, keeping each frame's time."""
        try:
            write_timed(target, self._read_segment(start, end), _NOMINAL_FPS, _X264)
        except BaseException:
            self._current = None
            raise

    def _read_segment(self, start: float, end: float) -> TimedPixels:
        if self._current is None or self._current.start > start + _TIME_TOLERANCE:
            self._frames = deinterlace_frames(decode(self._source))
            self._current, self._upcoming = next(self._frames, None), next(self._frames, None)
        if (current := self._current) is None:
            raise MemreelError(f"{self._source} holds no video frames. Replace the file.")
        frame_start = 0.0
        while (frame := self._upcoming) and frame.start < end - _TIME_TOLERANCE:
            if frame.start > start + _TIME_TOLERANCE:
                yield self._pixels(current), frame_start, frame.start - start
                frame_start = frame.start - start
            current = self._current = frame
            self._upcoming = next(self._frames, None)
        if self._upcoming is None:
            if current.end <= start or current.end < end - OVERRUN_SECONDS:
                raise MemreelError(
                    f"{self._source} ends before {end:g} s. Check that it is the film that the "
                    "times were taken from."
                )
            end = min(end, current.end)
        yield self._pixels(current), frame_start, end - start

    def _pixels(self, frame: TimedFrame) -> NDArray[np.uint8]:
        return _resize_to_even(frame.image(), self._max_side)


def convert_animation(source: Path, target: Path) -> None:
    """Write a GIF or WebP file as a video, which FFmpeg and every browser can play."""

    def frames(animation: Image.Image) -> TimedPixels:
        end = 0.0
        for frame in ImageSequence.Iterator(animation):
            pixels = _resize_to_even(frame.convert("RGB"))
            # Like browsers, show a frame without a duration for 100 ms.
            start, end = end, end + (frame.info.get("duration") or 100) / 1000
            yield pixels, start, end

    with open_picture(source) as animation:
        write_timed(target, frames(animation), _NOMINAL_FPS, _X264)


def _resize_to_even(image: Image.Image, max_side: int = 0) -> NDArray[np.uint8]:
    scale = min(1.0, max_side / max(image.size)) if max_side else 1.0
    width, height = (max(2, round(side * scale / 2) * 2) for side in image.size)
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
