"""Infer the shot order of a folder's clips from their file names."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from memreel.common.errors import MemreelError, short_list
from stories import Story
from testbed.video.decode import VIDEO_SUFFIXES
from testbed.video.split import ANIMATION_SUFFIXES

#: VBench truncates a prompt to this length to name a file.
_MAX_NAME_LENGTH = 180


def clips_in(folder: Path) -> list[Path]:
    """List a folder's videos, or else its animations. LongStory keeps them in `shots/`."""
    for directory, suffixes in itertools.product(
        (folder, folder / "shots"), (VIDEO_SUFFIXES, ANIMATION_SUFFIXES)
    ):
        if clips := [p for p in sorted(directory.glob("[!.]*")) if p.suffix.lower() in suffixes]:
            # ComfyUI saves a second copy of each clip, with audio.
            audio_copies = {f"{path.stem}-audio" for path in clips}
            return [path for path in clips if path.stem not in audio_copies]
    return []


def clips_in_order(
    folder: Path, story: Story | None, numbering: int | None
) -> tuple[dict[int, Path], str]:
    """Return the clips by shot index, and a note on how their names were parsed."""
    clips = clips_in(folder)
    if story and numbering is None and (named := _match_by_prompt(clips, story)):
        return named, f"clips named by their prompts: {_format_names(named)}"
    numbers = {path: tuple(map(int, re.findall(r"\d+", path.stem))) for path in clips}
    numbers = {path: digits for path, digits in numbers.items() if digits}
    if not numbers:
        raise MemreelError(
            f"{folder} holds no numbered clips and no progress.json. Check the path."
        )
    # In names such as `shot12_720p`, the shot is the one number that varies.
    columns = list(itertools.zip_longest(*numbers.values()))
    varying = [column for column in columns if len(set(column)) > 1] or columns[-1:]
    keys = list(zip(*varying, strict=True))
    if len(varying) > 2 or len(set(keys)) < len(keys) or any(None in key for key in keys):
        raise MemreelError(f"The clips in {folder} do not each have their own number. Rename them.")
    by_key = dict(sorted(zip(keys, numbers, strict=True)))
    if len(varying) == 2:
        by_shot = _order_by_scene(folder, by_key)
        return by_shot, f"clips numbered by scene and shot: {_format_names(by_shot)}"
    clip_numbers = [number for (number,) in by_key]
    if numbering is None:
        numbering = _infer_first_number(
            folder, clip_numbers, len(story.prompts) if story else len(clip_numbers)
        )
    by_shot = {number - numbering: path for (number,), path in by_key.items()}
    return by_shot, f"clips numbered from {numbering}: {_format_names(by_shot)}"


def _format_names(clips: Mapping[int, Path]) -> str:
    return short_list((clips[shot].name for shot in sorted(clips)), 6)


def _match_by_prompt(clips: Sequence[Path], story: Story) -> dict[int, Path]:
    def normalise(text: str) -> str:
        return re.sub(r"[\W_]+", "", text).casefold()

    by_shot: dict[int, Path] = {}
    for shot, prompt in enumerate(story.prompts):
        # The file name may omit the bracketed appearance descriptions.
        texts = prompt.text, re.sub("（.*?）", "", prompt.text)
        names = {normalise(text[:end]) for text in texts for end in (None, _MAX_NAME_LENGTH)}
        matches = [
            p for p in clips if {normalise(p.stem), normalise(re.sub(r"-\d+$", "", p.stem))} & names
        ]
        if len(matches) > 1 or (matches and matches[0] in by_shot.values()):
            raise MemreelError(
                f"{short_list(matches)} cannot be matched to shot {shot} by name. Number the clips."
            )
        if matches:
            by_shot[shot] = matches[0]
    return by_shot


def _order_by_scene(folder: Path, clips: Mapping[tuple[int, ...], Path]) -> dict[int, Path]:
    first = min(shot for _, shot in clips)
    for (scene, shot), following in itertools.pairwise([(min(clips)[0] - 1, -2), *clips]):
        if following not in ((scene, shot + 1), (scene + 1, first), (scene + 1, shot + 1)):
            raise MemreelError(f"{folder} lacks a clip before {clips[following].name}. Add it.")
    return dict(enumerate(clips.values()))


def _infer_first_number(folder: Path, numbers: Sequence[int], length: int) -> int:
    if numbers[0] == 0:
        return 0
    if len(numbers) == numbers[-1] - numbers[0] + 1 == length:
        return numbers[0]
    if length in numbers:
        return 1
    raise MemreelError(
        f"The clips in {folder} run from {numbers[0]} to {numbers[-1]}, so the first shot could "
        "be number 0, 1 or another. Say which with --numbering."
    )
