"""The only parts of gold that a privileged memory may see."""

from collections.abc import Sequence

from stories.gold import Gold


def last_seen_plan(gold: Gold, pictured: Sequence[str | None] = ()) -> list[list[int]]:
    """For each shot, list where its characters and props last appeared, longest gap first.

    `pictured` has the entity of each given picture. A memory sees those as the first shots.
    """
    shot_of = {eid: index for index, eid in enumerate(pictured) if eid}
    segments = {s.segment_id: index for index, s in enumerate(gold.segments, len(pictured))}
    plan: list[list[int]] = [[] for _ in pictured]
    for segment in gold.segments:
        appearances = []
        for entry in (e for e in segment.cast if gold.entities[e.eid].kind != "location"):
            if entry.last_seen and entry.op != "introduce":
                appearances.append((-(entry.gap or 0), entry.eid, segments[entry.last_seen]))
            elif entry.eid in shot_of:
                appearances.append((-len(plan), entry.eid, shot_of[entry.eid]))
        plan.append([shot for _, _, shot in sorted(appearances)])
    return plan


def casts_by_shot(gold: Gold, pictured: Sequence[str | None] = ()) -> list[list[str]]:
    """Return each shot's cast as `eid:state` keys, so that an entity's looks are distinct."""
    initial_keys = {eid: f"{eid}:{entity.initial_state}" for eid, entity in gold.entities.items()}
    casts = [[initial_keys[eid]] if eid else [] for eid in pictured]
    return casts + [
        [f"{e.eid}:{e.state.label}" if e.state else initial_keys[e.eid] for e in segment.cast]
        for segment in gold.segments
    ]
