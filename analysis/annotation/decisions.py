"""A reviewer's decisions, and how they are merged into a draft."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from analysis.annotation.draft import Draft, DraftSegment, Text
from memreel.common.errors import MemreelError
from memreel.common.log import inform
from memreel.common.user_files import read_document, validated
from stories.gold import Kind
from testbed.video.cuts import Span


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)


class NewEntity(_Strict):
    name: Text
    kind: Kind = "character"
    description: str = ""
    #: The id that it got in the draft.
    id: str | None = None


class Decision(_Strict):
    span: Span
    #: Ids, and the names of `new_entities`.
    present: list[Text]
    #: None leaves the action as it is.
    action: str | None = None
    new_entities: list[NewEntity] = []
    #: The reviewer saw the segment's findings, and accepted it as intended.
    is_meant: bool = False
    #: Unix time. A segment's latest decision wins.
    time: float | None = None
    #: The cast and the action that the reviewer was shown.
    drafted: list[str] | None = None
    drafted_action: str | None = None


class _Decisions(BaseModel):
    film: str
    decisions: list[Decision]


def read_decisions(path: Path, film: str) -> list[Decision]:
    parsed = validated(_Decisions, read_document(path), path)
    if not (parsed.film and film.startswith(parsed.film)):
        raise MemreelError(f"{path} is about another film. Give the decisions for this film.")
    return parsed.decisions


def latest(decisions: Iterable[Decision]) -> dict[Span, Decision]:
    return {d.span: d for d in sorted(decisions, key=lambda decision: decision.time or 0)}


def added_ids(decisions: Iterable[Decision]) -> dict[str, str]:
    """Return the ids of the entities that reviewers added, by the names that they gave them."""
    return {new.name: new.id for d in decisions for new in d.new_entities if new.id}


def apply_decision(
    draft: Draft, decision: Decision, versions: Sequence[Draft], history: Sequence[Decision]
) -> Decision:
    """Merge a decision into `draft`, and return it with its ids and its base filled in.

    This is a three-way merge, whose base is what the reviewer was shown. So it keeps whatever was
    edited in the draft meanwhile. Where both changed the action, the draft's stays.
    """
    previous, span = latest(history).get(decision.span), decision.span
    shown = next((s for v in reversed(versions) for s in v.segments if s.span == span), None)
    if shown is None:
        return decision
    if previous and (previous.time or 0) > (decision.time or 0):
        if {*decision.present} != {*previous.present} or decision.action != previous.action:
            inform(
                f"A decision on the segment at {span[0]:g} s is older than the saved one, "
                "so it is ignored."
            )
        return decision
    decision = _fill_base(_assign_ids(draft, decision, added_ids(history)), shown)
    if (index := draft.index_at(span)) is not None:
        draft.segments[index] = _merge_segment(draft, draft.segments[index], decision, previous)
    return decision


def follow_plain_prompts(draft: Draft, before: Draft) -> None:
    """Rewrite the actions that only listed the cast, after an edit of casts or names."""
    plain = {s.span: s.action for s in before.segments if before.is_plain(s)}
    draft.segments = [
        replace(s, action=draft.plain_prompt(s.present)) if s.action == plain.get(s.span) else s
        for s in draft.segments
    ]


def _assign_ids(draft: Draft, decision: Decision, added: dict[str, str]) -> Decision:
    ids = {
        new.name: added[new.name]
        if added.get(new.name) in draft.entities
        else draft.add(new.name, new.kind, new.description).id
        for new in decision.new_entities
    }
    entities = [new.model_copy(update={"id": ids[new.name]}) for new in decision.new_entities]
    present = list(dict.fromkeys(ids.get(eid, eid) for eid in decision.present))
    return decision.model_copy(update={"present": present, "new_entities": entities})


def _fill_base(decision: Decision, shown: DraftSegment) -> Decision:
    action = shown.action if decision.drafted_action is None else decision.drafted_action
    return decision.model_copy(
        update={
            "drafted": list(shown.present) if decision.drafted is None else decision.drafted,
            "drafted_action": action,
            "action": None if decision.action == action else decision.action,
        }
    )


def _merge_segment(
    draft: Draft, segment: DraftSegment, decision: Decision, previous: Decision | None
) -> DraftSegment:
    base_cast, base_action = {*(decision.drafted or ())}, decision.drafted_action
    # A page that was not reloaded does not know that its last decision is in the draft by now.
    if previous and {*previous.present} == {*segment.present}:
        base_cast = {*segment.present}
    if previous and previous.action == segment.action:
        base_action = segment.action
    retained = (eid for eid in decision.present if eid in segment.present or eid not in base_cast)
    present = tuple(dict.fromkeys([*retained, *(e for e in segment.present if e not in base_cast)]))
    action = segment.action
    if action == base_action:
        action = (decision.drafted_action or "") if decision.action is None else decision.action
    if action == draft.plain_prompt(segment.present):
        action = draft.plain_prompt(present)
    return DraftSegment(segment.span, action, present)
