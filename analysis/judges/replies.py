"""Read a model's reply as leniently as the paper does, and no more."""

import json
import re
from collections.abc import Mapping
from typing import Any

from testbed.judging import Answer, Candidate, Question

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def json_object(reply: str) -> dict[str, Any] | None:
    """The text from the first brace to the last, forgiving trailing commas and single quotes."""
    text = re.sub(r",\s*([}\]])", r"\1", reply[reply.find("{") : reply.rfind("}") + 1])
    for attempt in (text, text.replace("'", '"')):
        try:
            parsed = json.loads(attempt)
        except (ValueError, RecursionError):
            continue
        if isinstance(parsed, dict):
            return parsed
    return None


def boolean(value: Any) -> bool | None:
    return _BOOLEANS.get(str(value).strip().lower())


def yes_or_no(reply: str) -> bool | None:
    """The reply's first word, so that "Yes." and "No, there is none" both count."""
    first = re.match(r"\W*(?:answer\W+)?(\w+)", reply, re.IGNORECASE)
    return boolean(first[1]) if first else None


def roster_answers(document: Mapping[str, Any], question: Question) -> dict[str, Answer]:
    """The usable items. Ids that are not on the roster are ignored."""
    roster = {candidate.entity_id: candidate for candidate in question.roster}
    items = document.get("items")
    answers: dict[str, Answer] = {}
    for item in items if isinstance(items, list) else []:
        eid = str(item.get("entity_id")).strip() if isinstance(item, dict) else None
        if eid is not None and eid in roster:
            answers.setdefault(eid, _answer(item, roster[eid]))
    return answers


def _answer(item: Mapping[str, Any], candidate: Candidate) -> Answer:
    state, look = str(item.get("state")).strip().lower(), _first_integer(item.get("look"))
    match = item.get("instance_match")
    return Answer.model_validate(
        {
            "present": boolean(item.get("present")),
            "state": state if state in ("default", "changed") else None,
            "look": look - 1 if look and look <= len(candidate.look_options) else None,
            "count": _first_integer(item.get("count")),
            "instance_match": match.strip() if isinstance(match, str) else None,
        }
    )


def _first_integer(value: Any) -> int | None:
    found = re.search(r"\d{1,9}", str(value))
    return int(found[0]) if found else None
