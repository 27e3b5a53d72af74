"""VMem-Bench's Track A: the gold of real films."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, field_validator

from memreel.common.errors import MemreelError
from memreel.common.user_files import read_document, validated
from stories.gold import Annotation, Entity, Gold, Kind
from stories.names import Span, mentions
from stories.readers.film_hashes import content_hash, layout_hash
from stories.story import Prompt, Story, segment_id

INDEX = "chunk_index.json"
PROMPT_MODES = ("name_anchored", "description_provided", "description_only")
ANNOTATIONS, REGISTRY = "chunk_annotations.json", "entity_registry.json"


class _File(BaseModel):
    schema_version: str
    movie_id: str

    @field_validator("schema_version")
    @classmethod
    def _check_version(cls, version: str) -> str:
        if not version.startswith("2."):
            raise ValueError(f"version {version} is unknown; Memreel reads 2.x")
        return version


class _Span(BaseModel):
    chunk_id: int
    seconds_span: tuple[float, float]


class _Chunk(_Span):
    prompt: str
    present: list[str]
    first_appearances: list[str] = []


class _Index(_File):
    chunks: list[_Span]
    layout_hash: str | None = None
    content_hash: str | None = None
    #: Relative to the gold's folder.
    film_path: str | None = None
    annotation: Annotation | None = None


class _Annotations(_File):
    chunks: list[_Chunk]


class _Event(BaseModel):
    chunk_id: int
    seconds: float | None = None
    description: str = ""


class _RegistryEntry(BaseModel):
    entity_id: str
    kind: Kind
    name: str
    description: str = ""
    state_events: list[_Event] = []


class _Registry(_File):
    entities: list[_RegistryEntry]


def index_files(folder: Path) -> list[Path]:
    """Find each film's index, from its `gold` folder up to the root of the dataset."""
    patterns = [INDEX, *(f"{'*/' * depth}gold/{INDEX}" for depth in range(4))]
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


@dataclass(frozen=True)
class FilmFiles:
    """The current contents of a film's three gold files."""

    index: _Index
    chunks: list[_Chunk]
    registry: _Registry
    #: Whether the files match the hashes that the index records.
    is_unchanged: bool

    @classmethod
    def read(cls, index_path: Path, language: str | None = None) -> Self:
        folder = _gold_folder(index_path.parent, language)
        paths = (index_path, folder / ANNOTATIONS, folder / REGISTRY)
        documents = [read_document(path) for path in paths]
        index = validated(_Index, documents[0], paths[0])
        chunks = validated(_Annotations, documents[1], paths[1]).chunks
        registry = validated(_Registry, documents[2], paths[2])
        if [chunk.chunk_id for chunk in chunks] != [span.chunk_id for span in index.chunks]:
            raise MemreelError(f"{paths[1]} and {index_path} list different chunks.")
        ids = [entity.entity_id for entity in registry.entities]
        layouts = {
            layout_hash((c.seconds_span for c in chunk_list), ids)
            for chunk_list in (index.chunks, chunks)
        }
        is_hashed = bool(index.content_hash or index.annotation)
        is_unchanged = (not index.layout_hash or layouts == {index.layout_hash}) and (
            not is_hashed or index.content_hash == content_hash(*documents)
        )
        return cls(index, chunks, registry, is_unchanged)


def refreeze_hint(gold: object) -> str:
    return f"Freeze it again: memreel annotate FILM --out NEW --draft {shlex.quote(str(gold))}"


