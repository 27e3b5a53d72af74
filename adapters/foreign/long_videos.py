"""Where the shots of one long video end."""

import itertools
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from stories.errors import MemreelError
from stories.sheets import NoHeaderError, Row, read_sheet
from stories.textfiles import read_text
from testbed.video.reading import decode, picture_delay, refuse_hdr

#: Wan's models generate latent frames in blocks of this many.
LATENT_BLOCK = 3
_FRAME_COLUMNS = ("end_frame", "frame", "frames", "frame_number", "boundary", "boundaries", "end")
_SECOND_COLUMNS = ("end_time", "end_seconds", "seconds", "second", "sec", "time", "time_(s)")


@dataclass(frozen=True)
class Piece:
    """One shot's video: a whole file, or a stretch of one in seconds."""

    path: Path
    span: tuple[float, float] | None = None
    #: In that stretch.
    frame_count: int | None = None


@dataclass(frozen=True)
class Cutting:
    #: What the first shot's file is numbered.
    numbering: int | None = None
    frames_per_shot: int | None = None
    #: Where each shot ends, in frames or in seconds.
    boundaries: Sequence[float] = ()
    in_seconds: bool = False
    in_latent_frames: bool = False


def decoded_frames(latent_frames: int) -> int:
    """Convert latent frames to pictures: one for the first, four for others, in whole blocks."""
    return max(0, 4 * LATENT_BLOCK * math.ceil(latent_frames / LATENT_BLOCK) - 3)


def read_boundaries(given: str) -> tuple[list[float], bool]:
    """Read boundaries from a list or a file. Also return whether they are in seconds."""
    if len(given) < 255 and (path := Path(given)).is_file():
        given = read_text(path).strip()
        if re.search(r"[^\W\ds]", given):
            return _from_sheet(path)
        rows = [re.findall(r"[^\s,;]+", line) for line in given.splitlines() if line.strip()]
        if len(rows) > 1 and max(map(len, rows)) == 2 and not re.search(r"[\[s]|,\s*\n", given):
            return _from_pairs(path, rows), False
    words = re.findall(r"[^\s,;\[\]\"]+", given)
    for pattern, in_seconds in ((r"\d+(\.0*)?", False), (r"0|\d+(\.\d+)?s", True)):
        if words and all(re.fullmatch(pattern, word) for word in words):
            return [float(word.removesuffix("s")) for word in words], in_seconds
    raise MemreelError("--boundaries takes frame numbers (121,242) or seconds (5.04s,10.08s).")


def _from_sheet(path: Path) -> tuple[list[float], bool]:
    for column in (*_FRAME_COLUMNS, *_SECOND_COLUMNS):
        with suppress(NoHeaderError):
            if rows := read_sheet(path, [column]):
                in_seconds = column in _SECOND_COLUMNS or rows[-1].get(column).endswith("s")
                plain = (replace(r, cells={column: r.get(column).removesuffix("s")}) for r in rows)
                return [_number(row, column, in_seconds) for row in plain], in_seconds
    raise MemreelError(f"{path} needs a column `frame` or `seconds`, with where each shot ends.")


def _number(row: Row, column: str, in_seconds: bool) -> float:
    if in_seconds:
        return row.seconds(column)
    if not row.number(column).is_integer():
        raise row.mistake("a frame's number must be whole. Call a column of seconds `seconds`")
    return row.number(column)


def _from_pairs(path: Path, rows: Sequence[Sequence[str]]) -> list[float]:
    """Convert TransNetV2's first and last frame of each shot to boundaries."""
    numbers = [int(word) for row in rows for word in row if word.isdigit()]
    if len(numbers) != 2 * len(rows) or numbers[0] != 0 or numbers != sorted(numbers):
        raise MemreelError(
            f"{path} may hold two columns, or decimal commas. Add a header row, with `frame` or "
            "`seconds` over where each shot ends."
        )
    starts, lasts = numbers[2::2], numbers[1::2]
    ends_are_starts = starts == lasts[:-1]
    return [*starts, lasts[-1] + (not ends_are_starts)]


def stretches(video: Path, length: int | None, shots: int | None, cutting: Cutting) -> list[Piece]:
    """Divide all frames of a video into at least `shots` pieces, and at most `length`."""
    if not (cutting.frames_per_shot or cutting.boundaries):
        raise MemreelError(
            f"{video} is one video. Say how to cut it: --frames-per-shot or --boundaries."
        )
    refuse_hdr(video)
    starts, end = [], 0.0
    for frame in decode(video):
        starts.append(frame.start)
        end = frame.end
    times, total = [*starts, end], len(starts)
    ends = _ends(video, times, cutting)
    is_open = not cutting.frames_per_shot and ends[-1] < total
    ends += [total] if is_open else []
    least = min(filter(None, (shots, length)), default=1)
    if not least <= len(ends) <= (length or total) or ends[-1] != total:
        raise MemreelError(
            f"{video} has {total} frames for {length or least} shots, and this cut gives "
            f"{len(ends)} shots ending at frame {ends[-1]}. Check the cut, the story and --shots."
        )
    sizes = [second - first for first, second in itertools.pairwise([0, *ends])]
    if min(sizes) < 1:
        raise MemreelError("Boundaries must rise, by at least one frame each.")
    if is_open and not cutting.in_seconds and sizes[-1] > 3 * max(sizes[:-1]):
        raise MemreelError(
            f"The last shot of {video} has {sizes[-1]} frames, and the others up to "
            f"{max(sizes[:-1])}. If the boundaries count latent frames, add --latent-frames. "
            f"If not, end them with {total}."
        )
    pairs = itertools.pairwise([0, *ends])
    return [Piece(video, (times[a], times[b]), b - a) for a, b in pairs][:shots]


def _ends(video: Path, times: Sequence[float], cutting: Cutting) -> list[int]:
    total, frames = len(times) - 1, decoded_frames if cutting.in_latent_frames else int
    if each := cutting.frames_per_shot:
        ends = [frames(each)]
        while ends[-1] < total:
            ends.append(frames(each * (len(ends) + 1)))
        return ends
    delay = picture_delay(video)
    seconds = [boundary - delay for boundary in cutting.boundaries]
    if not cutting.in_seconds:
        ends = [frames(round(boundary)) for boundary in cutting.boundaries]
    elif seconds[-1] > times[-1] + times[-1] / max(total, 1):
        raise MemreelError(f"{video} lasts {times[-1]:.2f} s, less than the last boundary.")
    else:
        ends = [min(range(total + 1), key=lambda i: abs(times[i] - b)) for b in seconds]
    return (ends[1:] if ends[0] == 0 else ends) or [total]
