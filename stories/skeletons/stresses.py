"""The nine memory stresses: which segments exercise them, and how often."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from stories.gold import CastEntry, Forbidden, Gold, Params
from stories.skeletons.schema import Skeleton

STRESSES = (
    "long_gap_reappearance",
    "state_change",
    "persist_state",
    "lookalike_disambiguation",
    "reference_indirect",
    "deprecation_avoidance",
    "count_memory",
    "false_friend",
    "temporal_reference",
)
_TAG_OF_OP = {
    "introduce": "first_appearance",
    "recall": "continuity",
    "transform": "state_change",
    "persist": "persist_state",
}
# The order in which the benchmark's summary lists tags that first occur together.
_LISTING_ORDER = (
    "first_appearance",
    "continuity",
    "state_change",
    "persist_state",
    "long_gap_reappearance",
    "count_memory",
    "false_friend",
    "temporal_reference",
    "lookalike_disambiguation",
    "deprecation_avoidance",
    "reference_indirect",
)


def probe_tags(
    cast: Sequence[CastEntry],
    forbidden: Sequence[Forbidden],
    has_pair: bool,
    after_removal: bool,
    params: Params,
) -> set[str]:
    indirect = any(ban.reference_indirect for ban in forbidden)
    triggers = {
        "long_gap_reappearance": any((e.gap or 0) >= params.gap_long_threshold for e in cast),
        "count_memory": any(e.count and e.op not in ("introduce", "transform") for e in cast),
        "false_friend": any(e.confusable_with and e.op == "introduce" for e in cast),
        "temporal_reference": any(e.anchor and e.anchor.type == "temporal" for e in cast),
        "lookalike_disambiguation": has_pair,
        "deprecation_avoidance": after_removal or indirect,
        "reference_indirect": indirect,
    }
    op_tags = {_TAG_OF_OP[entry.op] for entry in cast if entry.op in _TAG_OF_OP}
    return op_tags | {tag for tag, triggered in triggers.items() if triggered}


def coverage(gold: Gold) -> dict[str, int]:
    """Return the number of segments that exercise each stress."""
    return {tag: sum(tag in s.memory_probes for s in gold.segments) for tag in STRESSES}


def summary(gold: Gold, scenes: int, removals: int, skeleton: Skeleton) -> dict[str, Any]:
    entries = [(segment, entry) for segment in gold.segments for entry in segment.cast]
    gaps = [
        {"eid": entry.eid, "gap": entry.gap, "at": segment.segment_id}
        for segment, entry in entries
        if entry.gap is not None
    ]
    lengths = [entry.gap for _, entry in entries if entry.gap is not None]
    tags = (tag for s in gold.segments for tag in _LISTING_ORDER if tag in s.memory_probes)
    balance = {}
    for tag, count in coverage(gold).items():
        if tag != "persist_state":
            target = skeleton.probe_targets.get(tag, skeleton.probe_target_default)
            balance[tag] = {"count": count, "target": target, "ok": count >= target}
    return {
        "n_segments": len(gold.segments),
        "n_scenes": scenes,
        "n_entities": len(gold.entities),
        "kind_counts": dict(Counter(entity.kind for entity in gold.entities.values())),
        "n_state_threads": len(gold.state_machines),
        "n_removals": removals,
        "op_counts": dict(Counter(entry.op for _, entry in entries)),
        "probe_counts": dict(Counter(tags)),
        "hard_probe_balance": balance,
        # The benchmark's first bin also counts gap 0.
        "gap_histogram": {
            "1-4": sum(gap < 5 for gap in lengths),
            "5-29": sum(5 <= gap < 30 for gap in lengths),
            ">=30": sum(gap >= 30 for gap in lengths),
        },
        "longest_gap": gaps[lengths.index(max(lengths))] if gaps else {},
    }


def coverage_warnings(totals: dict[str, Any]) -> Iterator[str]:
    for tag, balance in totals.get("hard_probe_balance", {}).items():
        if not balance["ok"]:
            yield f"{tag} has {balance['count']} segments, below its target of {balance['target']}"
