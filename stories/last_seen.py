"""The one thing that a memory may learn from gold: the plan behind `last_seen`."""

from stories.gold import Gold


def last_seen_plan(gold: Gold) -> list[list[int]]:
    """For each shot, where its returning characters and props last appeared, longest gap first."""
    shot_of = {segment.segment_id: index for index, segment in enumerate(gold.segments)}
    plan = []
    for segment in gold.segments:
        returning = [
            (-(entry.gap or 0), entry.eid, shot_of[entry.last_seen])
            for entry in segment.cast
            if entry.last_seen
            and entry.op != "introduce"
            and gold.entities[entry.eid].kind != "location"
        ]
        plan.append([shot for _, _, shot in sorted(returning)])
    return plan
