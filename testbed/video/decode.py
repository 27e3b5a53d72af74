"""Reading video. Counts come from decoding, samples follow timestamps, frames are upright."""

import math
import shlex
import struct
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from memreel.common.errors import MemreelError
from testbed.disk.files import hash_file
from testbed.video.pictures import MAX_PIXELS, check_size

if TYPE_CHECKING:
    from av import VideoFrame, VideoStream
    from av.container import InputContainer

VIDEO_SUFFIXES = (".mp4", ".mkv", ".mov", ".webm", ".avi", ".m4v", ".mpg", ".mpeg", ".ogv", ".ts")
STILL_WIDTH = 512
_TIME_TOLERANCE = 1e-4
_SEEK_BEYOND_SECONDS = 3.0
_SHORTEST_FRAME = 1e-3
#: FFmpeg's numbers for the PQ and HLG transfer curves.
_HDR = (16, 18)
_TONE_MAPPING = (
    "zscale=t=linear:npl=100,format=gbrpf32le,zscale=p=bt709,tonemap=hable:desat=0,"
    "zscale=t=bt709:m=bt709:r=tv,format=yuv420p"
)
_PLAIN_FORMATS = (
    "mov,matroska,avi,mpeg,mpegts,mpegvideo,ogg,flv,asf,mxf,ivf,yuv4mpegpipe,h264,hevc,gif"
)
#: Encoders start a picture up to this much after its sound, with no gap meant.
_CODEC_DELAY_SECONDS = 0.1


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
        return cls(path, round(end, 2), count, size, hash_file(path))

    def sample_times(self, rate: float) -> list[float]:
        """Return the paper's sampling times: `rate` a second, starting half a step in."""
        first = min(1 / (2 * rate), self.duration / 2)
        count = max(1, math.ceil((self.duration - first) * rate - 1e-9))
        return [round(first + step / rate, 6) for step in range(count)]

    def frames(self, times: Sequence[float]) -> list[Image.Image]:
        """Return the frame on screen at each time, at full size, from one decoding pass."""
        return [frame.image() for frame in self._on_screen(times)]

    def stills(self, times: Sequence[float]) -> list[Image.Image]:
        """Return `frames`, scaled to the 512-pixel width at which whole frames are handed over."""
        return [as_still(frame.image()) for frame in self._on_screen(times)]

    def _on_screen(self, times: Sequence[float]) -> list["TimedFrame"]:
        # Other containers cannot be trusted to know the time after a seek.
        if self.path.suffix == ".mp4":
            with suppress(MemreelError):
                found = {
                    time: frame
                    for stretch in _stretches(times)
                    for time, frame in _shown_at(self.path, stretch, stretch[0]).items()
                }
                return [found[time] for time in times]
        found = _shown_at(self.path, sorted(times), 0)
        return [found[time] for time in times]

    def numbered_frames(self, indices: Iterable[int]) -> list[Image.Image]:
        """Return frames by position rather than by time."""
        wanted = list(indices)
        needed = set(wanted)
        found = {i: frame.image() for i, frame in enumerate(decode(self.path)) if i in needed}
        if len(found) < len(needed):
            raise MemreelError(f"{self.path} has fewer frames than expected. Replace the file.")
        return [found[index] for index in wanted]


def _shown_at(path: Path, times: Sequence[float], seek_to: float) -> dict[float, "TimedFrame"]:
    with closing(decode(path, max(0, seek_to))) as frames:
        shown, upcoming, found = next(frames, None), next(frames, None), {}
        if shown is None or (seek_to > 0 and shown.start > seek_to + _TIME_TOLERANCE):
            raise MemreelError(f"{path} holds no frame at {seek_to:g} s. Replace the file.")
        for time in times:
            while upcoming and upcoming.start <= time + _TIME_TOLERANCE:
                shown, upcoming = upcoming, next(frames, None)
            found[time] = shown
    return found


def _stretches(times: Iterable[float]) -> list[list[float]]:
    """Sort times, and split them where seeking is quicker than decoding what lies between."""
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
class _Display:
    """How a stream's stored pixels are meant to be shown."""

    turns: tuple[Image.Transpose, ...]
    pixel_aspect: float

    @classmethod
    def of(cls, stream: "VideoStream", first: "VideoFrame") -> "_Display":
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        is_sideways = abs(b) > abs(a)
        turns = {
            Image.Transpose.TRANSPOSE: is_sideways,
            Image.Transpose.FLIP_LEFT_RIGHT: (c if is_sideways else a) < 0,
            Image.Transpose.FLIP_TOP_BOTTOM: (b if is_sideways else d) < 0,
        }
        return cls(tuple(t for t in turns if turns[t]), float(stream.sample_aspect_ratio or 1))


