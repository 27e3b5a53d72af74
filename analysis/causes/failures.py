"""What went wrong in a run, one entity and shot at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from analysis.rates.outcomes import seen_in, shows_expected_look
from analysis.rates.scored import ScoredShot
from testbed import Run

FAILURES = ("missed", "returned", "stale")


@dataclass(frozen=True)
class Failure:
    shot: int
    eid: str
    kind: str


def failures(run: Run, scored: Mapping[int, ScoredShot]) -> Iterator[Failure]:
    """Yield the cases that count against recall, Avoid-OK and the stale-look rate."""
    gold = run.story.gold
    for shot, judged in scored.items():
        if gold is None or judged.verdict is None or judged.unparsable:
            continue
        seen = seen_in(judged.verdict)
        for entry in gold.segments[shot].cast:
            if entry.eid not in seen:
                if gold.entities[entry.eid].kind != "location":
                    yield Failure(shot, entry.eid, "missed")
            elif entry.changed:
                answer = judged.verdict.answers[entry.eid]
                if shows_expected_look(entry, judged.question, answer) is False:
                    yield Failure(shot, entry.eid, "stale")
        yield from (Failure(shot, e, "returned") for e in sorted(judged.roles.forbidden & seen))
