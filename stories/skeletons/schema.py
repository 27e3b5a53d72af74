"""The schema of a skeleton: the form in which a story is written."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from stories.gold import Anchor, Kind, lowered
from stories.story import MAX_SHOTS
from stories.textfiles import read_document, validated


class _Written(BaseModel):
    # A misspelt `events` would silently keep the dead alive, so unknown fields are refused.
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_comments_and_blanks(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        fields = {lowered(key): item for key, item in value.items() if not str(key).startswith("_")}
        # An optional field that was left empty takes its default.
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {k: item for k, item in fields.items() if item is not None or k not in optional}


def _shorthand_for(field: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {field: value} if isinstance(value, str) else value)


class DeclaredEntity(_Written):
    name: str = Field(min_length=1)
    kind: Kind
    appearance: str | None = None
    states: dict[str, str] | None = None
    initial_state: str | None = None
    #: Of its first look.
    pictures: Annotated[list[str], BeforeValidator(lambda p: [p] if isinstance(p, str) else p)] = []

    @model_validator(mode="after")
    def _has_a_look(self) -> Self:
        if not self.appearance and not self.states:
            raise ValueError("give either `appearance` or `states`")
        return self


class Presence(_Written):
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


class Event(_Written):
    type: Annotated[Literal["state_change", "remove"], BeforeValidator(lowered)]
    eid: str
    to: str | None = None
    reason: str = "removed"
    shown: bool = True
    at: int = 0


class Pair(_Written):
    pair: list[str] = Field(min_length=2, max_length=2)
    features: dict[str, str] = {}
    note: str | None = None


class PairOnScreen(_Written):
    pair: list[str]
    members: list[str]


Present = list[Annotated[Presence, _shorthand_for("eid")]]


class Action(_Written):
    action: str = Field(min_length=1)
    #: In seconds. A `start` in every action makes it the story of a real film.
    start: float | None = Field(None, ge=0, allow_inf_nan=False)
    duration: float | None = Field(None, gt=0, allow_inf_nan=False)
    present: Present | None = None
    events: list[Event] = []
    lookalike_present: PairOnScreen | None = None


class Scene(_Written):
    id: str
    setting: str = ""
    present: Present = []
    actions: list[Annotated[Action, _shorthand_for("action")]]
    lookalike_present: PairOnScreen | None = None
    events: list[Event] = []


class Skeleton(_Written):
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
    def _is_within_the_limit(self) -> Self:
        if sum(len(scene.actions) for scene in self.scenes) > MAX_SHOTS:
            raise ValueError(f"it has more than the limit of {MAX_SHOTS:,} shots; split it")
        return self

    def first_state(self, eid: str) -> str | None:
        declared = self.entities[eid]
        labels = self.state_machines.get(eid) or declared.states or ()
        return declared.initial_state or next(iter(labels), None)


def read_skeleton(path: Path) -> Skeleton:
    return validated(Skeleton, read_document(path), path)
