"""A VLM behind any OpenAI-compatible server, as the drafter or as the second model."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal, TypeVar

from PIL.Image import Image
from pydantic import BaseModel, ValidationError, field_validator

from adapters.servers.chat import ChatClient, picture, text
from analysis.annotation.draft import CHANGE_KINDS, Draft
from analysis.judges.replies import json_object
from stories.gold import Kind
from testbed.components import Component

_DRAFT_PROMPT = f"""\
These are frames from one segment of a film, in order. Use only what they show.
- new_entities: the characters, important props and the place that are on screen and are not in \
the roster. Give each a short neutral name, a kind (character, prop or location), and a \
description of its look alone.
- present: the names of all that are on screen, old and new, with the place.
- action: one or two sentences on what happens, using those names.
- changes: lasting changes of a look or state, each with the name, a kind \
({", ".join(CHANGE_KINDS)}) and a description. Moods and moves are none.
Reply with JSON alone, with these four fields."""
_REVIEW_PROMPT = """\
These are frames from one segment of a film, in order. Which of the roster are on screen? A place \
is on screen if the segment is set there. Reply with JSON alone: {"present": [names]}"""
_ATTEMPTS = 2


class _NewEntity(BaseModel):
    name: str
    kind: Kind
    description: str


class _Change(BaseModel):
    name: str
    kind: Literal[*CHANGE_KINDS]  # type: ignore[valid-type]
    description: str


class _Cast(BaseModel):
    present: list[str]


class Drafted(_Cast):
    """What a drafter says of one segment. It names entities, and gives no ids."""

    action: str
    new_entities: list[_NewEntity] = []
    changes: list[_Change] = []

    @field_validator("new_entities")
    @classmethod
    def _have_names(cls, entities: list[_NewEntity]) -> list[_NewEntity]:
        return [entity for entity in entities if entity.name.strip()]


Reply = TypeVar("Reply", bound=_Cast)


class ServedAnnotator(Component):
    """Drafts or reviews with a VLM. Its methods return None if no reply was usable."""

    runtime_settings = ("url", "key_env", "timeout", "retries", "backoff")

    def __init__(
        self, *, frames: int, max_side: int, max_tokens: int | None, schema: bool, **server: Any
    ) -> None:
        self.frames, self._max_side, self._max_tokens = frames, max_side, max_tokens
        self._client, self._sends_schema = ChatClient(**server), schema

    def check(self) -> None:
        self._client.check()

    def draft(self, frames: Sequence[Image], so_far: Draft) -> Drafted | None:
        return self._ask(_DRAFT_PROMPT, Drafted, frames, so_far)

    def cast(self, frames: Sequence[Image], draft: Draft) -> list[str] | None:
        """Ask who is present. The model sees the roster, but not this segment's draft."""
        reply = self._ask(_REVIEW_PROMPT, _Cast, frames, draft)
        entities = [draft.named(name) for name in reply.present] if reply else [None]
        return sorted({entity.id for entity in entities if entity}) if all(entities) else None

    def _ask(
        self, task: str, reply_type: type[Reply], frames: Sequence[Image], draft: Draft
    ) -> Reply | None:
        roster = (f"- {e.name} | {e.kind} | {e.description}" for e in draft.entities.values())
        content = [picture(frame, self._max_side) for frame in frames]
        content.append(text("\n".join([task, "Roster:", *roster])))
        schema = reply_type.model_json_schema() if self._sends_schema else None
        for _ in range(_ATTEMPTS):
            reply = self._client.complete(content, self._max_tokens, schema)
            if not reply.is_cut_off:
                with suppress(ValidationError):
                    return reply_type.model_validate(
                        json_object(reply.text, ["present"], reply.has_drafts)
                    )
        return None
