"""Studies that earlier releases worded or named otherwise, recognised as a command resumes them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stories import Story
from stories.errors import MemreelError
from stories.notices import warn
from stories.secrets import HIDDEN
from stories.skeletons.prompting import story_of
from testbed import find_runs
from testbed.identity import flattened
from testbed.store.finding import survey


def worded_as_stored(story: Story, out: Path) -> Story:
    """Keep the prompts of a study begun by 53e0df6, in which a look followed only an exact name."""
    if not (story.gold and out.is_dir()):
        return story
    with suppress(MemreelError):
        earlier = replace(story, prompts=story_of(story.gold, any_case=False).prompts)
        is_reworded = earlier.prompts != story.prompts == story_of(story.gold).prompts
        if is_reworded and any(
            earlier.text_hash == r.manifest.story_hash for r in survey(out).runs
        ):
            warn(f"{out} has {story.id} without some of its looks, and goes on so.")
            return earlier
    return story


def folder_named_with_secrets(out: Path, pattern: str, shown: Mapping[str, str]) -> str | None:
    """Find a condition that 86d06c9 named after its secrets. `shown` has them hidden, by key.

    A secret may have been changed since. The address around one must be the same.
    """
    for folder in sorted(out.glob(pattern)):
        stored = (flattened(run.manifest.config) for run in find_runs(folder))
        if all(text in (HIDDEN, own.get(key)) for own in stored for key, text in shown.items()):
            return folder.name
    return None
