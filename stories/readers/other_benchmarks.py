"""Readers for LongStory-Online, EntityBench, StoryMem and LongLive. Prompts stay verbatim."""

import io
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from memreel.common.errors import MemreelError
from memreel.common.user_files import parsed_json, read_text, validated
from stories.gold import OptionalText
from stories.names import is_named
from stories.readers import plain
from stories.skeletons.compiler import compile_skeleton
from stories.skeletons.prompts import story_from_gold
from stories.skeletons.schema import Skeleton
from stories.story import Story

_MAX_STORIES = 10_000
_KINDS = {"characters": "character", "objects": "prop", "places": "location"}


class _Card(BaseModel):
    name: str
    description: str = ""


class _Setup(BaseModel):
    title: OptionalText = ""
    cast: list[_Card] = []


class _Entity(BaseModel):
    name: str
    kind: str
    identity: str
    initial: dict[str, str] = {}


class _Place(BaseModel):
    name: str
    look: str


class _Bible(BaseModel):
    entities: dict[str, _Entity] = {}
    locations: dict[str, _Place] = {}


class _Change(BaseModel):
    entity: str
    attr: str
    value: str


class _Annotation(BaseModel):
    scene: str | None = None
    present: list[str] = []
    changes: list[_Change] = []


class _Shot(BaseModel):
    prompt: str
    annotation: _Annotation = _Annotation()


class _LongStory(BaseModel):
    id: str
    setup: _Setup
    bible: _Bible = _Bible()
    shots: list[_Shot]


class _Scene(BaseModel):
    scene_num: int
    video_prompts: list[str]
    cut: list[bool] | None = None


class _Script(BaseModel):
    story_name: str = ""
    scenes: list[_Scene]
    entity_schedule: dict[str, dict[str, list[str]]] | None = None
    entity_descriptions: dict[str, _Card] = {}


def read_longstory(path: Path, document: Any, prompt_mode: str) -> Story:
    source = validated(_LongStory, document, path)
    if prompt_mode == "description_only":
        raise MemreelError(f"{path} takes prompt_mode=name_anchored or description_provided.")
    cards = source.setup.cast if prompt_mode == "description_provided" else []
    entities: dict[str, Any] = {}
    actions = list(_longstory_actions(source, entities))
    for action in actions:
        descriptions = [card.description for card in cards if is_named(card.name, action["action"])]
        action["action"] = "\n\n".join([action["action"], *descriptions])
    return compile_story(path, "LongStory-Online", source.id, source.setup.title, entities, actions)