def read_film(index_path: Path, language: str | None, prompt_mode: str) -> Story:
    files, folder = FilmFiles.read(index_path, language), index_path.parent
    index, chunks, registry = files.index, files.chunks, files.registry
    if not files.is_unchanged:
        raise MemreelError(f"{folder} no longer fits its hash. {refreeze_hint(folder)}")
    spans = {span.chunk_id: span.seconds_span for span in index.chunks}
    entities = {
        entry.entity_id: Entity(
            name=entry.name,
            kind=entry.kind,
            appearance=entry.description,
            changes_at=[event_time(event, spans) for event in entry.state_events] or None,
        )
        for entry in registry.entities
    }
    prompts = []
    next_starts = [*(start for start, _ in list(spans.values())[1:]), float("inf")]
    for chunk, next_start in zip(chunks, next_starts, strict=False):
        # Trim a segment that overlaps the next one, or its end would leak the future.
        start, end = spans[chunk.chunk_id][0], min(spans[chunk.chunk_id][1], next_start)
        if not 0 <= start < end:
            raise MemreelError(f"{index_path}: chunk {chunk.chunk_id} is empty or out of order.")
        text = _apply_prompt_mode(chunk.prompt, entities.values(), prompt_mode)
        prompts.append(Prompt(segment_id(chunk.chunk_id), text, round(end - start, 6), start))
    casts, first_appearances = [c.present for c in chunks], [c.first_appearances for c in chunks]
    gold = film_gold(
        index.movie_id, entities, prompts, casts, first_appearances, folder / ANNOTATIONS
    )
    # The benchmark's layout is <data set>/<film>/gold.
    is_in_dataset = not index.annotation and index_path.resolve().match("*/*/gold/*")
    dataset = index_path.resolve().parents[2].name if is_in_dataset else None
    gold = gold.model_copy(update={"dataset": dataset, "annotation": index.annotation})
    footage = (folder / index.film_path).resolve() if index.film_path else None
    return Story(index.movie_id, tuple(prompts), gold, footage=footage)


def _gold_folder(gold: Path, language: str | None) -> Path:
    folders = {"zh": gold, "en": gold / "variants" / "en"}
    present = {code: path for code, path in folders.items() if (path / ANNOTATIONS).is_file()}
    if language is None and present:
        return next(iter(present.values()))
    if language not in present:
        available = " and ".join(present) or f"no {ANNOTATIONS}"
        raise MemreelError(f"{gold} has {available}, and not language={language or 'zh'}.")
    return present[language]


def event_time(event: _Event, spans: Mapping[int, tuple[float, float]]) -> float:
    return spans.get(event.chunk_id, (0, 0))[1] if event.seconds is None else event.seconds


def _apply_prompt_mode(prompt: str, entities: Collection[Entity], mode: str) -> str:
    if mode == "name_anchored":
        return prompt
    positions = [(span[0], e) for e in entities if (span := mention(e.name, prompt))]
    named = [entity for _, entity in sorted(positions, key=lambda item: item[0])]
    if mode == "description_provided":
        return " ".join([prompt, *(f"{entity.name}: {entity.appearance}" for entity in named)])
    described = (f"Entity {number}: {entity.appearance}" for number, entity in enumerate(named, 1))
    return " ".join(described) or "No known entity."


def mention(name: str, prompt: str) -> Span | None:
    return min(mentions(name, prompt), default=None)


def film_gold(
    name: str,
    entities: Mapping[str, Entity],
    prompts: Sequence[Prompt],
    casts: Sequence[Sequence[str]],
    first_appearances: Sequence[Sequence[str]] | None = None,
    source: object = "gold",
) -> Gold:
    """Convert a film's gold to Track B's schema, so that downstream code reads one format."""
    last_seen: dict[str, int] = {}
    segments = []
    for index, (prompt, present) in enumerate(zip(prompts, casts, strict=True)):
        cast: list[dict[str, object]] = []
        for eid in dict.fromkeys(present):
            seen = last_seen.get(eid)
            is_new = seen is None if first_appearances is None else eid in first_appearances[index]
            cast.append({"eid": eid, "op": "introduce" if is_new else "recall"})
            if seen is not None and not is_new:
                cast[-1] |= {"gap": index - seen - 1, "last_seen": prompts[seen].segment_id}
            last_seen[eid] = index
        segments.append(
            {"segment_id": prompt.segment_id, "duration_sec": prompt.duration, "cast": cast}
        )
    return validated(Gold, {"story_id": name, "entities": entities, "segments": segments}, source)
