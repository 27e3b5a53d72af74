"""A film's entities and segments, and the benchmark's `vlm_output.json` form of them."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from memreel.common.errors import MemreelError
from memreel.common.user_files import read_document, validated
from stories.gold import Kind, OptionalText, lowered
from stories.readers.film import FilmFiles, event_time, index_files
from stories.story import MAX_SHOTS
from testbed.video.cuts import Span

CHANGE_KINDS = (
    "destroyed", "consumed", "broken", "acquired", "attached", "detached", "appearance_changed",
)  # fmt: skip
#: For each kind: the key of its list in a draft, and its id prefix.
KINDS: dict[Kind, tuple[str, str]] = {
    "character": ("characters", "char"),
    "prop": ("props", "prop"),
    "location": ("locations", "loc"),
}
Text = Annotated[str, StringConstraints(min_length=1)]


class _Lenient(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True)


class StateChange(_Lenient):
    seconds: float
    state_change_kind: Annotated[str, BeforeValidator(lowered)]
    description: OptionalText = ""


class DraftEntity(_Lenient):
    id: Text = Field(validation_alias=AliasChoices("id", "char_id", "prop_id", "loc_id"))
    kind: Kind = "character"
    name: Text
    description: OptionalText = ""
    identity_scope: str = "individual"
    state_changes: list[StateChange] = []


@dataclass(frozen=True)
class DraftSegment:
    span: Span
    action: str
    present: tuple[str, ...]


@dataclass
class Draft:
    entities: dict[str, DraftEntity] = field(default_factory=dict)
    segments: list[DraftSegment] = field(default_factory=list)

    def named(self, name: str) -> DraftEntity | None:
        key = " ".join(name.split()).casefold()
        return next((e for e in self.entities.values() if key in (e.name.casefold(), e.id)), None)

    def add(self, name: str, kind: Kind, description: str = "") -> DraftEntity:
        """Return the entity with that name, creating it if needed."""
        if existing := self.named(name):
            return existing
        used_ids = {*self.entities, *(eid for segment in self.segments for eid in segment.present)}
        numbers = count(1 + sum(entity.kind == kind for entity in self.entities.values()))
        eid = next(e for n in numbers if (e := f"{KINDS[kind][1]}_{n:03d}") not in used_ids)
        scope = "scene" if kind == "location" else "individual"
        fields = {"id": eid, "kind": kind, "name": " ".join(name.split()), "identity_scope": scope}
        self.entities[eid] = DraftEntity.model_validate(fields | {"description": description})
        return self.entities[eid]

    def plain_prompt(self, present: Iterable[str]) -> str:
        """Name the cast, and nothing else."""
        cast = [self.entities[eid] for eid in sorted({*present} & self.entities.keys())]
        who = ", ".join(entity.name for entity in cast if entity.kind != "location")
        where = ", ".join(entity.name for entity in cast if entity.kind == "location")
        return f"{who or 'Nobody known'}{f', at {where}' if where else ''}."

    def is_plain(self, segment: DraftSegment) -> bool:
        return segment.action == self.plain_prompt(segment.present)

    def index_at(self, span: Span) -> int | None:
        """Find the segment with that span, or else the one that now contains its midpoint."""
        for time in (span[0], sum(span) / 2):
            index = bisect_right(self.segments, time, key=lambda segment: segment.span[0]) - 1
            if index >= 0 and self.segments[index].span == span:
                return index
        return index if index >= 0 and time < self.segments[index].span[1] else None

    def document(self) -> dict[str, Any]:
        lists = {
            plural: [
                {f"{prefix}_id": e.id} | e.model_dump(exclude={"id", "kind"}, exclude_none=True)
                for e in self.entities.values()
                if e.kind == kind
            ]
            for kind, (plural, prefix) in KINDS.items()
        }
        segments = [
            dict(zip(("start_seconds", "end_seconds"), s.span, strict=True))
            | {"action": s.action, "present_entity_ids": s.present}
            for s in self.segments
        ]
        return lists | {"screenplay": {"scenes": [{"visual_segments": segments}]}}


class _Segment(_Lenient):
    start_seconds: float
    end_seconds: float
    action: OptionalText
    dialogue_or_audio: OptionalText = ""
    present_entity_ids: list[Text]


class _Scene(_Lenient):
    loc_id: OptionalText = ""
    visual_segments: list[_Segment]


class _Screenplay(_Lenient):
    scenes: list[_Scene]


class _Document(_Lenient):
    characters: list[DraftEntity]
    props: list[DraftEntity] = []
    locations: list[DraftEntity] = []
    screenplay: _Screenplay


def read_draft(path: Path) -> Draft:
    """Read a `vlm_output.json`, or a folder of gold that is to be frozen again."""
    draft = _from_gold(path) if path.is_dir() else draft_of(read_document(path), path)
    draft.segments.sort(key=lambda segment: segment.span)
    if not 0 < len(draft.segments) <= MAX_SHOTS:
        raise MemreelError(f"{path} needs 1 to {MAX_SHOTS:,} segments.")
    starts = [segment.span[0] for segment in draft.segments]
    for index, (start, end) in enumerate(segment.span for segment in draft.segments):
        if not 0 <= start < end or start in starts[index + 1 : index + 2]:
            raise MemreelError(
                f"{path}: the segment from {start:g} to {end:g} s is empty, reversed, or starts "
                "at the same time as another. Correct its times."
            )
    return draft


def draft_of(document: object, path: Path) -> Draft:
    parsed, draft = validated(_Document, document, path), Draft()
    for kind, (plural, _) in KINDS.items():
        for entity in getattr(parsed, plural):
            if entity.id in draft.entities:
                raise MemreelError(f"{path} uses the id {entity.id} twice. Change one of them.")
            draft.entities[entity.id] = entity.model_copy(update={"kind": kind})
    for scene in parsed.screenplay.scenes:
        for s in scene.visual_segments:
            present = dict.fromkeys(filter(None, [*s.present_entity_ids, scene.loc_id]))
            action = f"{s.action} ({s.dialogue_or_audio})" if s.dialogue_or_audio else s.action
            span = round(s.start_seconds, 3), round(s.end_seconds, 3)
            draft.segments.append(DraftSegment(span, action, tuple(present)))
    return draft


def _from_gold(folder: Path) -> Draft:
    if len(indexes := index_files(folder)) != 1:
        raise MemreelError(f"{folder} must hold one film's gold. Or give a vlm_output.json.")
    files, draft = FilmFiles.read(indexes[0]), Draft()
    spans = {span.chunk_id: span.seconds_span for span in files.index.chunks}
    for entry in files.registry.entities:
        changes = [
            StateChange(seconds=event_time(event, spans), state_change_kind=kind, description=what)
            for event in entry.state_events
            for kind, _, what in [event.description.partition(": ")]
        ]
        fields = entry.model_dump() | {"id": entry.entity_id, "state_changes": changes}
        draft.entities[entry.entity_id] = validated(DraftEntity, fields, folder)
    draft.segments = [
        DraftSegment(spans[c.chunk_id], c.prompt, tuple(c.present)) for c in files.chunks
    ]
    return draft