def _longstory_actions(source: _LongStory, entities: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each shot's action, and fill `entities`, with a state for each look shown."""
    attributes = {eid: dict(entity.initial) for eid, entity in source.bible.entities.items()}
    current_states: dict[str, str] = {}
    for shot in source.shots:
        annotation, events = shot.annotation, []
        for change in annotation.changes:
            attributes.setdefault(change.entity, {})[change.attr] = change.value
        present = list(dict.fromkeys(annotation.present))
        for eid in present:
            if eid in source.bible.entities:
                entity = source.bible.entities[eid]
                # Placement is not part of a look, and often contradicts the prompt.
                details = (text for name, text in attributes[eid].items() if name != "placement")
                look = "; ".join([entity.identity.rstrip("."), *details])
                kind = "character" if entity.kind == "character" else "prop"
                states = entities.setdefault(
                    eid, {"name": entity.name, "kind": kind, "states": {}}
                )["states"]
                label = next((k for k in states if states[k] == look), f"look_{len(states)}")
                states[label] = look
                if current_states.setdefault(eid, label) != label:
                    events.append({"type": "state_change", "eid": eid, "to": label})
                current_states[eid] = label
        if key := annotation.scene:
            plain_name = key.replace("_", " ")
            place = source.bible.locations.get(key, _Place(name=plain_name, look=plain_name))
            present.append(eid := f"{key}_place" if key in source.bible.entities else key)
            entities[eid] = {"name": place.name, "kind": "location", "appearance": place.look}
        yield {"action": shot.prompt, "present": present, "events": events}


def read_script(path: Path, document: Any) -> Story:
    """Read StoryMem's script, or EntityBench's, which adds who is in each shot."""
    script = validated(_Script, document, path)
    marks = []
    for scene in script.scenes:
        cuts = [True] * len(scene.video_prompts) if scene.cut is None else scene.cut
        if len(cuts) != len(scene.video_prompts):
            raise MemreelError(f"{path}: scene {scene.scene_num} needs one `cut` for each prompt.")
        marks += [(cut, scene.scene_num) for cut in cuts]
    story = _script_story(path, script)
    marked = zip(story.prompts, marks, strict=True)
    return replace(story, prompts=tuple(replace(p, cut=c, scene=s) for p, (c, s) in marked))


def _script_story(path: Path, script: _Script) -> Story:
    shots = {
        f"{scene.scene_num}:{number}": prompt
        for scene in script.scenes
        for number, prompt in enumerate(scene.video_prompts, start=1)
    }
    prompts = [prompt for scene in script.scenes for prompt in scene.video_prompts]
    if script.entity_schedule is None:
        return replace(plain.from_list(path, prompts), title=script.story_name)
    if shots.keys() != script.entity_schedule.keys() or len(shots) < len(prompts):
        raise MemreelError(f"{path}: entity_schedule and scenes list different shots.")
    descriptions = {card.name: card.description for card in script.entity_descriptions.values()}
    entities: dict[str, Any] = {}
    ids: dict[tuple[str, str], str] = {}
    actions = []
    for key, prompt in shots.items():
        scheduled = script.entity_schedule[key]
        cast = dict.fromkeys(
            (k, n) for group, k in _KINDS.items() for n in scheduled.get(group, ())
        )
        for kind, name in cast:
            eid = ids.setdefault((kind, name), f"E{len(ids) + 1}")
            entities[eid] = {
                "name": name,
                "kind": kind,
                "appearance": descriptions.get(name) or name,
            }
        actions.append({"action": prompt, "present": [ids[entity] for entity in cast]})
    return compile_story(path, "EntityBench", path.stem, script.story_name, entities, actions)


def compile_story(
    path: Path, dataset: str, name: str, title: str, entities: Mapping[str, Any], actions: list[Any]
) -> Story:
    fields = {"story_id": name, "title": title, "write_looks": False, "entities": entities}
    skeleton = validated(Skeleton, fields | {"scenes": [{"id": "S1", "actions": actions}]}, path)
    metadata = {
        "dataset": dataset,
        "notes_absences": False,
        "built_from": path.name,
        "warnings": [],
    }
    story = story_from_gold(compile_skeleton(skeleton, path).model_copy(update=metadata))
    return story if entities else replace(story, gold=None)


def read_story_lines(path: Path) -> list[Story]:
    """Read LongLive's and MemFlow's `{"prompts": [...]}` lines. Several are numbered from 0."""
    numbered = ((n, line) for n, line in enumerate(io.StringIO(read_text(path)), 1) if line.strip())
    lines = list(itertools.islice(numbered, _MAX_STORIES + 1))
    if not 0 < len(lines) <= _MAX_STORIES:
        raise MemreelError(f"{path} must hold 1 to {_MAX_STORIES:,} stories, one a line.")
    stories = []
    for index, (number, line) in enumerate(lines):
        try:
            fields = parsed_json(line)
        except ValueError:
            fields = None
        if not (isinstance(fields, dict) and isinstance(fields.get("prompts"), list)):
            raise MemreelError(f'{path}, line {number}: expected {{"prompts": ["…", "…"]}}.')
        story = plain.from_mapping(path, fields)
        stories.append(replace(story, id=f"{story.id}_{index:02d}") if lines[1:] else story)
    return stories
