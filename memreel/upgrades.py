"""Studies that earlier releases worded or named otherwise, recognised as a command resumes them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from memreel.common.errors import MemreelError
from memreel.common.log import warn
from memreel.common.secrets import HIDDEN
from stories import Story
from stories.names import Finder, Span, names_found_by
from stories.skeletons.prompts import strip_looks
from testbed import Run, find_runs
from testbed.identity import flatten
from testbed.store.find import survey


def _as_spelt(name: str, text: str) -> Iterator[Span]:
    """Find a name as 53e0df6 did, even inside a word."""
    return ((m.start(), m.start() + len(name)) for m in re.finditer(f"(?={re.escape(name)})", text))


def _as_spelt_or_in_any_case(name: str, text: str) -> Iterator[Span]:
    """Find a name as 86d06c9 and 92fdbb7 did."""
    yield from _as_spelt(name, text)
    word = rf"(?<![A-Za-z]){re.escape(name)}(?![A-Za-z])"
    yield from (match.span() for match in re.finditer(word, text, re.IGNORECASE))


def _in_a_film(name: str, text: str) -> Iterator[Span]:
    """Find a name as releases up to 92fdbb7 did in a film's prompts."""
    word = re.escape(name)
    if not re.search(r"[\u4e00-\u9fff]", name):
        word = rf"(?<![A-Za-z0-9]){word}(?![A-Za-z0-9])"
    return (match.span() for match in re.finditer(word, text, re.IGNORECASE))


def worded_as_stored(load: Callable[[], list[Story]], out: Path) -> list[Story]:
    """Load stories, each with the prompts and gold that an earlier release stored for it in `out`.

    Those releases found names by other rules, and told memories no shot's cast.
    """

    @cache
    def loaded_with(finder: Finder) -> dict[str, Story]:
        with names_found_by(finder):
            return {story.id: _without_casts(story) for story in load()}

    def as_stored(story: Story, runs: Sequence[Run]) -> Story:
        if not (runs and story.gold) or _fit(story, runs) == (len(runs), len(runs)):
            return story
        finders = [_in_a_film] if story.is_film else [_as_spelt_or_in_any_case, _as_spelt]
        versions = [story, *(loaded_with(finder)[story.id] for finder in finders)]
        best = max(versions, key=lambda version: _fit(version, runs))
        if best is not story:
            warn(
                f"{out} has {story.id} as an earlier release read it, and goes on so. "
                "For its corrected prompts, give another out=."
            )
        return best

    stories, stored = load(), _runs_by_wording(out)
    return [as_stored(story, [*stored.get(story.id, {}).values()]) for story in stories]


def _without_casts(story: Story) -> Story:
    return replace(story, prompts=tuple(replace(prompt, cast=None) for prompt in story.prompts))


def _runs_by_wording(out: Path) -> dict[str, dict[str, Run]]:
    """Return one run for each story and hash of its prompts."""
    found: dict[str, dict[str, Run]] = {}
    with suppress(MemreelError):
        for run in survey(out).runs if out.is_dir() else ():
            found.setdefault(run.manifest.story, {}).setdefault(run.manifest.story_hash, run)
    return found


def _fit(story: Story, runs: Sequence[Run]) -> tuple[int, int]:
    """Count the runs that have the story's prompts, and those that have its gold too."""
    same_prompts = same_gold = 0
    for run in runs:
        which = run.manifest.config.get("strip_looks")
        with suppress(MemreelError, KeyError):
            if (strip_looks(story, which) if which else story).text_hash == run.manifest.story_hash:
                same_prompts += 1
                same_gold += run.story.gold_hash == story.gold_hash
    return same_prompts, same_gold


def folder_named_with_secrets(out: Path, pattern: str, shown: Mapping[str, str]) -> str | None:
    """Find a condition that 86d06c9 named after its secrets. `shown` has them hidden, by key.

    A secret may have been changed since. The address around one must be the same.
    """
    for folder in sorted(out.glob(pattern)):
        stored = (flatten(run.manifest.config) for run in find_runs(folder))
        if all(text in (HIDDEN, own.get(key)) for own in stored for key, text in shown.items()):
            return folder.name
    return None
