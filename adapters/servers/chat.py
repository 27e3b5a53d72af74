"""The chat interface, and its client for OpenAI-compatible servers such as vLLM."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from typing import Any, Protocol

import httpx
from PIL import Image

from adapters.servers.completions import Completion, parse_completion
from adapters.servers.connection import AttemptError, Connection, TransportError
from memreel.common.log import warn
from testbed import MemreelError

Message = dict[str, Any]

_LOGPROB_OPTIONS = {"logprobs": True, "top_logprobs": 5}
_OPTIONAL_FIELDS = ("max_tokens", "temperature")


class CutOffError(MemreelError):
    """The reply hit the token limit, so its text may be an unfinished draft."""


def text(content: str) -> Message:
    return {"type": "text", "text": content}


def picture(image: Image.Image, max_side: int) -> Message:
    image = image.convert("RGB")
    image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=90)
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{encoded}"}}


def decode_image(part: Message) -> Image.Image:
    """Decode an image part built by `picture`, as a server would."""
    encoded = part["image_url"]["url"].partition(",")[2]
    return Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB")


class Chat(Protocol):
    """A model that replies to one message, which is a list of `text` and `picture` parts."""

    def check(self) -> None:
        """Raise if the model is unavailable."""

    def complete(
        self, content: list[Message], max_tokens: int | None, schema: Message | None = None
    ) -> Completion:
        """Reply in free text, or with JSON that fits the schema."""

    def converse(self, turns: Sequence[str], schema: Message, max_tokens: int | None) -> Completion:
        """Reply with JSON to turns of text, which alternate from the user's."""

    def yes_or_no(
        self, content: list[Message], questions: Sequence[str], max_tokens: int | None
    ) -> Iterator[Completion]:
        """Reply to each question as if it alone followed the content, with `yes_probability`."""


class ChatClient:
    """A thread-safe client for an OpenAI-compatible chat server."""

    def __init__(
        self,
        url: str,
        model: str,
        *,
        temperature: float | None = 0,
        extra: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self._server, self._model = Connection(url, **settings), model
        self._supports_logprobs = True
        self._temperature, self._extra = temperature, dict(extra or {})

    def check(self) -> None:
        """Raise if the server is unreachable or rejects the API key."""
        self._server.models()

    def listed_model(self) -> str | None:
        """Return the server's model if it lists only one. Some ignore the requested name."""
        with suppress(TransportError, ValueError):
            (only,) = self._server.models()
            return str(only["id"])
        return None

    def ask(
        self, content: list[Message], max_tokens: int | None, schema: Message | None = None
    ) -> str:
        """Return the reply's text, which may be empty or off-topic. Raise if it is truncated."""
        return whole(self.complete(content, max_tokens, schema), max_tokens).text

    def complete(
        self,
        content: list[Message],
        max_tokens: int | None,
        schema: Message | None = None,
        with_probabilities: bool = False,
        history: Sequence[Message] = (),
    ) -> Completion:
        request: Message = {
            "model": self._model,
            "messages": [*history, {"role": "user", "content": content}],
            "temperature": self._temperature,
            "max_tokens": max_tokens,
        }
        if schema:
            constraint = {"name": "reply", "strict": True, "schema": strict_schema(schema)}
            request["response_format"] = {"type": "json_schema", "json_schema": constraint}
        try:
            if with_probabilities and self._supports_logprobs:
                return self._send_with_logprobs(request)
            return self._send_with_retries(request)
        except AttemptError as error:
            remedy = "Check the server, its model name and image limit."
            if error.status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
                remedy = self._server.key_advice
            elif schema and error.status in (400, 422):
                remedy += " If it refuses the reply's schema, add judge.schema=false."
            if rejected := [field for field in _OPTIONAL_FIELDS if field in str(error)]:
                remedy = f"The setting {rejected[0]}=null leaves that field out."
            raise TransportError(
                f"{self._server.shown} gave no reply ({error}). {remedy}"
            ) from error

    def converse(self, turns: Sequence[str], schema: Message, max_tokens: int | None) -> Completion:
        roles = zip(cycle(("user", "assistant")), turns[:-1], strict=False)
        history = [{"role": role, "content": turn} for role, turn in roles]
        return self.complete([text(turns[-1])], max_tokens, schema, history=history)

    def yes_or_no(
        self, content: list[Message], questions: Sequence[str], max_tokens: int | None
    ) -> Iterator[Completion]:
        for question in questions:
            yield self.complete([*content, text(question)], max_tokens, with_probabilities=True)

    def _send_with_logprobs(self, request: Message) -> Completion:
        try:
            return self._send_with_retries(_LOGPROB_OPTIONS | request)
        except AttemptError as error:
            if error.is_retryable or error.status == httpx.codes.UNAUTHORIZED:
                raise
        completion = self._send_with_retries(request)
        self._supports_logprobs = False
        warn(f"{self._server.shown} gives no log-probabilities, so verdicts have no score.")
        return completion

    def _send_with_retries(self, request: Message) -> Completion:
        payload = {
            key: value for key, value in (request | self._extra).items() if value is not None
        }
        return self._server.retried(lambda: self._send_once(payload))

    def _send_once(self, request: Message) -> Completion:
        completion = self._server.ask("POST", "chat/completions", parse_completion, json=request)
        if completion.ending in ("abort", "error", "content_filter"):
            raise AttemptError(f"it ended the reply with finish_reason {completion.ending}")
        return replace(completion, text=self._server.redacted(completion.text))


def whole(completion: Completion, max_tokens: int | None) -> Completion:
    if completion.is_cut_off:
        raise CutOffError(
            f"The reply was cut off at max_tokens={max_tokens or 'null'}. Raise max_tokens, or "
            "the server's own limit."
        )
    return completion


def object_schema(fields: Mapping[str, Any]) -> Message:
    return {"type": "object", "properties": dict(fields)}


def strict_schema(schema: Any) -> Any:
    """Require every field and allow no other, so that only a complete answer fits."""
    if isinstance(schema, list):
        return [strict_schema(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {key: strict_schema(part) for key, part in schema.items() if key != "default"}
    if "properties" in schema:
        fields = {name: strict_schema(part) for name, part in schema["properties"].items()}
        strict |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return strict
