"""Parse a model's reply as leniently as the paper does, without guessing."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from testbed.judge import Answer, Candidate, Question

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ABSTAINING = ("abstain", "unsure", "unknown", "none")
_UNDECIDED = re.compile(
    r"\W*(no\s+(idea|clue|way|means|answer|comment|opinion|information|image|picture)"
    r"|(yes|no)\s*(/|or|and)\s*(yes|no)\b\W*$)"
    r"|.*\b(not sure|unsure|can(not|.t) (tell|say|determine))",
    re.IGNORECASE,
)


def json_object(
    reply: str, any_of: Iterable[str] = (), has_drafts: bool = False
) -> dict[str, Any] | None:
    """Find the reply's one object with any of these keys, despite stray commas or quotes."""
    text, keys = re.sub(r",\s*([}\]])", r"\1", reply), set(any_of)
    for attempt in (text, text.replace("'", '"')):
        if objects := [d for d in _iter_json_objects(attempt) if not keys or keys & d.keys()]:
            return objects[-1] if has_drafts or objects.count(objects[0]) == len(objects) else None
    return None


def _iter_json_objects(text: str) -> Iterator[dict[str, Any]]:
    end, decoder = 0, json.JSONDecoder(object_pairs_hook=_drop_conflicting_keys)
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                document, end = decoder.raw_decode(text, opening.start())
                yield document


def _drop_conflicting_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        fields[key] = value if fields.get(key, value) == value else {}
    return fields


def parse_boolean(value: Any) -> bool | None:
    return _BOOLEANS.get(str(value).strip().lower())


def yes_or_no(reply: str) -> bool | None:
    """Read the reply's first word, so that "Yes." and "No, there is none" both count."""
    reply = re.sub(r"^\W*answer\b", "", reply, flags=re.IGNORECASE)
    # A numbered list, perhaps with an answer for each frame.
    if listed := re.findall(r"(?m)^\W*\d+[.):](?!\d)\W*([^\W\d].*)?", reply.strip()):
        answers = {yes_or_no(item) for item in listed}
        return answers.pop() if len(answers) == 1 else None
    first = re.match(r"\W*(\w+)", reply)
    return parse_boolean(first[1]) if first and not _UNDECIDED.match(reply) else None


def roster_answers(document: Mapping[str, Any], question: Question) -> dict[str, Answer]:
    """Return the usable answers by id. Fields on which duplicate items disagree are unset."""
    roster = {candidate.entity_id: candidate for candidate in question.roster}
    answers: dict[str, Answer] = {}
    for eid, item in _reply_items(document):
        if eid in roster:
            answer = _parse_answer(item, roster[eid])
            previous = answers.get(eid, answer)
            answers[eid] = Answer(**{k: v for k, v in answer if getattr(previous, k) == v})
    return answers


def has_valid_presence(document: Mapping[str, Any], answers: Mapping[str, Answer]) -> bool:
    """Return whether every item says yes or no, or explicitly abstains."""
    open_items = (
        i for e, i in _reply_items(document) if e in answers and answers[e].present is None
    )
    return all(str(item.get("present", "")).strip().lower() in _ABSTAINING for item in open_items)


def _reply_items(document: Mapping[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    items = document.get("items")
    if isinstance(items, dict):
        return [(eid.strip(), item) for eid, item in items.items() if isinstance(item, dict)]
    listed = (item for item in (items if isinstance(items, list) else ()) if isinstance(item, dict))
    return [(str(item.get("entity_id")).strip(), item) for item in listed]


def _parse_answer(item: Mapping[str, Any], candidate: Candidate) -> Answer:
    state, look = str(item.get("state")).strip().lower(), _first_integer(item.get("look"))
    match = item.get("instance_match")
    return Answer.model_validate(
        {
            "present": parse_boolean(item.get("present")),
            "state": state if state in ("default", "changed") else None,
            "look": look - 1 if look and look <= len(candidate.look_options) else None,
            "count": _first_integer(item.get("count")),
            "instance_match": match.strip() if isinstance(match, str) else None,
        }
    )


def _first_integer(value: Any) -> int | None:
    match = re.search(r"-?\d{1,9}", str(value))
    return int(match[0]) if match and int(match[0]) >= 0 else None
