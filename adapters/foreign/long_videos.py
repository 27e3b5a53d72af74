"""Parse shot boundaries, and split one long video into shots."""

import itertools
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from memreel.common.errors import MemreelError
from memreel.common.sheets import NoHeaderError, Row, read_sheet
from memreel.common.user_files import read_text
from testbed.video.decode import decode, picture_delay, refuse_hdr

#: Wan's models generate latent frames in blocks of this many.
LATENT_BLOCK = 3
_FRAME_COLUMNS = (
    "end_frame", "last_frame", "frame", "frames", "frame_number", "boundary", "boundaries", "end",
    "last",
)  # fmt: skip
_SECOND_COLUMNS = ("end_time", "end_seconds", "seconds", "second", "sec", "time", "time_(s)")
_START_COLUMNS = ("start_frame", "first_frame", "start", "first")
_BAD_PAIRS_MESSAGE = (
    "the shots must begin at frame 0 and be in order, and either all end on their last frame or "
    "all on the next shot's first. Correct them, or give only where each shot ends."
)


@dataclass(frozen=True)
class Piece:
    """One shot's video: a whole file, or a span of it in seconds."""

    path: Path
    span: tuple[float, float] | None = None
    #: The number of frames in `span`.
    frame_count: int | None = None


@dataclass(frozen=True)
class Cutting:
    #: The number in the first shot's file name.
    numbering: int | None = None
    frames_per_shot: int | None = None
    #: Where each shot ends, in frames or in seconds.
    boundaries: Sequence[float] = ()
    in_seconds: bool = False
    in_latent_frames: bool = False


def decoded_frames(latent_frames: int) -> int:
    """Convert a latent frame count to video frames: 1 for the first and 4 for each other.

    The count is first rounded up to whole blocks.
    """
    return max(0, 4 * LATENT_BLOCK * math.ceil(latent_frames / LATENT_BLOCK) - 3)


def read_boundaries(text: str) -> tuple[list[float], bool]:
    """Read boundaries from a list or a file. Also return whether they are in seconds."""
    source, lines = "--boundaries", []
    if len(text) < 255 and (path := Path(text)).is_file():
        source, text = text, read_text(path).strip()
        if re.search(r"[^\W\ds]", text) and not text.startswith(("[", "{")):
            return _read_boundary_sheet(path)
        # One list may be wrapped over several lines.
        lines = [] if re.search(r"\[|,\s*\n", text) else text.splitlines()
    tokens = _tokenize(text)
    in_seconds = any(token.endswith("s") for token in tokens)
    pattern = r"0|\d+(\.\d+)?s" if in_seconds else r"\d+(\.0*)?"
    if not (tokens and all(re.fullmatch(pattern, token) for token in tokens)):
        raise MemreelError(
            "--boundaries takes frame numbers (121,242), seconds (5.04s,10.08s), or each shot's "
            "first and last frame ([[0,120],[121,241]])."
        )
    is_nested = text.count("[") > 1
    groups = re.findall(r"\[([^\[\]]*)\]", text) if is_nested else lines
    rows = [row for row in map(_parse_numbers, groups) if row]
    if not (is_nested or rows[1:]) or {*map(len, rows)} == {1}:
        return _parse_numbers(text), in_seconds
    if in_seconds or {*map(len, rows)} != {2} or 2 * len(rows) != len(tokens):
        raise MemreelError(
            f"{source} holds rows that are not each a shot's first and last frame. "
            "Give only where each shot ends."
        )
    if ends := _pairs_to_boundaries(rows, counts_from=(0,)):
        return ends, False
    if is_nested:
        raise MemreelError(f"{source}: {_BAD_PAIRS_MESSAGE}")
    raise MemreelError(
        f"{source} may hold two columns, or decimal commas. Add a header row, with `frame` or "
        "`seconds` over where each shot ends."
    )


def _tokenize(text: str) -> list[str]:
    return re.findall(r"[^\s,;\[\]\"]+", text)


def _parse_numbers(text: str) -> list[float]:
    return [float(token.removesuffix("s")) for token in _tokenize(text)]


def _read_boundary_sheet(path: Path) -> tuple[list[float], bool]:
    for column in (*_FRAME_COLUMNS, *_SECOND_COLUMNS):
        with suppress(NoHeaderError):
            if rows := read_sheet(path, [column]):
                return _read_boundary_column(path, rows, column)
    raise MemreelError(f"{path} needs a column `frame` or `seconds`, with where each shot ends.")


