"""Video decoding. Frames are counted by decoding, sampled by timestamp and rotated upright."""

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
_MIN_FRAME_SECONDS = 1e-3
#: FFmpeg's numbers for the PQ and HLG transfer curves.
_HDR_TRANSFERS = (16, 18)
_TONE_MAPPING = (
    "zscale=t=linear:npl=100,format=gbrpf32le,zscale=p=bt709,tonemap=hable:desat=0,"
    "zscale=t=bt709:m=bt709:r=tv,format=yuv420p"
)
_ALLOWED_FORMATS = (
    "mov,matroska,avi,mpeg,mpegts,mpegvideo,ogg,flv,asf,mxf,ivf,yuv4mpegpipe,h264,hevc,gif"
)
#: Encoders can offset video from audio by up to this much. It is not a real gap.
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
        return [frame.image() for frame in self._frames_at(times)]

    def stills(self, times: Sequence[float]) -> list[Image.Image]:
        """Return `frames`, resized to the 512-pixel width used for whole-frame references."""
        return [as_still(frame.image()) for frame in self._frames_at(times)]

    def _frames_at(self, times: Sequence[float]) -> list["TimedFrame"]:
        # Other containers report unreliable timestamps after a seek.
        if self.path.suffix == ".mp4":
            with suppress(MemreelError):
                by_time = {
                    time: frame
                    for group in _group_by_seek(times)
                    for time, frame in _decode_at(self.path, group, group[0]).items()
                }
                return [by_time[time] for time in times]
        by_time = _decode_at(self.path, sorted(times), 0)
        return [by_time[time] for time in times]

    def numbered_frames(self, indices: Iterable[int]) -> list[Image.Image]:
        """Return frames by position rather than by time."""
        order = list(indices)
        needed = set(order)
        by_index = {i: frame.image() for i, frame in enumerate(decode(self.path)) if i in needed}
        if len(by_index) < len(needed):
            raise MemreelError(f"{self.path} has fewer frames than expected. Replace the file.")
        return [by_index[index] for index in order]


def _decode_at(path: Path, times: Sequence[float], seek_to: float) -> dict[float, "TimedFrame"]:
    with closing(decode(path, max(0, seek_to))) as frames:
        current, upcoming, by_time = next(frames, None), next(frames, None), {}
        if current is None or (seek_to > 0 and current.start > seek_to + _TIME_TOLERANCE):
            raise MemreelError(f"{path} holds no frame at {seek_to:g} s. Replace the file.")
        for time in times:
            while upcoming and upcoming.start <= time + _TIME_TOLERANCE:
                current, upcoming = upcoming, next(frames, None)
            by_time[time] = current
    return by_time


def _group_by_seek(times: Iterable[float]) -> list[list[float]]:
    """Sort the times and split them into groups wherever seeking beats decoding the gap."""
    groups: list[list[float]] = []
    for time in sorted(set(times)):
        if not groups or time - groups[-1][-1] > _SEEK_BEYOND_SECONDS:
            groups.append([])
        groups[-1].append(time)
    return groups


def as_still(frame: Image.Image) -> Image.Image:
    height = max(1, round(frame.height * STILL_WIDTH / frame.width))
    return frame.resize((STILL_WIDTH, height), Image.Resampling.BICUBIC)


@dataclass(frozen=True)
class _Display:
    """A stream's display transform: rotation, flips and pixel aspect ratio."""

    transposes: tuple[Image.Transpose, ...]
    pixel_aspect: float

    @classmethod
    def of(cls, stream: "VideoStream", first: "VideoFrame") -> "_Display":
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix)) if matrix else (1, 0, 0, 0, 1)
        is_sideways = abs(b) > abs(a)
        transposes = {
            Image.Transpose.TRANSPOSE: is_sideways,
            Image.Transpose.FLIP_LEFT_RIGHT: (c if is_sideways else a) < 0,
            Image.Transpose.FLIP_TOP_BOTTOM: (b if is_sideways else d) < 0,
        }
        return cls(
            tuple(t for t in transposes if transposes[t]), float(stream.sample_aspect_ratio or 1)
        )


@dataclass(frozen=True)
class TimedFrame:
    """A decoded frame, and when it is on screen, in seconds from the first frame."""

    raw: "VideoFrame"
    start: float
    end: float
    _display: _Display

    @property
    def size(self) -> tuple[int, int]:
        width, height = self._square_pixel_size
        is_sideways = Image.Transpose.TRANSPOSE in self._display.transposes
        return (height, width) if is_sideways else (width, height)

    def image(self) -> Image.Image:
        image = Image.fromarray(self.raw.to_ndarray(format="rgb24", threads=1))
        if image.size != self._square_pixel_size:
            image = image.resize(self._square_pixel_size, Image.Resampling.BICUBIC)
        for operation in self._display.transposes:
            image = image.transpose(operation)
        return image

    @property
    def _square_pixel_size(self) -> tuple[int, int]:
        return round(self.raw.width * self._display.pixel_aspect), self.raw.height


