"""All that a privileged memory may learn from gold."""

from collections.abc import Sequence

from stories.gold import Gold


def last_seen_plan(gold: Gold, pictured: Sequence[str | None] = ()) -> list[list[int]]:
    """Return for each shot, where its characters and props last appeared, longest gap first.

    `pictured` has the entity of each given picture. To a memory, those are the first shots.
    """
    shot_of = {eid: index for index, eid in enumerate(pictured) if eid}
    segments = {s.segment_id: index for index, s in enumerate(gold.segments, len(pictured))}
    plan: list[list[int]] = [[] for _ in pictured]
    for segment in gold.segments:
        known = []
        for entry in (e for e in segment.cast if gold.entities[e.eid].kind != "location"):
            if entry.last_seen and entry.op != "introduce":
                known.append((-(entry.gap or 0), entry.eid, segments[entry.last_seen]))
            elif entry.eid in shot_of:
                known.append((-len(plan), entry.eid, shot_of[entry.eid]))
        plan.append([shot for _, _, shot in sorted(known)])
    return plan


def casts_by_shot(gold: Gold, pictured: Sequence[str | None] = ()) -> list[list[str]]:
    """Return who is in each shot, by a name that differs for each of an entity's looks."""
    first = {eid: f"{eid}:{entity.initial_state}" for eid, entity in gold.entities.items()}
    casts = [[first[eid]] if eid else [] for eid in pictured]
    return casts + [
        [f"{e.eid}:{e.state.label}" if e.state else first[e.eid] for e in segment.cast]
        for segment in gold.segments
    ]
