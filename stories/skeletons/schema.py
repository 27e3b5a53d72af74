"""The skeleton format in which stories are written: its schema, loading and validation.

The models check each field. `beats` flattens a skeleton into shots, and `errors_in` checks that
they are consistent with one another and with the declared entities.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from memreel.common.user_files import read_document, validated
from stories.gold import Anchor, Kind, lowered
from stories.story import MAX_SHOTS, segment_id


class _SkeletonModel(BaseModel):
    # A misspelt `events` would silently keep the dead alive, so unknown fields are refused.
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_comments_and_blanks(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        fields = {lowered(key): item for key, item in value.items() if not str(key).startswith("_")}
        # An optional field that was left empty takes its default.
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {k: item for k, item in fields.items() if item is not None or k not in optional}


def _shorthand_for(field: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {field: value} if isinstance(value, str) else value)


class DeclaredEntity(_SkeletonModel):
    name: str = Field(min_length=1)
    kind: Kind
    appearance: str | None = None
    states: dict[str, str] | None = None
    initial_state: str | None = None
    #: Paths to pictures of its first look.
    pictures: Annotated[list[str], BeforeValidator(lambda p: [p] if isinstance(p, str) else p)] = []

    @model_validator(mode="after")
    def _check_has_look(self) -> Self:
        if not self.appearance and not self.states:
            raise ValueError("give either `appearance` or `states`")
        return self


class Presence(_SkeletonModel):
    eid: str
    count: int | None = Field(None, ge=1)
    confusable_with: str | None = None
    #: The earlier state that a flashback shows.
    state: str | None = None
    anchor: Anchor | None = None
    #: Marks a flashback where there is no state to name.
    flashback: bool = False

    @property
    def is_flashback(self) -> bool:
        return self.flashback or bool(self.state)


class Event(_SkeletonModel):
    type: Annotated[Literal["state_change", "remove"], BeforeValidator(lowered)]
    eid: str
    to: str | None = None
    reason: str = "removed"
    shown: bool = True
    at: int = 0


class Pair(_SkeletonModel):
    pair: list[str] = Field(min_length=2, max_length=2)
    features: dict[str, str] = {}
    note: str | None = None


class PairOnScreen(_SkeletonModel):
    pair: list[str]
    members: list[str]


Present = list[Annotated[Presence, _shorthand_for("eid")]]


class Action(_SkeletonModel):
    action: str = Field(min_length=1)
    #: In seconds. A `start` in every action makes it the story of a real film.
    start: float | None = Field(None, ge=0, allow_inf_nan=False)
    duration: float | None = Field(None, gt=0, allow_inf_nan=False)
    #: False continues from the last frame of the shot before.
    cut: bool = True
    present: Present | None = None
    events: list[Event] = []
    lookalike_present: PairOnScreen | None = None


class Scene(_SkeletonModel):
    id: str
    setting: str = ""
    present: Present = []
    actions: list[Annotated[Action, _shorthand_for("action")]]
    lookalike_present: PairOnScreen | None = None
    events: list[Event] = []


class Skeleton(_SkeletonModel):
    story_id: str
    title: str = ""
    premise: str = ""
    #: `memreel story draft` wrote it, and nobody has corrected it.
    machine_drafted: bool = False
    #: False leaves the actions as they are written.
    write_looks: bool = True
    segment_sec: float = Field(5.0, gt=0, allow_inf_nan=False)
    gap_long_threshold: int = Field(30, ge=1)
    avoidance_probe_window: int = Field(4, ge=0)
    probe_target_default: int = 4
    probe_targets: dict[str, int] = {}
    entities: dict[str, DeclaredEntity]
    state_machines: dict[str, list[str]] = {}
    lookalike_pairs: list[Pair] = []
    scenes: list[Scene] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_shot_limit(self) -> Self:
        if sum(len(scene.actions) for scene in self.scenes) > MAX_SHOTS:
            raise ValueError(f"it has more than the limit of {MAX_SHOTS:,} shots; split it")
        return self

    def first_state(self, eid: str) -> str | None:
        declared = self.entities[eid]
        labels = self.state_machines.get(eid) or declared.states or ()
        return declared.initial_state or next(iter(labels), None)


@dataclass(frozen=True)
class Beat:
    """One action, with what it inherits from its scene."""

    index: int
    place: str
    scene_id: str
    opens_scene: bool
    action: str
    present: list[Presence]
    events: list[Event]
    lookalike: PairOnScreen | None
    start: float | None
    duration: float
    cut: bool


def read_skeleton(path: Path) -> Skeleton:
    return validated(Skeleton, read_document(path), path)


def beats(skeleton: Skeleton) -> Iterator[Beat]:
    index = 0
    for scene_index, scene in enumerate(skeleton.scenes):
        for position, action in enumerate(scene.actions):
            overrides_pair = "lookalike_present" in action.model_fields_set
            yield Beat(
                index=index,
                place=f"scenes[{scene_index}].actions[{position}] "
                f"(scene {scene.id}, {segment_id(index)})",
                scene_id=scene.id,
                opens_scene=position == 0,
                action=action.action,
                present=scene.present if action.present is None else action.present,
                events=[event for event in scene.events if event.at == position] + action.events,
                lookalike=action.lookalike_present if overrides_pair else scene.lookalike_present,
                start=action.start,
                duration=action.duration or skeleton.segment_sec,
                cut=action.cut,
            )
            index += 1


def errors_in(skeleton: Skeleton) -> Iterator[tuple[str, str]]:
    """Yield the place and cause of every error."""
    yield from _declaration_errors(skeleton)
    removed: set[str] = set()
    states = {eid: skeleton.first_state(eid) for eid in skeleton.entities}
    for beat in beats(skeleton):
        causes = [
            *_cast_errors(skeleton, beat, removed),
            *_flashback_errors(skeleton, beat, states),
            *_event_errors(skeleton, beat),
            *_pair_errors(skeleton, beat),
            *_state_change_errors(beat, states),
        ]
        yield from ((beat.place, cause) for cause in causes)
        removed |= {event.eid for event in beat.events if event.type == "remove"}


def _declaration_errors(skeleton: Skeleton) -> Iterator[tuple[str, str]]:
    for eid, entity in skeleton.entities.items():
        for cause in _reference_errors(skeleton, eid, entity.initial_state):
            yield f"entities.{eid}", cause
    for eid, labels in skeleton.state_machines.items():
        causes = (cause for label in labels for cause in _reference_errors(skeleton, eid, label))
        yield from ((f"state_machines.{eid}", cause) for cause in dict.fromkeys(causes))
    for index, declared in enumerate(skeleton.lookalike_pairs):
        for eid in declared.pair:
            yield from (
                (f"lookalike_pairs[{index}]", cause) for cause in _reference_errors(skeleton, eid)
            )
    for index, scene in enumerate(skeleton.scenes):
        place = f"scenes[{index}] (scene {scene.id})"
        if not scene.actions:
            yield place, "the scene is empty; give it an action"
        for event in scene.events:
            if not 0 <= event.at < len(scene.actions):
                yield place, f"`at: {event.at}` is out of range; its actions count from 0"


def _cast_errors(skeleton: Skeleton, beat: Beat, removed: set[str]) -> Iterator[str]:
    for item in beat.present:
        yield from _reference_errors(skeleton, item.eid, item.state)
        yield from _reference_errors(skeleton, item.confusable_with)
        yield from _reference_errors(skeleton, item.anchor.resolves_to if item.anchor else None)
        if item.eid in removed and not item.is_flashback:
            yield (
                f"{item.eid} was removed earlier. If this is a flashback, list it as "
                f"{{eid: {item.eid}, flashback: true}}"
            )
    for eid, count in Counter(item.eid for item in beat.present).items():
        if count > 1:
            yield f"{eid} is listed twice in `present`; use `count` for several"


def _flashback_errors(
    skeleton: Skeleton, beat: Beat, states: Mapping[str, str | None]
) -> Iterator[str]:
    for item in beat.present:
        lacks_state = item.flashback and not item.state and item.eid in states
        if lacks_state and states[item.eid] != skeleton.first_state(item.eid):
            yield f"{item.eid} has changed its look; give the `state` that the flashback shows"


def _event_errors(skeleton: Skeleton, beat: Beat) -> Iterator[str]:
    present = {item.eid for item in beat.present}
    for event in beat.events:
        yield from _reference_errors(skeleton, event.eid, event.to)
        if event.type == "state_change" and event.to is None:
            yield f"the state change of {event.eid} needs `to`"
        if event.type == "remove" and event.shown and event.eid not in present:
            yield f"{event.eid} is removed on screen but not present; add it, or `shown: false`"


def _state_change_errors(beat: Beat, states: dict[str, str | None]) -> Iterator[str]:
    """Yield an error for each change to the current state. Updates `states` in place."""
    on_screen_now = {item.eid for item in beat.present if not item.is_flashback}
    for event in beat.events:
        if event.to and event.eid in on_screen_now:
            if event.type == "state_change" and states.get(event.eid) == event.to:
                yield (
                    f"{event.eid} changes to {event.to!r}, which is its state already. If it "
                    "should start in another, name that as its `initial_state`"
                )
            states[event.eid] = event.to


def _pair_errors(skeleton: Skeleton, beat: Beat) -> Iterator[str]:
    if beat.lookalike is None:
        return
    pair = beat.lookalike.pair
    if pair not in [declared.pair for declared in skeleton.lookalike_pairs]:
        yield f"the pair {'/'.join(pair)} is not in `lookalike_pairs` (order matters)"
    for member in beat.lookalike.members:
        if member not in pair:
            yield f"{member} is not a member of the pair {'/'.join(pair)}"


def _reference_errors(
    skeleton: Skeleton, eid: str | None, state: str | None = None
) -> Iterator[str]:
    if eid is None:
        return
    if eid not in skeleton.entities:
        yield f"unknown entity {eid}; declare it under `entities`"
    elif state is not None and state not in (skeleton.entities[eid].states or {}):
        yield f"{eid} has no state {state!r}; add it to its `states`"
