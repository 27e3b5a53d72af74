"""How each entity fared in one clip, and the filters that this makes the clip pass."""

from collections.abc import Mapping
from typing import Any

from analysis.rates.outcomes import shows_expected_look
from analysis.rates.scored import ScoredShot
from stories.gold import Segment
from testbed.judge import Answer

_FILTERED = {"returned", "missed", "stale", "unsure"}


def outcomes(segment: Segment, scored: ScoredShot) -> dict[str, str]:
    """Name the outcome of the cast, the forbidden, and whoever else was seen."""
    if scored.verdict is None:
        if scored.evidence is None:
            return {}
        seen = set[str]().union(*scored.evidence.shown)
        recalled = (entry.eid for entry in segment.cast if entry.op != "introduce")
        return {eid: "covered" if eid in seen else "uncovered" for eid in recalled}
    answers = scored.verdict.answers

    def either(eid: str, if_seen: str, if_not: str) -> str:
        present = answers.get(eid, Answer()).present
        return "unsure" if present is None else if_seen if present else if_not

    found = {entry.eid: either(entry.eid, "shown", "missed") for entry in segment.cast}
    for entry in segment.cast:
        is_shown = entry.changed and found[entry.eid] == "shown"
        if is_shown and shows_expected_look(entry, scored.question, answers[entry.eid]) is False:
            found[entry.eid] = "stale"
    found |= {eid: either(eid, "returned", "avoided") for eid in sorted(scored.roles.forbidden)}
    return found | {
        e: "uninvited" for e in sorted(answers) if answers[e].present and e not in found
    }


def findings(take: Mapping[str, Any]) -> list[str]:
    found = _FILTERED & {*take.get("outcomes", {}).values()}
    found |= {cause["stage"] for cause in take.get("causes", ())}
    return sorted(
        found | {key for key in ("unparsable", "branches", "flags", "revisit") if take.get(key)}
    )
