"""Find, in order, the clips that another system made for a story."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from stories import Story
from stories.errors import MemreelError, some
from stories.textfiles import read_document
from testbed.video import decode
from testbed.video_splitting import VIDEO_SUFFIXES

_PROGRESS = "progress.json"


@dataclass(frozen=True)
class Piece:
    """One shot's video: a whole file, or a stretch of one in seconds."""

    path: Path
    span: tuple[float, float] | None = None


@dataclass(frozen=True)
class Cutting:
    #: What the first shot's file is numbered.
    numbering: int | None = None
    frames_per_shot: int | None = None
    #: Where each shot ends, in frames or in seconds.
    boundaries: Sequence[float] = ()
    in_seconds: bool = False


def find_pieces(
    source: Path, story: Story, shots: int, cutting: Cutting
) -> tuple[list[Piece], str]:
    """The first `shots` pieces, and how the source was understood."""
    if source.is_file():
        return _stretches(source, shots, cutting), "one long video"
    if cutting.frames_per_shot or cutting.boundaries:
        raise MemreelError(f"{source} is a folder. Only one long video can be cut.")
    if (source / _PROGRESS).is_file():
        clips, understood = _benchmark_run(source, story)
    else:
        clips, understood = _numbered_clips(source, len(story.prompts), cutting.numbering)
    if beyond := [
        path.name for index, path in clips.items() if not 0 <= index < len(story.prompts)
    ]:
        raise MemreelError(
            f"{story.id} has {len(story.prompts)} shots, and {some(beyond)} would lie outside it. "
            "Check the story and the numbering."
        )
    if missing := [story.prompts[i].segment_id for i in range(shots) if i not in clips]:
        raise MemreelError(
            f"{source} ({understood}) has no clip for {some(missing)}. "
            "Add them, or import the shots before the gap with --shots N."
        )
    return [Piece(clips[index]) for index in range(shots)], understood


def _benchmark_run(folder: Path, story: Story) -> tuple[dict[int, Path], str]:
    """Stored paths are from another machine, so clips are found by their place in the layout."""
    progress = read_document(folder / _PROGRESS)
    if not isinstance(progress, dict) or not progress.keys() & {"segments", "chunks"}:
        raise MemreelError(f"{folder / _PROGRESS} lists neither `segments` nor `chunks`.")
    if progress.get("story_id", story.id) != story.id:
        raise MemreelError(f"{folder} is a run of {progress['story_id']}, not of {story.id}.")
    index_of = {prompt.segment_id: index for index, prompt in enumerate(story.prompts)}
    places: dict[int, list[str]] = {}
    try:
        for chunk in progress.get("chunks", []):
            places[index_of[chunk["segment_id"]]] = [f"review/segments/{chunk['segment_id']}.mp4"]
        for record in progress.get("segments", []):
            index = int(record["segment_id"])
            if record.get("prompt", story.prompts[index].text) != story.prompts[index].text:
                raise MemreelError(f"{folder}: shot {index} has another prompt.")
            if record.get("status", "ok") == "ok":
                name = f"seg_{index:03d}"
                places[index] = [f"segments/{name}/clip.mp4", f"review/segments/{name}.mp4"]
    except (LookupError, TypeError, ValueError) as error:
        raise MemreelError(
            f"{folder / _PROGRESS} does not fit story {story.id} ({error})."
        ) from error
    existing = {
        i: [folder / p for p in paths if (folder / p).is_file()] for i, paths in places.items()
    }
    layout = "external layout, from 1" if "chunks" in progress else "testbed layout, from 0"
    return {
        index: paths[0] for index, paths in existing.items() if paths
    }, f"the benchmark's {layout}"


def _numbered_clips(
    folder: Path, length: int, numbering: int | None
) -> tuple[dict[int, Path], str]:
    by_number = _by_number(folder)
    if numbering is None:
        # Only a clip 0, or a clip N in a story of N shots, settles it.
        numbering = 0 if 0 in by_number else 1 if length in by_number else None
    if numbering is None:
        raise MemreelError(
            f"The clips in {folder} run from {min(by_number)} to {max(by_number)}, so the first "
            "shot could be number 0 or 1. Say which with --numbering."
        )
    return {
        n - numbering: path for n, path in by_number.items()
    }, f"clips numbered from {numbering}"


def _by_number(folder: Path) -> Mapping[int, Path]:
    videos = [p for p in sorted(folder.glob("[!.]*")) if p.suffix.lower() in VIDEO_SUFFIXES]
    numbers = {path: [int(digits) for digits in re.findall(r"\d+", path.stem)] for path in videos}
    numbers = {path: found for path, found in numbers.items() if found}
    if not numbers:
        raise MemreelError(f"{folder} holds no numbered clips and no {_PROGRESS}. Check the path.")
    # In names such as `shot12_720p`, the shot is the one number that varies.
    columns = list(itertools.zip_longest(*numbers.values()))
    varying = [column for column in columns if len(set(column)) > 1] or columns[-1:]
    if len(varying) > 1 or len(set(varying[0]) - {None}) < len(numbers):
        raise MemreelError(f"The clips in {folder} do not each have their own number. Rename them.")
    return dict(zip(varying[0], numbers, strict=True))


def _stretches(video: Path, shots: int, cutting: Cutting) -> list[Piece]:
    if not (cutting.frames_per_shot or cutting.boundaries):
        raise MemreelError(
            f"{video} is one video. Say how to cut it: --frames-per-shot or --boundaries."
        )
    starts, end = [], 0.0
    for frame in decode(video):
        starts.append(frame.start)
        end = frame.end
    times, total = [*starts, end], len(starts)
    if cutting.frames_per_shot:
        ends = [cutting.frames_per_shot * (shot + 1) for shot in range(shots)]
    elif cutting.in_seconds:
        if cutting.boundaries[-1] > end + end / max(total, 1):
            raise MemreelError(f"{video} lasts {end:.2f} s, less than the last boundary.")
        ends = [min(range(total + 1), key=lambda i: abs(times[i] - b)) for b in cutting.boundaries]
    else:
        ends = [round(boundary) for boundary in cutting.boundaries]
    ends = ends[1:] if ends[0] == 0 else ends
    if len(ends) == shots - 1 and ends[-1:] != [total]:
        ends.append(total)
    if len(ends) != shots or ends[-1] != total:
        raise MemreelError(
            f"{video} has {total} frames for {shots} shots, and this cut gives {len(ends)} shots "
            f"ending at frame {ends[-1]}. Check the cut, the story and --shots."
        )
    if any(first >= second for first, second in itertools.pairwise([0, *ends])):
        raise MemreelError("Boundaries must rise, by at least one frame each.")
    return [Piece(video, (times[a], times[b])) for a, b in itertools.pairwise([0, *ends])]
