"""What one clip's verdict adds to each rate of the protocol."""

from collections.abc import Iterator

from analysis.judges.roster import Roles
from analysis.rates.counts import Counts
from analysis.rates.metrics import GAP_BINS
from stories.gold import LOOKALIKE_ABSENT, CastEntry, Entity, Gold, Segment
from testbed.judge import Answer, FollowUp, Question, Verdict

_LONG_GAP = GAP_BINS["gap_ge30"]
_ABSTAINS = Answer()
#: Not a rate: the number of follow-up questions that were left blank.
UNANSWERED = "_unanswered"


def seen_in(verdict: Verdict) -> set[str]:
    """Return the ids of the entities that were seen. An abstention counts as not seen."""
    return {eid for eid, answer in verdict.answers.items() if answer.present}


def outcome_counts(
    gold: Gold, segment: Segment, roles: Roles, question: Question, verdict: Verdict
) -> Counts:
    counts = presence_counts(gold, segment, roles, seen_in(verdict))
    answered = {eid for eid, answer in verdict.answers.items() if answer.present is not None}
    counts.add("abstentions", len(roles.everyone - answered), len(roles.everyone))
    counts.add("parse_errors", verdict.parse_error)
    _add_follow_ups(counts, segment, question, verdict)
    return counts


def presence_counts(gold: Gold, segment: Segment, roles: Roles, seen: set[str]) -> Counts:
    """Count the metrics that depend only on who is seen."""
    counts = Counts()
    for entry in segment.cast:
        for metric in _presence_metrics(entry, gold.entities[entry.eid].kind):
            counts.add(metric, entry.eid in seen)
        if entry.op == "introduce" and entry.confusable_with in roles.false_friend_targets:
            counts.add("false_friend_confusion", entry.confusable_with in seen)
    for ban in segment.forbidden:
        metrics = ["lookalike_absent"]
        if ban.reason != LOOKALIKE_ABSENT:
            metrics = ["deprecation", "indirect"] if ban.reference_indirect else ["deprecation"]
        for metric in ("avoid_ok", *metrics):
            counts.add(metric, ban.eid not in seen)
    for eid in seen & roles.everyone:
        if gold.entities[eid].kind != "location":
            counts.add("precision_with_decoys", eid in roles.required)
            if eid not in roles.decoys and gold.notes_absences is not False:
                counts.add("precision", eid in roles.required)

    counts.add("decoy_sightings", len(seen & roles.decoys), len(roles.decoys))
    return counts


def gap_bin(gap: int) -> str:
    return [metric for metric, shortest in GAP_BINS.items() if gap >= shortest][-1]


def is_look_given(prompt: str, entity: Entity, entry: CastEntry | None) -> bool:
    looks = [entry.state.appearance] if entry and entry.state else entity.looks.values()
    wordings = (look.strip().rstrip(".。").casefold() for look in looks)
    return any(wording in prompt.casefold() for wording in wordings if wording)


def _presence_metrics(entry: CastEntry, kind: str) -> Iterator[str]:
    yield f"recall_{kind}"
    if entry.anchor and entry.anchor.type == "temporal":
        yield "temporal"
    if entry.op == "introduce" and entry.confusable_with:
        yield "false_friend"
    if kind == "location":
        return
    yield "recall"
    if entry.op == "introduce":
        yield "first_appearance"
    if entry.gap is not None:
        yield gap_bin(entry.gap)
        if entry.op == "recall" and entry.gap < _LONG_GAP:
            yield "continuity"
        if kind == "character" and entry.gap >= _LONG_GAP:
            yield "long_return"


def _add_follow_ups(counts: Counts, segment: Segment, question: Question, verdict: Verdict) -> None:
    """Count follow-ups where the entity was seen, as the paper does, and under `_all` always."""

    def add(metric: str, answer: Answer, right: bool) -> None:
        counts.add(f"{metric}_all", bool(answer.present) and right)
        if answer.present:
            counts.add(metric, right)

    def is_answered(follow_up: FollowUp, answer: Answer) -> bool:
        if follow_up not in verdict.unasked and follow_up in answer.skipped:
            counts.add(UNANSWERED, 1)
        return follow_up not in (*verdict.unasked, *answer.skipped)

    for entry in segment.cast:
        answer = verdict.answers.get(entry.eid, _ABSTAINS)
        if entry.changed and is_answered("state", answer):
            right = shows_expected_look(entry, question, answer)
            add("state_change" if entry.op == "transform" else "persist", answer, right is True)
            counts.add("stale_look", bool(answer.present) and right is False)
        if entry.count is not None and is_answered("count", answer):
            add("count", answer, answer.count == entry.count)
            if answer.present:
                near = (entry.count - 1, entry.count + 1)
                counts.add("count_off_by_one", answer.count in near)
    for eid in (e for pair in segment.lookalike_active or [] for e in pair.present_members):
        answer = verdict.answers.get(eid, _ABSTAINS)
        if is_answered("instance_match", answer):
            add("lookalike", answer, answer.instance_match == eid)


def shows_expected_look(entry: CastEntry, question: Question, answer: Answer) -> bool | None:
    options = next(c.look_options for c in question.roster if c.entity_id == entry.eid)
    if not options:
        return None if answer.state is None else answer.state == "changed"
    if answer.look is None or entry.state is None or not 0 <= answer.look < len(options):
        return None
    return options[answer.look] == entry.state.appearance
