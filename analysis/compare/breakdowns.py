"""Counts broken down by entity kind, history length and hard case, and the cost per shot."""

import math
from functools import lru_cache
from itertools import accumulate

from analysis.pairing.paired import Paired
from analysis.rates.counts import Counts, StudyCounts
from analysis.rates.metrics import REFERENCE_HEADLINE
from analysis.rates.outcomes import gap_bin, is_look_given, seen_in
from analysis.rates.scored import ScoredShot
from stories import Story
from testbed import Run
from testbed.store.records import REUSE

#: The keys of `cost`, with their labels.
COSTS = {
    "select": "Memory lookup (s)",
    "observe": "Memory update (s)",
    "generate": "Generation (s)",
    "save": "Saving (s)",
    "references": "References",
    "reused": "Share reused",
    "held": "Stills kept (MiB)",
}

#: The keys of `by_case`, with their labels.
CASES = {
    "ref_recall/re-appearance": "A character or prop is back",
    "ref_recall/scene-return": "A place is back",
    "ref_recall/state-change": "A state changes",
    "ref_recall/character": "Of characters",
    "ref_recall/prop": "Of props",
    "ref_recall/location": "Of places",
}


def breakdowns(study: Paired) -> dict[str, StudyCounts]:
    counters = {"by_entity": _count_by_entity, "by_history": _count_by_history, "cost": _count_cost}
    if any(run.story.is_film for runs in study.runs.values() for run in runs.values()):
        counters["by_case"] = _count_by_case
    return {name: study.pool_counts(count_shot) for name, count_shot in counters.items()}


def _count_by_entity(run: Run, shot: int, scored: ScoredShot) -> Counts:
    """Count recall under keys such as `prop/gap_1_4/look_given`."""
    counts, gold = Counts(), run.story.gold
    if gold and scored.verdict:
        seen, prompt = seen_in(scored.verdict), run.records[shot].prompt
        for entry in gold.segments[shot].cast:
            entity = gold.entities[entry.eid]
            gap = "new" if entry.gap is None else gap_bin(entry.gap)
            look = "look_given" if is_look_given(prompt, entity, entry) else "look_not_given"
            counts.add(f"{entity.kind}/{gap}/{look}", entry.eid in seen)
    return counts


def _count_by_case(run: Run, shot: int, scored: ScoredShot) -> Counts:
    """Count reference recall in a film's hard segments, and for each kind of entity."""
    counts, gold = Counts(), run.story.gold
    if not (gold and scored.evidence and "ref_recall" in scored.counts):
        return counts
    shown = set[str]().union(*scored.evidence.shown)
    for entry in gold.segments[shot].cast:
        if entry.op != "introduce":
            counts.add(f"ref_recall/{gold.entities[entry.eid].kind}", entry.eid in shown)
    for case in hard_cases(run.story, shot):
        counts.add(f"ref_recall/{case}", *scored.counts["ref_recall"])
    return counts


def hard_cases(story: Story, shot: int) -> set[str]:
    """Return the benchmark's `scenario_tags` for a segment."""
    gold, prompt = story.gold, story.prompts[shot]
    if not gold or prompt.start is None:
        return set()
    returning_kinds = {
        gold.entities[entry.eid].kind for entry in gold.segments[shot].cast if entry.gap
    }
    cases = {"scene-return" if kind == "location" else "re-appearance" for kind in returning_kinds}
    changes = (time for entity in gold.entities.values() for time in entity.changes_at or ())
    is_changing = any(0 <= time - prompt.start < prompt.duration for time in changes)
    return cases | ({"state-change"} if is_changing else set())


def _count_by_history(run: Run, shot: int, scored: ScoredShot) -> Counts:
    """Count by length of history: `ref_f1/4` is for more than 2 and up to 4 minutes."""
    minutes = 2 ** math.ceil(math.log2(max(1, _elapsed_seconds(run)[shot] / 60)))
    metrics = (metric for metric in REFERENCE_HEADLINE if metric in scored.counts)
    return Counts({f"{metric}/{minutes}": scored.counts[metric] for metric in metrics})


@lru_cache(maxsize=1)
def _elapsed_seconds(run: Run) -> list[float]:
    return list(accumulate((record.duration for record in run.records), initial=0.0))


def _count_cost(run: Run, shot: int, _: ScoredShot) -> Counts:
    record = run.records[shot]
    if run.manifest.imported:
        return Counts()
    counts = Counts({step: (s, 1) for step, s in record.timings.items() if step in COSTS})
    counts.add("references", len(record.references))
    counts.add("reused", REUSE in record.timings)
    if record.held_bytes is not None:
        counts.add("held", record.held_bytes / 2**20)
    return counts
