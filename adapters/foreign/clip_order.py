"""The order of a folder's clips, from their names."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from memreel.common.errors import MemreelError, short_list
from stories import Story
from testbed.video.decode import VIDEO_SUFFIXES
from testbed.video.split import ANIMATION_SUFFIXES

#: VBench cuts a prompt to this length for a file's name.
_LONGEST_NAME = 180


def clips_in(folder: Path) -> list[Path]:
    """List a folder's videos, or else its animations. LongStory keeps them in `shots/`."""
    for place, suffixes in itertools.product(
        (folder, folder / "shots"), (VIDEO_SUFFIXES, ANIMATION_SUFFIXES)
    ):
        if found := [p for p in sorted(place.glob("[!.]*")) if p.suffix.lower() in suffixes]:
            # ComfyUI saves each clip again with its sound.
            twins = {f"{path.stem}-audio" for path in found}
            return [path for path in found if path.stem not in twins]
    return []


def clips_in_order(
    folder: Path, story: Story | None, numbering: int | None
) -> tuple[dict[int, Path], str]:
    """Return the clips by shot, and a note on how their names were understood."""
    clips = clips_in(folder)
    if story and numbering is None and (named := _by_prompt(clips, story)):
        return named, f"clips named by their prompts: {_listed(named)}"
    numbers = {path: tuple(map(int, re.findall(r"\d+", path.stem))) for path in clips}
    numbers = {path: found for path, found in numbers.items() if found}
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
        found = _by_scene(folder, by_key)
        return found, f"clips numbered by scene and shot: {_listed(found)}"
    own = [number for (number,) in by_key]
    if numbering is None:
        numbering = _first_number(folder, own, len(story.prompts) if story else len(own))
    found = {number - numbering: path for (number,), path in by_key.items()}
    return found, f"clips numbered from {numbering}: {_listed(found)}"


def _listed(clips: Mapping[int, Path]) -> str:
    return short_list((clips[shot].name for shot in sorted(clips)), 6)


def _by_prompt(clips: Sequence[Path], story: Story) -> dict[int, Path]:
    def plain(text: str) -> str:
        return re.sub(r"[\W_]+", "", text).casefold()

    found: dict[int, Path] = {}
    for shot, prompt in enumerate(story.prompts):
        # Its looks, in brackets, may or may not be in the name.
        texts = prompt.text, re.sub("（.*?）", "", prompt.text)
        names = {plain(text[:end]) for text in texts for end in (None, _LONGEST_NAME)}
        own = [p for p in clips if {plain(p.stem), plain(re.sub(r"-\d+$", "", p.stem))} & names]
        if len(own) > 1 or (own and own[0] in found.values()):
            raise MemreelError(
                f"{short_list(own)} cannot be told to be shot {shot}. Number the clips."
            )
        found |= {shot: own[0]} if own else {}
    return found


def _by_scene(folder: Path, clips: Mapping[tuple[int, ...], Path]) -> dict[int, Path]:
    first = min(shot for _, shot in clips)
    for (scene, shot), following in itertools.pairwise([(min(clips)[0] - 1, -2), *clips]):
        if following not in ((scene, shot + 1), (scene + 1, first), (scene + 1, shot + 1)):
            raise MemreelError(f"{folder} lacks a clip before {clips[following].name}. Add it.")
    return dict(enumerate(clips.values()))


def _first_number(folder: Path, numbers: Sequence[int], length: int) -> int:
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
