"""The ledger's readers: a language model reads each prompt, with only earlier ones for context."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from adapters import Entailer
from adapters.machine.devices import is_emulated, resolve_device
from adapters.models.local_chat import LocalChat
from adapters.servers.chat import Chat, ChatClient
from memories.ledger.mentions import ShotMentions, bracket_owner
from memories.ledger.questions import (
    KINDS,
    Description,
    Identification,
    Question,
    Reading,
    Setting,
    description_question,
    identification_question,
    reading_question,
    setting_question,
)
from memories.ledger.record import Kind, Mention, Record
from memories.ledger.text import is_said, phrases, split_looks, words
from memories.ledger.tracker import EntityTracker
from memreel.common.command import command_cache, user_path
from memreel.common.languages import require_english
from testbed import MemreelError, Shot
from testbed.components import Component, Footprint
from testbed.disk.files import hash_json, write_text

Answer = TypeVar("Answer", bound=BaseModel)

#: Raise it when the questions change, so that cached readings and saved runs are told apart.
_VERSION = 2
_MENTIONS = TypeAdapter(list[Mention])


class _ChatReader(Component):
    reads_ahead = True
    _max_tokens: int | None = 1024

    def __init__(
        self, chat: Chat, entailer: Entailer | None, cache: str | None, model: Any, /
    ) -> None:
        self._chat, self._entailer, self._model = chat, entailer, model
        self._folder = user_path(cache) / "readings" if cache else None

    def fingerprint(self) -> dict[str, Any]:
        return {"wording": _VERSION}

    def check_prompts(self, prompts: Sequence[str]) -> None:
        if self._entailer:
            remedy = "Use a multilingual reader.model with reader.entailer=null, or translate it."
            require_english(prompts, "The ledger's reader", remedy)

    def read_ahead(self, shots: Sequence[Shot], on_shot: Callable[[], object]) -> None:
        tracker = EntityTracker(self)
        for shot in shots:
            if shot.given:
                tracker.enter_given(shot, shot.given)
            else:
                tracker.enter(shot)
            on_shot()

    def read(self, prompt: str, record: Record) -> list[Mention]:
        given = [
            (e.name, e.kind, k.description) for e in record.ledger for k in e.looks if k.is_given
        ]
        return self._cached([given, record.prompts, prompt], lambda: self._read(prompt, record))

    def classify(self, name: str, look: str) -> Kind:
        def ask() -> list[Mention]:
            return [Mention(name=name, kind=self._identify([name], look, name, Record())[1])]

        return self._cached([name, look], ask)[0].kind

    def _cached(self, question: Any, compute: Callable[[], list[Mention]]) -> list[Mention]:
        entailer = self._entailer and self._entailer.fingerprint()
        key = hash_json([self._model, self.fingerprint(), entailer, question])
        readings, path = _readings(), self._folder and self._folder / f"{key}.json"
        if path and key not in readings:
            with suppress(OSError, ValueError):
                readings[key] = _MENTIONS.validate_json(path.read_bytes())
        if key not in readings:
            readings[key] = compute()
        if path and not path.exists():
            with suppress(OSError):
                write_text(path, _MENTIONS.dump_json(readings[key]).decode())
        return readings[key]

    def _read(self, prompt: str, record: Record) -> list[Mention]:
        text, brackets = split_looks(prompt)
        endings = [phrases(bracket.before, at_end=True) for bracket in brackets]
        reading = self._ask(reading_question(prompt, [*chain(*endings)], record), Reading)
        mentions = ShotMentions(text, record, self._entailer)
        for names, bracket in zip(endings, brackets, strict=True):
            owner = bracket_owner(names, reading, record)
            # Otherwise the model would take "stair into the tower" for a name.
            names = [name for name in names if "the" not in words(name)] or names
            owner = owner or self._identify(names, bracket.look, prompt, record)
            mentions.add_described(*owner, bracket.look)
        has_brackets = record.has_looks_in_brackets or "（" in prompt
        returns = reading.place != record.place and record.entry(reading.place)
        if not (has_brackets or returns or is_said(reading.place, text)):
            place = self._ask(setting_question(prompt), Setting).place
            reading.place = place if is_said(place, text) else reading.place

        def describe(name: str) -> str:
            return self._ask(description_question(name, reading, prompt, record), Description).look

        return mentions.complete(reading, None if has_brackets else describe)

    def _identify(
        self, names: list[str], look: str, prompt: str, record: Record
    ) -> tuple[str, Kind]:
        answer = self._ask(identification_question(names, look, prompt, record), Identification)
        return answer.name, KINDS[answer.kind]

    def _ask(self, question: Question, answer: type[Answer]) -> Answer:
        reply = self._chat.converse(question.turns, question.schema, self._max_tokens)
        try:
            return answer.model_validate_json(reply.text)
        except ValidationError:
            raise MemreelError(
                f"The reader's reply is not the JSON asked for: {reply.text[:120]!r}. A server "
                "must honour response_format, and may need a larger reader.max_tokens."
            ) from None


class LocalLlmReader(_ChatReader):
    """Runs its model in this process, and only until the sweep's stories are read."""

    overlaps = True
    runtime_settings = ("model", "revision", "cache")
    checkpoint_settings = ("model",)

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        device: str = "cpu",
        dtype: str = "auto",
        entailer: Entailer | None = None,
        cache: str | None = None,
    ) -> None:
        if dtype == "auto":
            dtype = "float32" if is_emulated(resolve_device(device), "bfloat16") else "bfloat16"
        advice = "name a smaller reader.model"
        self._local = LocalChat(
            model, revision=revision, device=device, dtype=dtype, memory_advice=advice
        )
        super().__init__(self._local, entailer, cache, dtype)

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | self._local.fingerprint()

    def check(self) -> None:
        self._local.check()

    def fetch(self) -> None:
        self._local.fetch()

    def unload(self) -> None:
        self._local.unload()

    def footprints(self, budget: int) -> Iterator[Footprint]:
        yield from (replace(cost, before_shots=True) for cost in self._local.footprints(budget))


class LlmReader(_ChatReader):
    """Asks the same questions of any OpenAI-compatible server."""

    overlaps = True
    runtime_settings = ("url", "key_env", "timeout", "retries", "backoff")

    def __init__(
        self,
        *,
        max_tokens: int | None = 1024,
        temperature: float | None = 0,
        entailer: Entailer | None = None,
        **server: Any,
    ) -> None:
        self._client, self._max_tokens = ChatClient(temperature=temperature, **server), max_tokens
        # Nothing goes to disk, since a server may answer to one name with other weights tomorrow.
        super().__init__(self._client, entailer, None, [server, temperature])

    def check(self) -> None:
        try:
            self._client.check()
        except MemreelError as error:
            raise MemreelError(f"The ledger's reader: {error} Or use reader=local_llm.") from error


@command_cache
def _readings() -> dict[str, list[Mention]]:
    """Return this command's readings, by the hash of the reader and the story so far."""
    return {}