@dataclass(frozen=True)
class TimedFrame:
    """A decoded frame, and when it is on screen, in seconds from the first frame."""

    raw: "VideoFrame"
    start: float
    end: float
    _display: _Display

    @property
    def size(self) -> tuple[int, int]:
        width, height = self._with_square_pixels
        is_sideways = Image.Transpose.TRANSPOSE in self._display.turns
        return (height, width) if is_sideways else (width, height)

    def image(self) -> Image.Image:
        image = Image.fromarray(self.raw.to_ndarray(format="rgb24", threads=1))
        if image.size != self._with_square_pixels:
            image = image.resize(self._with_square_pixels, Image.Resampling.BICUBIC)
        for turn in self._display.turns:
            image = image.transpose(turn)
        return image

    @property
    def _with_square_pixels(self) -> tuple[int, int]:
        return round(self.raw.width * self._display.pixel_aspect), self.raw.height


@contextmanager
def open_video(path: Path) -> Iterator["InputContainer"]:
    """Open a plain video file. FFmpeg would else follow a playlist to other files, or a URL."""
    import av

    limits = {"format_whitelist": _PLAIN_FORMATS, "protocol_whitelist": "none"}
    limits["max_pixels"] = str(MAX_PIXELS)
    try:
        # An open file keeps FFmpeg from reading a path as a URL or a pattern.
        with (
            path.open("rb") as file,
            av.open(file, "r", options=limits, metadata_errors="replace") as container,
        ):
            if not container.streams.video:
                raise MemreelError(f"{path} has no video stream. Give a video file.")
            check_size(path, container.streams.video[0].width, container.streams.video[0].height)
            yield container
    except av.FFmpegError as error:
        raise MemreelError(
            f"{path} is damaged or not a video ({error.strerror}). Replace the file."
        ) from error
    except OSError as error:
        raise MemreelError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def refuse_hdr(path: Path) -> None:
    with closing(decode(path)) as frames:
        if (first := next(frames, None)) and first.raw.color_trc in _HDR:
            sdr = path.with_name(f"{path.stem}_sdr.mp4")
            command = shlex.join(["ffmpeg", "-i", str(path), "-vf", _TONE_MAPPING, str(sdr)])
            raise MemreelError(f"{path} is HDR, which would look washed out. Convert it: {command}")


def picture_delay(path: Path) -> float:
    """Return the seconds on a player's clock at the first frame, if the sound began earlier."""
    with open_video(path) as container:
        stream = container.streams.video[0]
        first = float((stream.start_time or 0) * (stream.time_base or 0))
        delay = round(first - (container.start_time or 0) / 1e6, 3)
    return delay if delay > _CODEC_DELAY_SECONDS else 0.0


def decode(
    path: Path, from_seconds: float = 0.0, threads: int = 1
) -> Generator[TimedFrame, None, None]:
    """Yield frames from a keyframe at or before `from_seconds`. 0 threads is one a core."""
    with open_video(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
        stream.codec_context.thread_count = threads
        if threads != 1:
            stream.codec_context.thread_type = "AUTO"
        tick = float(stream.time_base or 0)
        usual = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        origin = None
        if from_seconds and stream.start_time is not None:
            origin = stream.start_time * tick
            container.seek(int((origin + from_seconds) / tick), stream=stream)
        # AVI stamps frames in the order in which they are stored.
        is_stamped = not (container.format.name == "avi" and stream.codec_context.has_b_frames)
        start, end, display = -math.inf, 0.0, None
        for frame in container.decode(stream):
            if frame.is_corrupt:
                raise MemreelError(f"{path} is damaged at {end:.1f} s. Replace the file.")
            stamp = end
            if is_stamped and frame.pts is not None:
                origin = frame.pts * tick - end if origin is None else origin
                stamp = frame.pts * tick - origin
            # Times always rise, so that each frame has a moment of its own.
            start = stamp if stamp > start + _SHORTEST_FRAME else end
            end = start + (frame.duration * tick or usual)
            display = display or _Display.of(stream, frame)
            yield TimedFrame(frame, start, end, display)
        announced = _announced_seconds(stream, container.duration, len(container.streams))
        if end and announced - end > max(0.5, 2 * usual):
            raise MemreelError(
                f"{path} is damaged: it announces {announced:.1f} s "
                f"and ends at {end:.1f} s. Replace the file."
            )


def stored_frame_count(path: Path) -> int:
    """Count frames without decoding them, so only a decoding pass can confirm it."""
    with open_video(path) as container:
        return sum(bool(p.size) and not p.is_discard for p in container.demux(video=0))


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
    """Return up to `wanted` frame numbers, with both ends among them; for one, the middle."""
    if wanted == 1:
        return [frame_count // 2]
    return sorted({round(step * (frame_count - 1) / (wanted - 1)) for step in range(wanted)})
