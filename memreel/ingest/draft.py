"""Draft a story skeleton from a plain list of prompts, for the user to correct and compile."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from memories.ledger.record import Entry, Reader
from memories.ledger.tracker import EntityTracker
from memreel.common.errors import MemreelError
from memreel.config.build import Builder
from memreel.config.compose import compose_one
from memreel.config.overrides import Axis
from memreel.rollouts.callbacks import Callbacks
from stories import Story, load_stories
from stories.gold import Params
from stories.names import is_named
from testbed import Shot
from testbed.disk.outputs import publish

_MARK = "machine_drafted"
_HEADER = """\
# Machine-drafted from the prompts alone. Correct the entities, each `present` and the events, and
# then delete the line `machine_drafted`. Until then, every table says that the gold is a draft.
"""
_KINDS = {"person": "character", "thing": "prop", "place": "location"}


def draft_story(
    source: str, out: Path, axes: Sequence[Axis], callbacks: Callbacks
) -> dict[str, Any]:
    story, *others = load_stories(source)
    if others or out.suffix.lower() not in (".yaml", ".yml"):
        raise MemreelError("Give one story to draft, and an --out that ends in .yaml.")
    builder = Builder()
    reader = builder.build("reader", compose_one(axes).config["reader"])
    skeleton = check_and_draft(story, reader, builder, callbacks)
    text = yaml.safe_dump(skeleton, allow_unicode=True, sort_keys=False, default_flow_style=None)
    publish({out: _HEADER + text}, _MARK, [Path(source)])
    return skeleton


def check_and_draft(
    story: Story, reader: Reader, builder: Builder, callbacks: Callbacks
) -> dict[str, Any]:
    """Draft with progress, if the reader's components, which `builder` made, accept the story."""
    for component, _ in builder.parts:
        component.check()
        component.check_prompts([prompt.text for prompt in story.prompts])
    with callbacks.progress(len(story.prompts), f"reading {story.id}") as step:
        return draft_skeleton(story, reader, step)


def draft_skeleton(
    story: Story, reader: Reader, on_shot: Callable[[], object] = lambda: None
) -> dict[str, Any]:
    tracker = EntityTracker(reader)
    for index, prompt in enumerate(story.prompts):
        tracker.enter(Shot(index, prompt.text))
        on_shot()
    entries = _drop_scenery(
        [entry for entry in tracker.record.ledger if _is_relevant(entry, story)]
    )
    ids = {f"E{number}": entry for number, entry in enumerate(entries, start=1)}
    scenes: list[dict[str, Any]] = []
    place = None
    for shot, prompt in enumerate(story.prompts):
        present = [
            eid
            for eid, entry in ids.items()
            if shot in entry.shots or _is_mentioned_early(entry, shot, prompt.text)
        ]
        previous_place, place = place, next((e for e in present if ids[e].kind == "place"), None)
        if not scenes or place != previous_place:
            scenes.append({"id": f"S{len(scenes) + 1}", "actions": []})
        events = [event for eid, entry in ids.items() for event in _events(eid, entry, shot)]
        cast = [_presence(eid, ids[eid], shot) for eid in present]
        action: dict[str, Any] = {"action": prompt.text, "present": cast}
        if prompt.start is not None:
            action["start"] = prompt.start
        if not prompt.cut:
            action["cut"] = False
        if prompt.duration != Params().segment_sec:
            action["duration"] = prompt.duration
        scenes[-1]["actions"].append(action | ({"events": events} if events else {}))
    return {
        "story_id": story.id,
        _MARK: True,
        "write_looks": False,
        "probe_target_default": 0,
        "entities": {eid: _entity_spec(entry) for eid, entry in ids.items()},
        "scenes": scenes,
    }


def _is_mentioned_early(entry: Entry, shot: int, prompt: str) -> bool:
    """Return whether the prompt names a prop before the reader first recorded it."""
    is_early = entry.kind == "thing" and shot < min(entry.shots) and " " in entry.name
    return is_early and is_named(entry.name, prompt)


def _is_relevant(entry: Entry, story: Story) -> bool:
    """Return False for scenery: a prop seen once, with no name or bracketed description."""
    has_brackets = any(
        f"{opening}{entry.looks[0].description}" in story.prompts[min(entry.shots)].text
        for opening in "（("
    )
    has_name = not entry.name.islower() or (has_brackets and entry.looks[0].description)
    return bool(entry.kind != "thing" or len(entry.shots) > 1 or has_name)


def _drop_scenery(entries: Sequence[Entry]) -> list[Entry]:
    """Drop unnamed props if the story names most of its props, as in "the Water Jug"."""
    things = [entry for entry in entries if entry.kind == "thing"]
    unnamed = [thing for thing in things if thing.name.islower()]
    is_by_name = len(things) - len(unnamed) > max(2, len(unnamed))
    return [entry for entry in entries if not (is_by_name and entry in unnamed)]


def _entity_spec(entry: Entry) -> dict[str, Any]:
    looks = [look.description or entry.name for look in entry.looks]
    states = {f"look_{number}": look for number, look in enumerate(looks, start=1)}
    appearance = {"states": states} if looks[1:] else {"appearance": looks[0]}
    return {"name": entry.name, "kind": _KINDS[entry.kind], **appearance}


def _is_removed(entry: Entry, shot: int) -> bool:
    return entry.gone_since is not None and entry.gone_since < shot


def _presence(eid: str, entry: Entry, shot: int) -> str | dict[str, Any]:
    """Return a `present` item. A removed entity or an outdated look is marked a flashback."""
    looks = dict(enumerate(entry.looks, start=1))
    shown = next((n for n, look in looks.items() if shot in look.shots), 1)
    latest = max((n for n, look in looks.items() if look.shots[0] <= shot), default=1)
    if shown == latest and not _is_removed(entry, shot):
        return eid
    return {"eid": eid, "flashback": True} | ({"state": f"look_{shown}"} if entry.looks[1:] else {})


def _events(eid: str, entry: Entry, shot: int) -> Iterator[dict[str, Any]]:
    for number, look in enumerate(entry.looks[1:], start=2):
        if look.shots[0] == shot and not _is_removed(entry, shot):
            yield {"type": "state_change", "eid": eid, "to": f"look_{number}"}
    if entry.gone_since == shot:
        yield {"type": "remove", "eid": eid} | ({} if shot in entry.shots else {"shown": False})
