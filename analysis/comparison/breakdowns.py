"""Finer counts than the metrics: by kind of entity, by length of history, and of cost."""

import math
from functools import lru_cache
from itertools import accumulate

from analysis.comparison.pairing import Paired
from analysis.rates.counts import Counts, StudyCounts
from analysis.rates.metrics import REFERENCE_HEADLINE
from analysis.rates.outcomes import gap_bin, is_look_given, seen_in
from analysis.rates.scored import ScoredShot
from testbed import Run
from testbed.store.records import REUSE

#: The keys of `cost`, with their labels.
COSTS = {
    "select": "Select (s)",
    "observe": "Observe (s)",
    "generate": "Generate (s)",
    "save": "Save (s)",
    "references": "References",
    "reused": "Reused",
    "held": "Held (MiB)",
}


def breakdowns(study: Paired) -> dict[str, StudyCounts]:
    tallies = {"by_entity": _by_entity, "by_history": _by_history, "cost": _cost}
    return {name: study.tallied(tally) for name, tally in tallies.items()}


def _by_entity(run: Run, shot: int, scored: ScoredShot) -> Counts:
    """Recall, under keys such as `prop/gap_1_4/look_given`."""
    counts, gold = Counts(), run.story.gold
    if gold and scored.verdict:
        seen, prompt = seen_in(scored.verdict), run.records[shot].prompt
        for entry in gold.segments[shot].cast:
            entity = gold.entities[entry.eid]
            gap = "new" if entry.gap is None else gap_bin(entry.gap)
            look = "look_given" if is_look_given(prompt, entity, entry) else "look_not_given"
            counts.add(f"{entity.kind}/{gap}/{look}", entry.eid in seen)
    return counts


def _by_history(run: Run, shot: int, scored: ScoredShot) -> Counts:
    """Under keys such as `ref_f1/4`, for a history of more than 2 and up to 4 minutes."""
    minutes = 2 ** math.ceil(math.log2(max(1, _elapsed(run)[shot] / 60)))
    own = (metric for metric in REFERENCE_HEADLINE if metric in scored.counts)
    return Counts({f"{metric}/{minutes}": scored.counts[metric] for metric in own})


@lru_cache(maxsize=1)
def _elapsed(run: Run) -> list[float]:
    return list(accumulate((record.duration for record in run.records), initial=0.0))


def _cost(run: Run, shot: int, _: ScoredShot) -> Counts:
    record = run.records[shot]
    if run.manifest.imported:
        return Counts()
    counts = Counts({step: (s, 1) for step, s in record.timings.items() if step in COSTS})
    counts.add("references", len(record.references))
    counts.add("reused", REUSE in record.timings)
    if record.held_bytes is not None:
        counts.add("held", record.held_bytes / 2**20)
    return counts
