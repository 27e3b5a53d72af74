"""Find, in order, the clips that another system made for a story."""

from pathlib import Path

from adapters.foreign.clip_order import clips_in_order
from adapters.foreign.long_videos import Cutting, Piece, split_video
from memreel.common.errors import MemreelError, short_list
from memreel.common.user_files import read_document
from stories import Story
from stories.readers.plain import UNTOLD, placeholder_story

_PROGRESS = "progress.json"


def find_pieces(
    source: Path, story: Story | None, shots: int | None, cutting: Cutting
) -> tuple[list[Piece], str]:
    """Return the first `shots` pieces, and a note on which layout was detected."""
    length = len(story.prompts) if story else None
    if source.is_file():
        return split_video(source, length, shots, cutting), "one long video"
    if cutting.frames_per_shot or cutting.boundaries:
        raise MemreelError(f"{source} is a folder. Only one long video can be cut.")
    if story and (source / _PROGRESS).is_file():
        clips, layout_note = _read_benchmark_run(source, story)
    else:
        clips, layout_note = clips_in_order(source, story, cutting.numbering)
    story = story or placeholder_story(UNTOLD, max(clips) + 1)
    shots = min(shots or len(story.prompts), len(story.prompts))
    if out_of_range := [
        path.name for index, path in clips.items() if not 0 <= index < len(story.prompts)
    ]:
        raise MemreelError(
            f"{story.id} has {len(story.prompts)} shots, and {short_list(out_of_range)} would lie "
            "outside it. "
            "Check the story and the numbering."
        )
    if missing := [story.prompts[i].segment_id for i in range(shots) if i not in clips]:
        raise MemreelError(
            f"{source} ({layout_note}) has no clip for {short_list(missing)}. "
            "Add them, or import the shots before the gap with --shots N."
        )
    return [Piece(clips[index]) for index in range(shots)], layout_note


def _read_benchmark_run(folder: Path, story: Story) -> tuple[dict[int, Path], str]:
    """Find a benchmark run's clips by layout. Its recorded paths are from another machine."""
    progress = read_document(folder / _PROGRESS)
    if not isinstance(progress, dict) or not progress.keys() & {"segments", "chunks"}:
        raise MemreelError(f"{folder / _PROGRESS} lists neither `segments` nor `chunks`.")
    if progress.get("story_id", story.id) != story.id:
        raise MemreelError(f"{folder} is a run of {progress['story_id']}, not of {story.id}.")
    index_of = {prompt.segment_id: index for index, prompt in enumerate(story.prompts)}
    candidates: dict[int, list[str]] = {}
    try:
        for chunk in progress.get("chunks", []):
            candidates[index_of[chunk["segment_id"]]] = [
                f"review/segments/{chunk['segment_id']}.mp4"
            ]
        for record in progress.get("segments", []):
            index = int(record["segment_id"])
            if record.get("prompt", story.prompts[index].text) != story.prompts[index].text:
                raise MemreelError(f"{folder}: shot {index} has another prompt.")
            if record.get("status", "ok") == "ok":
                name = f"seg_{index:03d}"
                candidates[index] = [f"segments/{name}/clip.mp4", f"review/segments/{name}.mp4"]
    except (LookupError, TypeError, ValueError) as error:
        raise MemreelError(
            f"{folder / _PROGRESS} does not fit story {story.id} ({error})."
        ) from error
    existing = {
        i: [folder / p for p in paths if (folder / p).is_file()] for i, paths in candidates.items()
    }
    layout = "external layout, from 1" if "chunks" in progress else "testbed layout, from 0"
    return {
        index: paths[0] for index, paths in existing.items() if paths
    }, f"the benchmark's {layout}"
