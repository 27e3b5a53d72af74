"""Reading video. Counts come from decoding, samples follow timestamps, frames are upright."""

import math
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from stories.errors import MemreelError
from testbed.files import file_digest

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream

STILL_WIDTH = 512
_TIME_TOLERANCE = 1e-4
_SEEK_BEYOND_SECONDS = 3.0


@dataclass(frozen=True)
class Clip:
    """A saved video file. Pixels are decoded on request, so holding many clips is cheap."""

    path: Path
    #: In seconds, to 0.01.
    duration: float
    frame_count: int
    size: tuple[int, int]
    sha256: str

    @classmethod
    def open(cls, path: str | Path) -> "Clip":
        """Decode a file once to measure it. A damaged file is refused."""
        path = Path(path)
        count, end, size = 0, 0.0, (0, 0)
        for timed in decode(path):
            count, end, size = count + 1, timed.end, timed.size
        if not count:
            raise MemreelError(f"{path} holds no video frames. Replace the file.")
        return cls(path, round(end, 2), count, size, file_digest(path))

    def sample_times(self, rate: float) -> list[float]:
        """The paper's sampling: `rate` times a second, starting half a step in."""
        first = min(1 / (2 * rate), self.duration / 2)
        count = max(1, math.ceil((self.duration - first) * rate - 1e-9))
        return [round(first + step / rate, 6) for step in range(count)]

    def frames(self, times: Sequence[float]) -> list[Image.Image]:
        """The frame on screen at each time, at full size, from one decoding pass."""
        return [frame.image() for frame in self._on_screen(times)]

    def stills(self, times: Sequence[float]) -> list[Image.Image]:
        """`frames`, scaled to the 512-pixel width at which whole frames are handed over."""
        return [as_still(frame.image()) for frame in self._on_screen(times)]

    def _on_screen(self, times: Sequence[float]) -> list["TimedFrame"]:
        found: dict[float, TimedFrame] = {}
        for stretch in _stretches(times):
            with closing(decode_from(self.path, stretch[0])) as frames:
                shown, upcoming = next(frames, None), next(frames, None)
                if shown is None:
                    raise MemreelError(f"{self.path} holds no video frames. Replace the file.")
                for time in stretch:
                    while upcoming and upcoming.start <= time + _TIME_TOLERANCE:
                        shown, upcoming = upcoming, next(frames, None)
                    found[time] = shown
        return [found[time] for time in times]

    def numbered_frames(self, indices: Iterable[int]) -> list[Image.Image]:
        """Frames by position rather than by time."""
        wanted = list(indices)
        needed = set(wanted)
        found = {i: frame.image() for i, frame in enumerate(decode(self.path)) if i in needed}
        if len(found) < len(needed):
            raise MemreelError(f"{self.path} has fewer frames than expected. Replace the file.")
        return [found[index] for index in wanted]


def _stretches(times: Iterable[float]) -> list[list[float]]:
    """Sorted times, split where seeking is quicker than decoding what lies between."""
    stretches: list[list[float]] = []
    for time in sorted(set(times)):
        if not stretches or time - stretches[-1][-1] > _SEEK_BEYOND_SECONDS:
            stretches.append([])
        stretches[-1].append(time)
    return stretches


def as_still(frame: Image.Image) -> Image.Image:
    height = max(1, round(frame.height * STILL_WIDTH / frame.width))
    return frame.resize((STILL_WIDTH, height), Image.Resampling.BICUBIC)


@dataclass(frozen=True)
class TimedFrame:
    """A decoded frame, and when it is on screen, in seconds from the first frame."""

    raw: "VideoFrame"
    start: float
    end: float

    @property
    def quarter_turns(self) -> int:
        return round(self.raw.rotation / 90) % 4

    @property
    def size(self) -> tuple[int, int]:
        width, height = self.raw.width, self.raw.height
        return (height, width) if self.quarter_turns % 2 else (width, height)

    def image(self) -> Image.Image:
        image = Image.fromarray(self.raw.to_ndarray(format="rgb24", threads=1))
        return image.rotate(90 * self.quarter_turns, expand=True) if self.quarter_turns else image


def decode_from(path: Path, seconds: float) -> Generator[TimedFrame, None, None]:
    """Frames in order, starting no later than the one on screen at `seconds`."""
    # Some containers seek past the time asked for, so aim earlier until one does not.
    for target in (seconds, seconds - 2, seconds - 20, 0):
        with closing(decode(path, max(0, target))) as frames:
            first = next(frames, None)
            if target <= 0 or (first and first.start <= seconds + _TIME_TOLERANCE):
                yield from chain([first] if first else [], frames)
                return


def decode(path: Path, from_seconds: float = 0.0) -> Generator[TimedFrame, None, None]:
    """Frames in order, from a keyframe at or before `from_seconds`."""
    import av

    try:
        # An open file keeps FFmpeg from reading a path as a URL or a pattern.
        with path.open("rb") as file, av.open(file, "r") as container:
            if not container.streams.video:
                raise MemreelError(f"{path} has no video stream. Give a video file.")
            stream = container.streams.video[0]
            stream.codec_context.options = {"err_detect": "explode"}
            stream.codec_context.thread_count = 1
            tick = float(stream.time_base or 0)
            usual = 1 / float(stream.average_rate or stream.guessed_rate or 25)
            origin = None if stream.start_time is None else stream.start_time * tick
            if from_seconds and origin is not None:
                container.seek(int((origin + from_seconds) / tick), stream=stream)
            end = 0.0
            for frame in container.decode(stream):
                if frame.is_corrupt:
                    raise MemreelError(f"{path} is damaged at {end:.1f} s. Replace the file.")
                if frame.pts is None:
                    start = end
                else:
                    origin = frame.pts * tick if origin is None else origin
                    start = frame.pts * tick - origin
                end = start + (frame.duration * tick or usual)
                yield TimedFrame(frame, start, end)
            announced = _announced_seconds(stream, container.duration, len(container.streams))
            if end and announced - end > max(0.5, 2 * usual):
                raise MemreelError(
                    f"{path} is damaged: it announces {announced:.1f} s "
                    f"and ends at {end:.1f} s. Replace the file."
                )
    except av.FFmpegError as error:
        raise MemreelError(
            f"{path} is damaged or not a video ({error.strerror}). Replace the file."
        ) from error
    except OSError as error:
        raise MemreelError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _announced_seconds(stream: "VideoStream", container_micros: int | None, streams: int) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if tagged := stream.metadata.get("DURATION"):
        hours, minutes, seconds = map(float, tagged.split(":"))
        origin = float((stream.start_time or 0) * (stream.time_base or 0))
        return 3600 * hours + 60 * minutes + seconds - origin
    # With sound beside it, the container may rightly outlast the picture.
    return (container_micros or 0) / 1e6 if streams == 1 else 0.0


def evenly_spaced(frame_count: int, wanted: int) -> list[int]:
    """Up to `wanted` frame numbers, with both ends among them; for one, the middle."""
    if wanted == 1:
        return [frame_count // 2]
    return sorted({round(step * (frame_count - 1) / (wanted - 1)) for step in range(wanted)})
