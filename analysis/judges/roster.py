"""Blinded rosters: the paper's, draw for draw, and a strict one without its leaks."""

import hashlib
import random
from dataclasses import dataclass
from typing import Literal

from stories.gold import CastEntry, Gold, Segment
from testbed.judge import Candidate, Question

Questioning = Literal["paper", "strict"]

_DECOYS = 5
_APPEARANCE_CHARACTERS = 120


@dataclass(frozen=True)
class Roles:
    """Why each entity is on a segment's roster. Only the rates ever see this."""

    required: frozenset[str]
    forbidden: frozenset[str]
    false_friend_targets: frozenset[str]
    decoys: frozenset[str]

    @property
    def everyone(self) -> frozenset[str]:
        return self.required | self.forbidden | self.false_friend_targets | self.decoys

    def of(self, eid: str) -> str:
        if eid in self.required:
            return "required"
        if eid in self.forbidden:
            return "forbidden"
        return "false_friend_target" if eid in self.false_friend_targets else "decoy"


def _seeded_shuffle(items: list[str], key: str, seed_bytes: int) -> list[str]:
    key_hash = hashlib.md5(key.encode(), usedforsecurity=False).digest()
    random.Random(int.from_bytes(key_hash[:seed_bytes], "big")).shuffle(items)
    return items


def roles(gold: Gold, segment: Segment) -> Roles:
    required = frozenset(entry.eid for entry in segment.cast)
    forbidden = frozenset(ban.eid for ban in segment.forbidden)
    introduced = (entry for entry in segment.cast if entry.op == "introduce")
    targets = frozenset(e.confusable_with for e in introduced if e.confusable_with) - required
    rest = sorted(gold.entities.keys() - required - forbidden - targets)
    decoys = _seeded_shuffle(rest, f"{gold.story_id}:{segment.segment_id}", 4)[:_DECOYS]
    return Roles(required, forbidden, targets, frozenset(decoys))


def shot_question(
    gold: Gold, segment: Segment, prompt: str | None, questioning: Questioning
) -> Question:
    key = f"{gold.story_id}:{segment.segment_id}:roster"
    order = _seeded_shuffle(sorted(roles(gold, segment).everyone), key, 8)
    if questioning == "strict":
        pairs = [tuple(p["pair"]) for p in gold.lookalike_pairs if set(p["pair"]) & set(order)]
        roster = (_strict_candidate(gold, eid, key) for eid in order)
        return Question(roster=tuple(roster), lookalike_pairs=tuple(pairs))
    cast = {entry.eid: entry for entry in segment.cast}
    active = segment.lookalike_active or []
    features = {eid: feature for pair in active for eid, feature in pair.features.items()}
    return Question(
        roster=tuple(_paper_candidate(gold, e, cast.get(e), features.get(e)) for e in order),
        lookalike_pairs=tuple(tuple(pair.pair) for pair in active),
        prompt=prompt,
    )


def reference_question(gold: Gold) -> Question:
    """Ask about every entity of a film, so that each picture needs judging only once."""
    return Question(roster=tuple(_paper_candidate(gold, e, None, None) for e in gold.entities))


def _paper_candidate(
    gold: Gold, eid: str, entry: CastEntry | None, feature: str | None
) -> Candidate:
    entity = gold.entities[eid]
    look = entry.state.appearance if entry and entry.state else entity.first_look
    asks_state = entry and entry.state and entry.op in ("transform", "persist")
    return Candidate(
        entity_id=eid,
        name=entity.name,
        kind=entity.kind,
        appearance=look[:_APPEARANCE_CHARACTERS],
        expected_look=look if asks_state else None,
        ask_count=entry is not None and entry.count is not None,
        feature=feature,
    )


def _strict_candidate(gold: Gold, eid: str, key: str) -> Candidate:
    """Describe an entity without looking at the segment, which would give its role away."""
    entity = gold.entities[eid]
    options = _seeded_shuffle(sorted(set(entity.looks.values())), f"{key}:{eid}", 8)
    features = (pair.get("features", {}).get(eid) for pair in gold.lookalike_pairs)
    return Candidate(
        entity_id=eid,
        name=entity.name,
        kind=entity.kind,
        appearance=options[0][:_APPEARANCE_CHARACTERS],
        look_options=tuple(options) if len(options) > 1 else (),
        ask_count=entity.kind != "location",
        feature=next(filter(None, features), None),
    )