@contextmanager
def open_video(path: Path) -> Iterator["InputContainer"]:
    """Open a plain video file. By default FFmpeg would follow playlists to files or URLs."""
    import av

    limits = {"format_whitelist": _ALLOWED_FORMATS, "protocol_whitelist": "none"}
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
        if (first := next(frames, None)) and first.raw.color_trc in _HDR_TRANSFERS:
            sdr = path.with_name(f"{path.stem}_sdr.mp4")
            command = shlex.join(["ffmpeg", "-i", str(path), "-vf", _TONE_MAPPING, str(sdr)])
            raise MemreelError(f"{path} is HDR, which would look washed out. Convert it: {command}")


def picture_delay(path: Path) -> float:
    """Return the playback time of the first frame, which is above 0 if audio starts first."""
    with open_video(path) as container:
        stream = container.streams.video[0]
        first = float((stream.start_time or 0) * (stream.time_base or 0))
        delay = round(first - (container.start_time or 0) / 1e6, 3)
    return delay if delay > _CODEC_DELAY_SECONDS else 0.0


def decode(
    path: Path, from_seconds: float = 0.0, threads: int = 1
) -> Generator[TimedFrame, None, None]:
    """Yield frames from a keyframe at or before `from_seconds`. `threads=0` uses all cores."""
    with open_video(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
        stream.codec_context.thread_count = threads
        if threads != 1:
            stream.codec_context.thread_type = "AUTO"
        time_base = float(stream.time_base or 0)
        frame_duration = 1 / float(stream.average_rate or stream.guessed_rate or 25)
        origin = None
        if from_seconds and stream.start_time is not None:
            origin = stream.start_time * time_base
            container.seek(int((origin + from_seconds) / time_base), stream=stream)
        # AVI timestamps follow storage order, which B-frames make differ from display order.
        has_valid_pts = not (container.format.name == "avi" and stream.codec_context.has_b_frames)
        # An MPEG program stream stamps packets, not frames, so a frame's may be its neighbour's.
        is_program_stream = container.format.name == "mpeg"
        start, end, display = -math.inf, 0.0, None
        for frame in container.decode(stream):
            if frame.is_corrupt:
                raise MemreelError(f"{path} is damaged at {end:.1f} s. Replace the file.")
            timestamp = end
            if has_valid_pts and frame.pts is not None:
                origin = frame.pts * time_base - end if origin is None else origin
                timestamp = frame.pts * time_base - origin
                if is_program_stream and end and abs(timestamp - end) < 1.5 * frame_duration:
                    timestamp = end
            # Keep timestamps strictly increasing, so that every frame can be sampled.
            start = timestamp if timestamp > start + _MIN_FRAME_SECONDS else end
            end = start + (frame.duration * time_base or frame_duration)
            display = display or _Display.of(stream, frame)
            yield TimedFrame(frame, start, end, display)
        declared = _declared_duration(stream, container.duration, len(container.streams))
        if end and declared - end > max(0.5, 2 * frame_duration):
            raise MemreelError(
                f"{path} is damaged: it announces {declared:.1f} s "
                f"and ends at {end:.1f} s. Replace the file."
            )


def stored_frame_count(path: Path) -> int:
    """Count frames from packets, without decoding. Only decoding can confirm the count."""
    with open_video(path) as container:
        return sum(bool(p.size) and not p.is_discard for p in container.demux(video=0))


def _declared_duration(stream: "VideoStream", container_micros: int | None, streams: int) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if tagged := stream.metadata.get("DURATION"):
        hours, minutes, seconds = map(float, tagged.split(":"))
        origin = float((stream.start_time or 0) * (stream.time_base or 0))
        return 3600 * hours + 60 * minutes + seconds - origin
    # With an audio stream, the container can legitimately be longer than the video.
    return (container_micros or 0) / 1e6 if streams == 1 else 0.0


def evenly_spaced(frame_count: int, count: int) -> list[int]:
    """Return up to `count` frame indices, including both ends; for one, the middle frame."""
    if count == 1:
        return [frame_count // 2]
    return sorted({round(step * (frame_count - 1) / (count - 1)) for step in range(count)})
