"""Read prompts with a language model behind any OpenAI-compatible server."""

import json
import logging
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from adapters.servers.chat import ChatClient, text
from adapters.servers.connection import TransportError
from memories.ledger.record import Mention, Record
from testbed import MemreelError
from testbed.components import Component

# Raise when the instructions change, so that runs made with the older ones are told apart.
_WORDING = 1
_INSTRUCTIONS = """\
You keep the continuity record of a film. List the people, things and places that the NEXT SHOT \
refers to, by name, pronoun or allusion, in that order. Leave out incidental objects.
For each give:
- name: as in the record if it is there, else as in the shot.
- kind: person, thing or place.
- shown: false if it is only spoken of, remembered or missed, and not on screen.
- description: its look, copied from the shot, if the shot gives a first or changed one; else null.
- flashback: if the shot shows it as it used to be, that look's number in the record; else null.
- leaves: true if it dies, is destroyed or departs for good in this shot.
- group: true for several alike, such as five keys.
Reply with JSON alone: {"mentions": [...]}"""
_RECENT_PROMPTS = 120
_MORE_TOKENS = 4
_log = logging.getLogger("memreel")


class _Reply(BaseModel):
    mentions: list[Mention]


class LlmReader(Component):
    overlaps = True
    runtime_settings = ("url", "key_env", "timeout", "retries", "backoff")

    def __init__(
        self, *, max_tokens: int | None = 1024, temperature: float | None = 0, **server: Any
    ) -> None:
        self._client = ChatClient(temperature=temperature, **server)
        self._max_tokens = max_tokens

    def fingerprint(self) -> dict[str, int]:
        return {"wording": _WORDING}

    def check(self) -> None:
        try:
            self._client.check()
        except MemreelError as error:
            raise MemreelError(f"The ledger's reader: {error} Or use reader=entailment.") from error

    def read(self, prompt: str, record: Record) -> list[Mention]:
        request, schema = [text(_request(prompt, record))], _Reply.model_json_schema()
        reply = self._client.complete(request, self._max_tokens, schema)
        if reply.is_cut_off and self._max_tokens:
            # The server may not have room for that many.
            with suppress(TransportError):
                reply = self._client.complete(request, _MORE_TOKENS * self._max_tokens, schema)
        found = _finished_mentions(reply.text) if reply.is_cut_off else _mentions(reply.text)
        if found is None:
            raise MemreelError(
                f"The reader's reply is not the JSON asked for: {reply.text[:120]!r}. Use a server "
                "that honours response_format, a larger reader.max_tokens, or reader=entailment."
            )
        if reply.is_cut_off:
            _log.warning("The reader's reply to %r was cut off. Its start is used.", prompt[:40])
        mentions = (_on_record(m, record) for m in found if m.name.strip())
        return list({mention.name.casefold(): mention for mention in mentions}.values())


def _mentions(reply: str) -> list[Mention] | None:
    with suppress(ValidationError):
        return _Reply.model_validate_json(reply[reply.find("{") : reply.rfind("}") + 1]).mentions
    return None


def _finished_mentions(reply: str) -> list[Mention] | None:
    """Salvage the complete mentions of a reply that a small model never stopped repeating."""
    with suppress(ValueError):
        finished = from_json(reply[: reply.rfind("}") + 1], allow_partial=True)
        return _Reply.model_validate(finished).mentions
    return None


def _request(prompt: str, record: Record) -> str:
    known = [
        {
            "name": entry.name,
            "kind": entry.kind,
            "gone": entry.gone_since is not None,
            "looks": {
                number: {"description": look.description, "first_shot": look.shots[0]}
                for number, look in enumerate(entry.looks)
            },
        }
        for entry in record.ledger
    ]
    story = dict(list(enumerate(record.prompts))[-_RECENT_PROMPTS:])
    parts = {"RECORD": known, "EARLIER SHOTS": story, "NEXT SHOT": prompt}
    listed = (f"{title}: {json.dumps(part, ensure_ascii=False)}" for title, part in parts.items())
    return "\n\n".join([_INSTRUCTIONS, *listed])


def _on_record(mention: Mention, record: Record) -> Mention:
    """Spell a mention as the record does, without a look that the record does not have."""
    entry = record.entry(mention.name.strip())
    exists = entry is not None and mention.flashback in range(len(entry.looks))
    return mention.model_copy(
        update={
            "name": entry.name if entry else mention.name.strip(),
            "kind": entry.kind if entry else mention.kind,
            "description": (mention.description or "").strip() or None,
            "flashback": mention.flashback if exists else None,
        }
    )