def _read_boundary_column(path: Path, rows: Sequence[Row], column: str) -> tuple[list[float], bool]:
    in_seconds = column in _SECOND_COLUMNS or rows[-1].get(column).endswith("s")
    plain = (replace(row, cells={column: row.get(column).removesuffix("s")}) for row in rows)
    values = [_parse_cell(row, column, in_seconds) for row in plain]
    start = next((name for name in _START_COLUMNS if name in rows[0].cells), None)
    if in_seconds or not (start and column.startswith(("end", "last"))):
        return values, in_seconds
    pairs = [(_parse_cell(row, start, False), last) for row, last in zip(rows, values, strict=True)]
    # PySceneDetect counts from 1.
    if not (ends := _pairs_to_boundaries(pairs, counts_from=(0, 1))):
        raise MemreelError(f"{path}: {_BAD_PAIRS_MESSAGE}")
    return ends, False


def _parse_cell(row: Row, column: str, in_seconds: bool) -> float:
    if in_seconds:
        return row.seconds(column)
    if not row.number(column).is_integer():
        raise row.mistake("a frame's number must be whole. Call a column of seconds `seconds`")
    return row.number(column)


def _pairs_to_boundaries(
    pairs: Sequence[Sequence[float]], counts_from: Sequence[int]
) -> list[float] | None:
    """Convert (first, last) frame pairs to boundaries. Return None if they are inconsistent.

    Transition frames, which TransNetV2 omits, go to the preceding shot.
    """
    numbers = [number for pair in pairs for number in pair]
    origin, starts, lasts = numbers[0], numbers[2::2], numbers[1::2]
    is_exclusive = {start == last for start, last in zip(starts, lasts, strict=False)}
    if origin not in counts_from or numbers != sorted(numbers) or len(is_exclusive) > 1:
        return None
    return [end - origin for end in (*starts, lasts[-1] + (True not in is_exclusive))]


def split_video(
    video: Path, length: int | None, shots: int | None, cutting: Cutting
) -> list[Piece]:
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
    ends = _end_frames(video, times, cutting)
    has_tail = not cutting.frames_per_shot and ends[-1] < total
    if has_tail:
        ends.append(total)
    sizes = [second - first for first, second in itertools.pairwise([0, *ends])]
    is_paired = sizes[2:] and cutting.boundaries and cutting.boundaries[0] == 0
    if (has_tail and sizes[-1] == 1) or (is_paired and {*sizes[1::2]} == {1}):
        raise MemreelError(
            f"These boundaries leave a shot of one frame in {video}, as if they named last frames. "
            f"Give the frame after each shot, up to {total}, or pairs such as [[0,120],[121,241]]."
        )
    min_shots = min(filter(None, (shots, length)), default=1)
    if not min_shots <= len(ends) <= (length or total) or ends[-1] != total:
        raise MemreelError(
            f"{video} has {total} frames for {length or min_shots} shots, and this cut gives "
            f"{len(ends)} shots ending at frame {ends[-1]}. Check the cut, the story and --shots."
        )
    if min(sizes) < 1:
        raise MemreelError("Boundaries must rise, by at least one frame each.")
    if has_tail and not cutting.in_seconds and sizes[-1] > 3 * max(sizes[:-1]):
        raise MemreelError(
            f"The last shot of {video} has {sizes[-1]} frames, and the others up to "
            f"{max(sizes[:-1])}. If the boundaries count latent frames, add --latent-frames. "
            f"If not, end them with {total}."
        )
    pairs = itertools.pairwise([0, *ends])
    return [Piece(video, (times[a], times[b]), b - a) for a, b in pairs][:shots]


def _end_frames(video: Path, times: Sequence[float], cutting: Cutting) -> list[int]:
    total, to_frames = len(times) - 1, decoded_frames if cutting.in_latent_frames else int
    if per_shot := cutting.frames_per_shot:
        ends = [to_frames(per_shot)]
        while ends[-1] < total:
            ends.append(to_frames(per_shot * (len(ends) + 1)))
        return ends
    delay = picture_delay(video)
    seconds = [boundary - delay for boundary in cutting.boundaries]
    if not cutting.in_seconds:
        ends = [to_frames(round(boundary)) for boundary in cutting.boundaries]
    elif seconds[-1] > times[-1] + times[-1] / max(total, 1):
        raise MemreelError(f"{video} lasts {times[-1]:.2f} s, less than the last boundary.")
    else:
        ends = [min(range(total + 1), key=lambda i: abs(times[i] - b)) for b in seconds]
    return (ends[1:] if ends[0] == 0 else ends) or [total]
