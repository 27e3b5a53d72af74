"""Each entity's outcome in one clip, and the report filters that the clip matches."""

from collections.abc import Mapping
from typing import Any

from analysis.rates.outcomes import shows_expected_look
from analysis.rates.scored import ScoredShot
from stories.gold import Segment
from testbed.judge import Answer

_FILTERED = {"returned", "missed", "stale", "unsure"}


def outcomes(segment: Segment, scored: ScoredShot) -> dict[str, str]:
    """Return the outcome of each cast member, forbidden entity and other entity seen."""
    if scored.verdict is None:
        if scored.evidence is None:
            return {}
        seen = set[str]().union(*scored.evidence.shown)
        recalled = (entry.eid for entry in segment.cast if entry.op != "introduce")
        return {eid: "covered" if eid in seen else "uncovered" for eid in recalled}
    answers = scored.verdict.answers

    def classify(eid: str, if_seen: str, if_not: str) -> str:
        present = answers.get(eid, Answer()).present
        return "unsure" if present is None else if_seen if present else if_not

    by_entity = {entry.eid: classify(entry.eid, "shown", "missed") for entry in segment.cast}
    for entry in segment.cast:
        is_shown = entry.changed and by_entity[entry.eid] == "shown"
        if is_shown and shows_expected_look(entry, scored.question, answers[entry.eid]) is False:
            by_entity[entry.eid] = "stale"
    by_entity |= {
        eid: classify(eid, "returned", "avoided") for eid in sorted(scored.roles.forbidden)
    }
    return by_entity | {
        e: "uninvited" for e in sorted(answers) if answers[e].present and e not in by_entity
    }


def findings(take: Mapping[str, Any]) -> list[str]:
    filters = _FILTERED & {*take.get("outcomes", {}).values()}
    filters |= {cause["stage"] for cause in take.get("causes", ())}
    return sorted(
        filters | {key for key in ("unparsable", "branches", "flags", "revisit") if take.get(key)}
    )
