"""Detect and deinterlace interlaced video."""

import itertools
import shlex
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from memreel.common.errors import MemreelError
from testbed.video.decode import TimedFrame, decode

#: One output frame per input frame, which preserves counts and timestamps.
_FILTER, _MODE = "yadif", "send_frame"


def deinterlace_frames(frames: Iterable[TimedFrame]) -> Iterator[TimedFrame]:
    """Deinterlace the frames that are marked as interlaced, and pass the others on."""

    def layout(frame: TimedFrame) -> tuple[bool, int, int, str]:
        return frame.raw.interlaced_frame, frame.raw.width, frame.raw.height, frame.raw.format.name

    for (is_interlaced, width, height, pixel_format), group in itertools.groupby(frames, layout):
        batch = iter(group)
        yield from _apply_yadif(batch, width, height, pixel_format) if is_interlaced else batch


def _apply_yadif(
    frames: Iterable[TimedFrame], width: int, height: int, pixel_format: str
) -> Iterator[TimedFrame]:
    import av

    graph, pending = av.filter.Graph(), deque[TimedFrame]()
    source = graph.add_buffer(
        width=width, height=height, format=av.VideoFormat(pixel_format), time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add(_FILTER, _MODE), graph.add("buffersink")).configure()
    # The filter buffers one frame, and None flushes it.
    for frame in itertools.chain(frames, [None]):
        if frame:
            pending.append(frame)
        graph.vpush(frame.raw if frame else None)
        with suppress(BlockingIOError, EOFError):
            while pending:
                raw = graph.vpull()
                yield replace(pending.popleft(), raw=raw)


def refuse_interlaced(path: Path) -> None:
    """Reject an interlaced file, for callers that copy it without re-encoding."""
    with closing(decode(path)) as frames:
        if any(frame.raw.interlaced_frame for frame in itertools.islice(frames, 1)):
            target = path.with_name(f"{path.stem}_progressive.mp4")
            command = ["ffmpeg", "-i", str(path), "-vf", f"{_FILTER}={_MODE}", str(target)]
            raise MemreelError(
                f"{path} is interlaced, which would look combed. Convert it: {shlex.join(command)}"
            )
