"""Readers for the ledger that need no language model."""

import json
import re

from adapters.servers.completions import Completion
from memories.ledger.reader import _ChatReader

#: The setting that chooses `ScriptedReader`.
LITERAL_READER = f"reader={{_target_:{__name__}.ScriptedReader,entailer:null,cache:null}}"
EMPTY = {
    "place": "",
    "characters": [],
    "objects": [],
    "changed": [],
    "gone": [],
    "flashback": False,
}


def literally(turns, fields):
    """Answer as a model would that takes each capitalised word for a character."""
    asked = turns[-1].splitlines()[-1].removeprefix("Shot: ")
    if "kind" in fields:
        longest, *_, name = fields["name"]["enum"] * 2
        is_place = re.search(r"(?i)\b(in|on|at) the \w+$", longest)
        kind = "character" if name[0].isupper() else "location" if is_place else "object"
        return {"name": name, "kind": kind}
    if "characters" not in fields:
        return dict.fromkeys(fields, "")
    action = re.sub(r"\(.*?\)|thinks of \w+", "", asked)
    story = "\n".join(turns[max(i for i, turn in enumerate(turns) if "New film." in turn) :])
    described = re.findall(r"(\w+) \(", story)
    named = [name for name in re.findall(r"\w+", action) if name in described]
    places = re.findall(r"(?i)\b(?:in|on|at) the (\w+) \(", story) or [""]
    return EMPTY | {
        "place": next((place for place in places if place in action), places[-1]),
        "characters": [name for name in named if name[0].isupper()],
        "objects": [name for name in named if name not in places and name.islower()],
        "gone": re.findall(r"(\w+) +(?:dies|drowns)", action),
        "flashback": action.startswith("Flashback"),
    }


class ScriptedReader(_ChatReader):
    """Its model is `reply(turns, fields)`, which gives each answer as a dict."""

    overlaps = True

    def __init__(self, reply=literally, entailer=None, cache=None, **_model_settings):
        self._reply = reply
        super().__init__(self, entailer, cache, reply.__qualname__)

    def converse(self, turns, schema, max_tokens):
        return Completion(json.dumps(self._reply(turns, schema["properties"])), "stop")
