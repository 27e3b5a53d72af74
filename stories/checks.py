"""Lint stories, including for mistakes that the compiler accepts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from memreel.common.errors import MemreelError
from memreel.common.log import log_to
from stories.gold import LOOKALIKE_ABSENT, Gold, Segment
from stories.names import is_named, names_in
from stories.readers.load import is_skeleton, read_stories, story_of_skeleton
from stories.readers.trackb import skeleton_beside
from stories.skeletons.prompts import inserted_looks, write_prompt
from stories.skeletons.schema import Skeleton, beats, errors_in, read_skeleton
from stories.skeletons.stresses import coverage_warnings
from stories.story import Story


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "warning"]
    message: str


@dataclass
class StoryCheck:
    path: Path
    story: Story | None = None
    #: The remaining stories, if the file holds several.
    others: list[Story] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def note(self, severity: Literal["error", "warning"], place: str, cause: str) -> None:
        self.findings.append(Finding(severity, f"{self.path}: {place}: {cause}."))


def check_story(path: Path) -> StoryCheck:
    """Check a story. If its benchmark folder has its skeleton, check that, which reveals more."""
    notices: dict[str, bool] = {}
    with log_to(notices.__setitem__):
        check = _check_file(path)
        if check.story and (skeleton := skeleton_beside(path)):
            check = _check_file(skeleton)
    check.findings += [Finding("warning", message) for message in notices]
    return check


def _check_file(path: Path) -> StoryCheck:
    check = StoryCheck(path)
    places: dict[int, str] = {}
    try:
        if is_skeleton(path):
            skeleton = read_skeleton(path)
            for place, cause in errors_in(skeleton):
                check.note("error", place, cause)
            if check.findings:
                return check
            check.story = story_of_skeleton(skeleton, path)
            places = {beat.index: beat.place for beat in beats(skeleton)}
            for place, cause in _ignored_changes(skeleton):
                check.note("warning", place, cause)
        else:
            check.story, *check.others = read_stories(path)
    except MemreelError as error:
        check.findings.append(Finding("error", str(error)))
        return check
    gold = check.story.gold
    if gold and not (check.story.is_film or gold.dataset):
        for index, segment in enumerate(gold.segments):
            for cause in _segment_warnings(gold, segment):
                check.note("warning", places.get(index, segment.segment_id), cause)
        for name in _unnamed_entities(gold):
            check.note("warning", "whole story", f"no action names {name} where it is required")
        for cause in coverage_warnings(gold.summary):
            check.note("warning", "whole story", cause)
    return check


def _ignored_changes(skeleton: Skeleton) -> Iterator[tuple[str, str]]:
    for beat in beats(skeleton):
        on_screen_now = {item.eid for item in beat.present if not item.is_flashback}
        for event in beat.events:
            if event.type == "state_change" and event.eid not in on_screen_now:
                name = skeleton.entities[event.eid].name
                cause = f"{name} ({event.eid}) is absent, so its state change is ignored"
                yield beat.place, f"{cause}; add it to `present`"


def _unnamed_entities(gold: Gold) -> list[str]:
    """List the entities that none of their shots names, so that no memory can know of them."""
    actions: dict[str, list[str]] = defaultdict(list)
    for segment in gold.segments:
        for entry in segment.cast:
            actions[entry.eid].append(segment.action)
    names = {eid: gold.entities[eid].name for eid in actions}
    return [f"{n} ({e})" for e, n in names.items() if not is_named(n, "\n".join(actions[e]))]


def _segment_warnings(gold: Gold, segment: Segment) -> Iterator[str]:
    names = {eid: entity.name for eid, entity in gold.entities.items()}
    label = {eid: f"{name} ({eid})" for eid, name in names.items()}
    cast = {entry.eid for entry in segment.cast}
    forbidden = {ban.eid for ban in segment.forbidden}
    # Naming a removed entity is a stress, not a mistake.
    removed = {ban.eid for ban in segment.forbidden if ban.reason != LOOKALIKE_ABSENT}
    named = _named_in(segment.action, names)

    for eid in named:
        if eid not in cast | removed:
            yield f"{label[eid]} is named in the action but absent from the cast"
    for owner, look in inserted_looks(gold, segment).items():
        for eid in _named_in(look, names):
            if eid in forbidden:
                yield f"the look of {label[owner]} names {label[eid]}, which is forbidden here"
    for eid in write_prompt(gold, segment)[1]:
        yield f"{label[eid]} is not named in the action, so its look never reaches the prompt"
    for entry in segment.cast:
        if entry.eid in forbidden:
            yield f"{label[entry.eid]} is both required and forbidden"
        if entry.anchor and entry.anchor.type == "temporal" and entry.eid in named:
            yield f"{label[entry.eid]} has a temporal anchor, but its name gives it away"
    for active in segment.lookalike_active or []:
        for eid in active.present_members:
            if eid not in cast:
                yield f"{label[eid]} is an on-screen look-alike but absent from the cast"


def _named_in(text: str, names: Mapping[str, str]) -> list[str]:
    """Return the ids named as whole words. A name inside a longer name does not count."""
    # Skip lower-case matches: "will" and "rose" are not the names Will and Rose.
    mentioned = {
        name
        for name, (start, end) in names_in(names.values(), text)
        if name.islower() or not text[start:end].islower()
    }
    return [eid for eid, name in names.items() if name in mentioned]
