"""What the reader's language model is shown, and the form of its answers.

Questions continue a conversation that begins with examples, so a local model reuses its KV cache.
"""

import json
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import yaml
from pydantic import BaseModel

from adapters.servers.chat import Message, object_schema
from memories.ledger.record import Entry, Kind, Record
from testbed import normalized

KINDS: dict[str, Kind] = {"character": "person", "object": "thing", "location": "place"}
#: The model sees at least this many earlier shots. It drops them in blocks, to keep its KV cache.
_CONTEXT_SHOTS, _BLOCK_SHOTS = 3, 12
_SUMMARY_WORDS = 10
_NAME = {"type": "string", "maxLength": 48}


class Question(NamedTuple):
    turns: list[str]
    schema: Message


class Reading(BaseModel):
    """The model's account of one shot, before it is matched with the record."""

    place: str
    characters: list[str]
    objects: list[str]
    changed: list[str]
    gone: list[str]
    flashback: bool


class Identification(BaseModel):
    name: str
    kind: Literal["character", "object", "location"]


class Setting(BaseModel):
    place: str


class Description(BaseModel):
    look: str


def reading_question(prompt: str, bracketed: list[str], record: Record) -> Question:
    """Ask for a shot's `Reading`. `bracketed` are the phrases that end where a bracket opens."""
    places = [*(entry.name for entry in record.ledger if entry.kind == "place"), *bracketed]
    fields = {
        "place": _one_of(places) if record.introduces_in_brackets("place") else _NAME,
        "characters": _names(8),
        "objects": _names(3),
        "changed": _names(3),
        "gone": _names(3),
        "flashback": {"type": "boolean"},
    }
    return Question(_conversation(prompt, record), object_schema(fields))


def setting_question(prompt: str) -> Question:
    """Ask where a shot is set, without the story. With it, a small model tends to stay put."""
    return Question([*_examples("place"), _request(prompt)], object_schema({"place": _NAME}))


def identification_question(names: list[str], look: str, prompt: str, record: Record) -> Question:
    """Ask which of these overlapping phrases names what has this look, and what kind it is."""
    *earlier, request = _conversation(prompt, record)
    question = f'{request}\nWhat is "{names[0]} ({_shortened(look)})"?'
    schema = object_schema({"name": _one_of(names), "kind": _one_of([*KINDS])})
    return Question([*earlier, question], schema)


def description_question(name: str, reading: Reading, prompt: str, record: Record) -> Question:
    """Ask for a newcomer's look, or for a changed one."""
    entry, question = record.entry(name), f"What does {name} look like"
    question += f" now? Before: {entry.looks[-1].description or name}." if entry else "?"
    turns = [*_conversation(prompt, record), _reply(reading.model_dump()), question]
    return Question(turns, object_schema({"look": {"type": "string", "maxLength": 200}}))


def _one_of(names: list[str]) -> Message:
    return {"type": "string", "enum": [*dict.fromkeys(names)]}


def _names(most: int) -> Message:
    return {"type": "array", "items": _NAME, "maxItems": most}


def _reply(fields: Message) -> str:
    if "characters" in fields:
        fields = {key: [] for key in Reading.model_fields} | {"flashback": False} | fields
    return json.dumps(fields, ensure_ascii=False)


@cache
def _examples(topic: str) -> tuple[str, ...]:
    pairs = yaml.safe_load(Path(__file__).with_name("examples.yaml").read_bytes())[topic]
    return tuple(turn for request, reply in pairs for turn in (request, _reply(reply)))


def _conversation(prompt: str, record: Record) -> list[str]:
    """Return the examples, a summary of the early shots, the latest ones, and this one."""
    shots = [shot for shot, earlier in enumerate(record.prompts) if earlier]
    shots = shots[max(0, len(shots) - _CONTEXT_SHOTS) // _BLOCK_SHOTS * _BLOCK_SHOTS :]
    turns = [t for s in shots for t in (_request(record.prompts[s]), _reply(_recorded(record, s)))]
    turns.append(_request(prompt))
    first = shots[0] if shots else len(record.prompts)
    earlier = [entry for entry in record.ledger if min(entry.shots) < first]
    summary = "".join(
        f"{title} so far: {'; '.join(map(_summarised, entries))}.\n"
        for title, kind in (("Places", "place"), ("Characters", "person"), ("Objects", "thing"))
        if (entries := [entry for entry in earlier if entry.kind == kind])
    )
    return [*_examples("story"), f"New film.\n{summary}{turns[0]}", *turns[1:]]


def _request(prompt: str) -> str:
    return "Shot: " + normalized(prompt).replace("（", " (").replace("）", ")")


def _shortened(look: str) -> str:
    return " ".join(look.split()[:_SUMMARY_WORDS])


def _summarised(entry: Entry) -> str:
    look = _shortened(entry.looks[0].description)
    return f"{entry.name} ({look})" if look and entry.kind != "thing" else entry.name


def _recorded(record: Record, shot: int) -> Message:
    """Return a shot's reading as the record has it, so that dropped answers are not imitated."""
    shown = [entry for entry in record.ledger if shot in entry.shots]
    return {
        "place": next((entry.name for entry in shown if entry.kind == "place"), ""),
        "characters": [entry.name for entry in shown if entry.kind == "person"],
        "objects": [entry.name for entry in shown if entry.kind == "thing"],
        "changed": [e.name for e in shown if any(k.shots[0] == shot for k in e.looks[1:])],
        "gone": [entry.name for entry in record.ledger if entry.gone_since == shot],
        "flashback": shot in record.flashbacks,
    }
