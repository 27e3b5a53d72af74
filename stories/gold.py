"""Gold: who must and must not appear in each segment, in VMem-Bench's Track B schema."""

import difflib
import re
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

GOLD_VERSION = "trackB-gt-2.0"
LOOKALIKE_ABSENT = "lookalike_absent"


def lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Kind = Annotated[Literal["character", "prop", "location"], BeforeValidator(lowered)]
Op = Literal["introduce", "recall", "recall_after_gap", "persist", "transform"]

#: The validation context for a run's saved gold, which must load as it did when it was scored.
SAVED = "saved"


class AnyCase(BaseModel):
    """A model that accepts field names in any letter case, and rejects misspelt ones."""

    @model_validator(mode="before")
    @classmethod
    def _normalise_field_names(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict) or data.keys() <= cls.model_fields.keys():
            return data
        fields = dict(data)
        unset = tuple(name for name in cls.model_fields if not data.get(name))
        for key in data.keys() - cls.model_fields.keys():
            if (name := re.sub(r"[\s-]+", "_", str(key).strip().lower())) in unset:
                fields[name] = fields.pop(key)
            elif name in cls.model_fields:
                raise ValueError(f"{key!r} and {name!r} are both given; keep one")
            elif info.context != SAVED and (suggestion := _close_match(name, unset)):
                raise ValueError(
                    f"the field {key!r} is unknown. Did you mean {suggestion!r}? Rename it"
                )
        return fields


@lru_cache
def _close_match(name: str, candidates: tuple[str, ...]) -> str | None:
    return next(iter(difflib.get_close_matches(name, candidates, 1, 0.8)), None)


#: YAML reads a field that was left empty as null.
OptionalText = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class _GoldModel(AnyCase):
    model_config = ConfigDict(frozen=True, extra="allow")


class Entity(_GoldModel):
    name: str = Field(min_length=1)
    kind: Kind
    appearance: str | None = None
    states: dict[str, str] | None = None
    initial_state: str | None = None
    #: In a real film, the times in seconds at which its state changes.
    changes_at: list[float] | None = None

    @property
    def looks(self) -> dict[str, str]:
        """Every look by state label."""
        return self.states or {"default": self.appearance or ""}

    @property
    def first_look(self) -> str:
        return self.looks.get(self.initial_state or "") or next(iter(self.looks.values()))


class State(_GoldModel):
    label: str
    appearance: str
    flashback: bool | None = None


class Anchor(_GoldModel):
    type: str
    phrase: str | None = None
    resolves_to: str | None = None


class CastEntry(_GoldModel):
    eid: str
    op: Op
    state: State | None = None
    gap: int | None = None
    last_seen: str | None = None
    confusable_with: str | None = None
    count: int | None = None
    anchor: Anchor | None = None
    #: A flashback to the first look. A flashback to a named look is marked in `state`.
    flashback: bool | None = None

    @property
    def changed(self) -> bool:
        """Whether the entity should now show a look other than its first."""
        return self.state is not None and not self.state.flashback


class Forbidden(_GoldModel):
    eid: str
    reason: str
    grounded_by: str | None = None
    reference_indirect: bool | None = None


class ActivePair(_GoldModel):
    pair: list[str]
    features: dict[str, str] = {}
    present_members: list[str] = []


class Segment(_GoldModel):
    segment_id: str
    scene_id: str = ""
    duration_sec: float = 5.0
    #: The segment's start time, in a real film.
    start_sec: float | None = None
    #: The benchmark's mark of a scene's first shot. It says nothing about frames.
    transition: str = "cut"
    #: False where the shot continues from the last frame of the one before.
    cut: bool | None = None
    action: str = ""
    memory_probes: list[str] = []
    cast: list[CastEntry]
    forbidden: list[Forbidden] = []
    lookalike_active: list[ActivePair] | None = None


class Params(_GoldModel):
    segment_sec: float = 5.0
    gap_long_threshold: int = 30
    avoidance_probe_window: int = 4


class PresenceError(_GoldModel):
    """The share of a film's segments whose cast is still wrong, with its 95% interval."""

    share: float
    lo: float
    hi: float
    #: The random sample behind the estimate: its size, and how many segments needed correcting.
    sampled: int
    wrong: int
    probability: float


class Annotation(_GoldModel):
    """How `memreel annotate` made a film's gold."""

    film_sha256: str
    #: None in a draft.
    signed_by: Literal["person", "model"] | None = None
    presence_error: PresenceError | None = None
    #: True if most prompts only list the cast.
    has_plain_prompts: bool = False


class Gold(_GoldModel):
    story_id: str
    gt_version: str = GOLD_VERSION
    title: OptionalText = ""
    premise: OptionalText = ""
    built_from: str = ""
    #: The collection that it comes from, by which results can be split.
    dataset: str | None = None
    machine_drafted: bool | None = None
    annotation: Annotation | None = None
    #: False if forbidden entities were not annotated, so that precision is unknown.
    notes_absences: bool | None = None
    #: False where the prompts are the actions as written.
    write_looks: bool | None = None
    params: Params = Params()
    entities: dict[str, Entity]
    state_machines: dict[str, list[str]] = {}
    lookalike_pairs: list[dict[str, Any]] = []
    segments: list[Segment]
    summary: dict[str, Any] = {}
    warnings: list[str] = []

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        seen_ids: set[str] = set()
        for segment in self.segments:
            eids = [entry.eid for entry in segment.cast] + [ban.eid for ban in segment.forbidden]
            eids += [entry.confusable_with for entry in segment.cast if entry.confusable_with]
            for eid in eids:
                if eid not in self.entities:
                    raise ValueError(f"{segment.segment_id} names the unknown entity {eid}")
            for entry in segment.cast:
                if entry.last_seen and entry.last_seen not in seen_ids:
                    raise ValueError(f"{segment.segment_id}: last_seen is not an earlier segment")
            if segment.segment_id in seen_ids:
                raise ValueError(f"the segment id {segment.segment_id} is used twice")
            seen_ids.add(segment.segment_id)
        return self

    def document(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)
