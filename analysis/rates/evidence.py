"""Scores of the references themselves (Track A), and how they relate to the clip that followed."""

import itertools
from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass

from analysis.rates.counts import Counts
from analysis.rates.metrics import HISTORY_THIRDS
from stories import Story
from stories.gold import Gold, Segment
from testbed.store.records import ReferenceRecord

#: Two references are the same view if their DINO class tokens have at least this cosine.
SAME_VIEW = 0.9
_GROUPING_ORDER = ("character", "prop", "location")


@dataclass(frozen=True)
class Evidence:
    """One shot's references, with the entities that each shows."""

    references: Sequence[ReferenceRecord]
    shown: Sequence[Set[str]]
    #: The cosine between each two references, where it was measured.
    cosines: Sequence[Sequence[float]] | None = None


class EvidenceScorer:
    def __init__(self, story: Story, gold: Gold) -> None:
        self._story, self._gold = story, gold
        self._elapsed = [0.0, *itertools.accumulate(prompt.duration for prompt in story.prompts)]
        self._labels = _state_labels(gold)

    def counts(self, shot: int, evidence: Evidence) -> Counts:
        segment, counts = self._gold.segments[shot], Counts()
        cast = {entry.eid for entry in segment.cast}
        continuing = {entry.eid for entry in segment.cast if entry.op != "introduce"}
        referenced = set[str]().union(*evidence.shown)
        total, relevant = len(evidence.shown), sum(bool(cast & shown) for shown in evidence.shown)

        scores = {}
        if total:
            scores["ref_precision"] = relevant / total
        if continuing:
            scores["ref_recall"] = len(continuing & referenced) / len(continuing)
        if total and continuing:
            precision, recall = scores["ref_precision"], scores["ref_recall"]
            scores["ref_f1"] = 2 * precision * recall / (precision + recall or 1)
        third = HISTORY_THIRDS[min(2, int(3 * self._elapsed[shot] / self._elapsed[-1]))]
        for metric, score in scores.items():
            counts.add(metric, score)
            counts.add(f"{metric}_{third}", score)
        if continuing:
            counts.add("ref_f1_all", scores.get("ref_f1", 0))
        if shot:
            counts.add("ref_empty", not total)
        if total:
            counts.add("ref_count", total)
            counts.add("ref_intrusion", len(referenced - cast), len(referenced))
            pairs = zip(evidence.references, evidence.shown, strict=True)
            outdated = (any(self._is_outdated(e, ref, shot) for e in cast & s) for ref, s in pairs)
            counts.add("ref_outdated", sum(outdated), total)
            self._add_views(counts, cast, evidence)
        return counts

    def _is_outdated(self, eid: str, reference: ReferenceRecord, shot: int) -> bool:
        entity, start = self._gold.entities[eid], self._story.prompts[shot].start
        if reference.shot < 0 and start is None:
            return entity.initial_state != self._labels[shot].get(eid)
        # A given picture shows the initial look, so it is treated as the start of the film.
        source_start = self._story.prompts[max(0, reference.shot)].start
        if source_start is None or start is None:
            return self._labels[reference.shot].get(eid) != self._labels[shot].get(eid)
        changes = entity.changes_at or []
        return any(source_start + reference.seconds < seconds <= start for seconds in changes)

    def _add_views(self, counts: Counts, cast: Set[str], evidence: Evidence) -> None:
        if evidence.cosines is None:
            return
        groups = defaultdict(list)
        for index, shown in enumerate(evidence.shown):
            if cast & shown:
                kinds = (
                    (_GROUPING_ORDER.index(self._gold.entities[e].kind), e) for e in cast & shown
                )
                groups[min(kinds)].append(index)
        relevant = sum(map(len, groups.values()))
        views = sum(_count_distinct_views(group, evidence.cosines) for group in groups.values())
        counts.add("ref_efficiency", views / len(evidence.shown))
        if relevant:
            counts.add("ref_repetition", (relevant - views) / relevant)
        pairs = [pair for group in groups.values() for pair in itertools.combinations(group, 2)]
        if pairs:
            counts.add("ref_similarity", sum(evidence.cosines[a][b] for a, b in pairs) / len(pairs))


def _count_distinct_views(group: Sequence[int], cosines: Sequence[Sequence[float]]) -> int:
    views: list[int] = []
    for index in group:
        if all(cosines[index][view] < SAME_VIEW for view in views):
            views.append(index)
    return len(views)


def _state_labels(gold: Gold) -> list[dict[str, str | None]]:
    """Return, for each segment, the state in which every entity should be shown."""
    current = {eid: entity.initial_state for eid, entity in gold.entities.items()}
    labels = []
    for segment in gold.segments:
        current |= {e.eid: e.state.label for e in segment.cast if e.state and e.changed}
        labels.append(current | {e.eid: e.state.label for e in segment.cast if e.state})
    return labels


def evidence_against_outcome(
    gold: Gold, segment: Segment, evidence: Evidence, seen: Set[str]
) -> Counts:
    """Count whether an entity appeared, split by whether a reference showed it."""
    counts, referenced = Counts(), set[str]().union(*evidence.shown)

    def add(rate: str, eid: str) -> None:
        counts.add(f"{rate}_if_{'' if eid in referenced else 'un'}referenced", eid in seen)

    for entry in segment.cast:
        if entry.op != "introduce" and gold.entities[entry.eid].kind != "location":
            add("recall", entry.eid)
    for ban in segment.forbidden:
        add("returns", ban.eid)
    return counts
