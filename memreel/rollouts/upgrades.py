"""Camera studies whose motion an earlier release worded otherwise."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from memreel.common.errors import MemreelError, short_list
from memreel.common.log import inform
from stories import Story
from stories.camera.words import OPENING
from testbed.store.find import survey


def with_stored_camera_words(stories: Sequence[Story], out: Path) -> list[Story]:
    """Keep a study's own prompts where only the sentence on the camera differs."""
    current = {s.id: s for s in stories if s.route and not s.route.memobench}
    kept: dict[str, Story] = {}
    with suppress(MemreelError):
        runs = survey(out).runs if current else []
        begun = {run.manifest.story_hash for run in runs}
        for run in runs:
            story = current.get(run.manifest.story)
            is_open = story and story.id not in kept and story.text_hash not in begun
            if story and is_open and _without_words(run.story) == _without_words(story):
                kept[story.id] = replace(story, prompts=run.story.prompts)
    if kept:
        inform(f"{out} keeps its own words for the camera's motion in {short_list([*kept], 3)}.")
    return [kept.get(story.id, story) for story in stories]


def _without_words(story: Story) -> str:
    prompts = (replace(p, text=p.text.rsplit(f" {OPENING}", 1)[0]) for p in story.prompts)
    return replace(story, prompts=tuple(prompts)).text_hash
