"""The VLM judge's prompts and reply schemas."""

from collections.abc import Iterable
from typing import Any

from adapters.servers.chat import object_schema
from testbed.judge import Candidate, Question

#: Part of the judge's label. Bump it when the prompts change, to keep old verdicts separate.
WORDING_VERSION = 1

JSON_REMINDER = "Reply with the JSON object and nothing else."
_INSTRUCTIONS = """\
The pictures above are frames of one video clip, in order. Decide, for each candidate below, \
whether it can be seen in the clip. Only some of the candidates appear, perhaps none. A location \
is present when it is the setting of the clip. Judge by the pictures, and answer "abstain" \
when you are unsure.

Reply with one JSON object: {"items": {"<id>": {"present": true, false or "abstain"}, ...}, \
"extra": ["other objects that you see"]}. Give one item per candidate. Add "state", "look", \
"count" or "instance_match" to an item only where its line asks for it."""


def roster_text(question: Question) -> str:
    parts = [_INSTRUCTIONS, "Candidates:\n" + "\n".join(map(_candidate_line, question.roster))]
    if question.lookalike_pairs:
        pairs = "; ".join(" and ".join(pair) for pair in question.lookalike_pairs)
        parts.append(f"These candidates look alike, so tell them apart with care: {pairs}.")
    if question.prompt:
        parts.append(
            f"The clip was generated from this prompt, which it may not obey: {question.prompt}"
        )
    return "\n\n".join(parts)


def _candidate_line(candidate: Candidate) -> str:
    line = f"- {candidate.entity_id} | {candidate.name} | {candidate.kind} | {candidate.appearance}"
    if candidate.expected_look:
        line += (
            f'\n  state: "changed" if it looks like this, else "default": {candidate.expected_look}'
        )
    if candidate.look_options:
        line += "\n  look: it is present in any of these looks; give the number of the one shown:"
        line += "".join(f"\n    {i}. {look}" for i, look in enumerate(candidate.look_options, 1))
    if candidate.ask_count:
        line += "\n  count: how many of it can be seen?"
    if candidate.feature:
        line += (
            f"\n  instance_match: the id whose features it really has. Its own: {candidate.feature}"
        )
    return line


def yes_no_text(candidate: Candidate) -> str:
    looks = " Or: ".join(candidate.look_options) or candidate.appearance
    question = (
        "Is the scene set in this place?" if candidate.kind == "location" else "Can you see this?"
    )
    return f"{looks}\n{question} Answer yes or no."


def reply_schema(question: Question) -> dict[str, Any]:
    """Build the reply's schema. Items are keyed by id, as servers cannot enforce unique lists."""
    extra = {"type": "array", "items": {"type": "string", "maxLength": 40}, "maxItems": 8}
    return object_schema({"items": _items_schema(question, max_count=999), "extra": extra})


def closed_reply_schema(question: Question) -> dict[str, Any]:
    """Build a schema whose fields have few enough values to score every one."""
    return object_schema({"items": _items_schema(question, max_count=99)})


def _items_schema(question: Question, max_count: int) -> dict[str, Any]:
    items = {
        c.entity_id: object_schema(_field_schemas(c, question, max_count)) for c in question.roster
    }
    return object_schema(items)


def _field_schemas(candidate: Candidate, question: Question, max_count: int) -> dict[str, Any]:
    def one_of(kind: str, values: Iterable[object]) -> dict[str, Any]:
        return {"type": kind, "enum": list(values)}

    fields: dict[str, Any] = {
        "present": {"anyOf": [{"type": "boolean"}, one_of("string", ["abstain"])]}
    }
    if candidate.expected_look:
        fields["state"] = one_of("string", ["default", "changed"])
    if candidate.look_options:
        fields["look"] = one_of("integer", range(1, len(candidate.look_options) + 1))
    if candidate.ask_count:
        fields["count"] = {"type": "integer", "minimum": 0, "maximum": max_count}
    if candidate.feature:
        eid = candidate.entity_id
        lookalikes = {member for pair in question.lookalike_pairs if eid in pair for member in pair}
        fields["instance_match"] = one_of("string", sorted({eid, *lookalikes}))
    return fields
