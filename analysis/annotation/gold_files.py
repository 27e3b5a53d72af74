"""A draft as the benchmark's three files."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from analysis.annotation.draft import Draft, DraftEntity
from stories.gold import Annotation
from stories.readers.film import ANNOTATIONS, INDEX, REGISTRY
from stories.readers.film_hashes import CONTENT_HASH, FILM_PATH, content_hash, layout_hash
from testbed.contracts import as_json
from testbed.video.cuts import Span

_SCHEMA = "2.0.0"
_NO_ACTION = "No action was drafted."


def gold_documents(
    draft: Draft, movie: str, annotation: Annotation, film_path: str
) -> dict[str, Any]:
    """Return the gold's documents by file name. An entity that never appears is only listed."""
    spans = [segment.span for segment in draft.segments]
    casts = [[eid for eid in s.present if eid in draft.entities] for s in draft.segments]
    entities = [
        _entity(entity, spans, [index for index, cast in enumerate(casts) if entity.id in cast])
        for _, entity in sorted(draft.entities.items())
    ]
    layout = [
        {"chunk_id": index, "shot_span": [], "frame_span": [], "seconds_span": span}
        for index, span in enumerate(spans)
    ]
    first_chunks = {entity["entity_id"]: entity["first_chunk"] for entity in entities}
    changing = {event["chunk_id"] for entity in entities for event in entity["state_events"]}
    chunks = []
    for index, cast in enumerate(casts):
        returning = (
            draft.entities[e] for e in cast if first_chunks[e] < index and e not in casts[index - 1]
        )
        tags = {"scene-return" if e.kind == "location" else "re-appearance" for e in returning}
        requirements = {
            eid: "introduce" if first_chunks[eid] == index else "continuity" for eid in cast
        }
        fields = {
            "prompt": draft.segments[index].action.strip() or _NO_ACTION,
            "present": cast,
            "first_appearances": sorted(eid for eid in cast if first_chunks[eid] == index),
            "gold_instructions": [
                {"entity_id": e, "requirement": r, "note": ""} for e, r in requirements.items()
            ],
            "forbidden": [],
            "prompt_completeness": {},
            "scenario_tags": sorted(tags | ({"state-change"} if index in changing else set()))
            or ["none"],
        }
        chunks.append(layout[index] | fields)
    head = {"schema_version": _SCHEMA, "movie_id": movie}
    hashed = {"layout_hash": layout_hash(spans, draft.entities)}
    reviewed = head | {"human_reviewed": annotation.signed_by == "person"}
    metadata = {
        "fps": None,
        "time_unit": "seconds",
        "source": "memreel",
        "annotation": annotation.model_dump(),
    }
    documents = {
        INDEX: head | hashed | metadata | {FILM_PATH: film_path, "chunks": layout},
        ANNOTATIONS: reviewed | {"chunks": chunks},
        REGISTRY: reviewed
        | {"annotation_provenance": {"pipeline": "memreel"} | hashed, "entities": entities},
    }
    stored: dict[str, Any] = as_json(documents, "The gold")
    stored[INDEX][CONTENT_HASH] = content_hash(stored[INDEX], stored[ANNOTATIONS], stored[REGISTRY])
    return stored


def _entity(
    entity: DraftEntity, spans: Sequence[Span], present_in: Sequence[int]
) -> dict[str, Any]:
    stretches: list[list[float]] = []
    for start, end in (spans[index] for index in present_in):
        if stretches and start <= stretches[-1][1]:
            stretches[-1][1] = max(end, stretches[-1][1])
        else:
            stretches.append([start, end])
    absences = [following[0] - previous[1] for previous, following in pairwise(stretches)]
    events = []
    for number, change in enumerate(entity.state_changes):
        # A time in a hole belongs to the segment before it.
        chunk = max(0, bisect_right([start for start, _ in spans], change.seconds) - 1)
        events.append(
            {
                "event_id": f"evt_c{chunk:03d}_{entity.id}" + (f".{number}" if number else ""),
                "chunk_id": chunk,
                "description": f"{change.state_change_kind}: {change.description}",
                "deprecates": [],
                "frame_index": None,
                "seconds": change.seconds,
            }
        )
    return {
        "entity_id": entity.id,
        **entity.model_dump(include={"kind", "name", "description"}),
        "first_chunk": present_in[0] if present_in else -1,
        "presence_spans": [[round(start), round(end)] for start, end in stretches],
        "first_seconds": stretches[0][0] if stretches else None,
        "last_seconds": stretches[-1][1] if stretches else None,
        "screen_time_seconds": round(sum(end - start for start, end in stretches), 2),
        "max_absence_seconds": round(max(absences, default=0.0), 2),
        **dict.fromkeys(("first_frame", "last_frame", "max_absence_frames")),
        "representations": [],
        "state_events": events,
        "static_attributes": {"identity_scope": entity.identity_scope},
    }
