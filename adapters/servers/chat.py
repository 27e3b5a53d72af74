"""A client for OpenAI-compatible chat servers, such as vLLM and `transformers serve`."""

import base64
import io
import ipaddress
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
import tenacity
from PIL import Image

from adapters.servers.completions import Completion, completion_in
from stories.notices import warn
from stories.secrets import remember_secrets
from testbed import MemreelError
from testbed.background import in_background

Message = dict[str, Any]

_WORTH_RETRYING = (408, 409, 425, 429)
_LONGEST_WAIT = 300.0
_PROBE_SECONDS = 15
_PROBABILITIES = {"logprobs": True, "top_logprobs": 5}
_OPTIONAL_FIELDS = ("max_tokens", "temperature")


class TransportError(MemreelError):
    """The server gave no reply. That is never a verdict."""


class CutOffError(MemreelError):
    """The reply ran out of tokens. What there is of it may be a draft."""


class _AttemptError(Exception):
    def __init__(self, cause: str, response: httpx.Response | None = None) -> None:
        super().__init__(cause)
        self.status = response.status_code if response else 0
        self.retry_after = _retry_after(response) if response else 0.0

    @property
    def is_retryable(self) -> bool:
        return not 300 <= self.status < 500 or self.status in _WORTH_RETRYING


def text(words: str) -> Message:
    return {"type": "text", "text": words}


def picture(image: Image.Image, max_side: int) -> Message:
    image = image.convert("RGB")
    image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=90)
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{encoded}"}}


class ChatClient:
    """Safe to share between threads. It sends only a key that was named for its server."""

    def __init__(
        self,
        url: str,
        model: str,
        *,
        key_env: str | None = None,
        timeout: float = 300,
        retries: int = 4,
        backoff: float = 1.0,
        temperature: float | None = 0,
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        try:
            address = httpx.URL(url.rstrip("/").removesuffix("/chat/completions"))
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise MemreelError("The server's url must look like http://localhost:8000/v1.")
        self._endpoint = address.copy_with(path=f"{address.path.rstrip('/')}/chat/completions")
        self._shown = f"{address.scheme}://{address.netloc.decode()}"
        self._model, self._retries, self._backoff = model, retries, backoff
        if key_env is None and (address.scheme, address.host) == ("https", "api.openai.com"):
            key_env = "OPENAI_API_KEY"
        self._key_env = key_env or "key_env to the variable that holds this server's key"
        self._key = os.environ.get(key_env or "", "").strip()
        remember_secrets({"api_key": self._key if len(self._key) >= 8 else ""})
        if not (self._key.isascii() and self._key.isprintable()):
            raise MemreelError(f"{key_env} holds characters that no key has. Set it again.")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        limits = httpx.Limits(max_connections=None)
        # With a transport of its own, a client ignores the environment's proxies.
        direct = httpx.HTTPTransport(limits=limits) if _is_loopback(address.host) else None
        try:
            self._http = httpx.Client(
                headers=headers, timeout=timeout, limits=limits, transport=direct
            )
        except (ImportError, ValueError) as error:
            raise MemreelError(
                f"The proxy that the environment names cannot be used for {self._shown}. "
                "Install httpx[socks], or unset all_proxy."
            ) from error
        self._timeout, self._offers_probabilities = timeout, True
        self._temperature, self._extra = temperature, dict(extra or {})

    def check(self) -> None:
        """Whether a server is there, and takes the key. Not every server lists its models."""
        try:
            response = self._http.get(self._endpoint.join("../models"), timeout=_PROBE_SECONDS)
        except httpx.HTTPError as error:
            cause = type(error).__name__
            raise TransportError(f"{self._shown} does not answer ({cause}). Start it.") from error
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise TransportError(f"{self._shown} refuses the key. Set {self._key_env}.")

    def listed_model(self) -> str | None:
        """The only one that the server has loaded. Some answer with it, whatever is asked for."""
        with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
            listed = self._http.get(self._endpoint.join("../models"), timeout=_PROBE_SECONDS)
            (only,) = listed.json()["data"]
            return str(only["id"])
        return None

    def ask(
        self, content: list[Message], max_tokens: int | None, schema: Message | None = None
    ) -> str:
        """The whole reply's text. It may be empty, or anything but what was asked."""
        return whole(self.complete(content, max_tokens, schema), max_tokens).text

    def complete(
        self,
        content: list[Message],
        max_tokens: int | None,
        schema: Message | None = None,
        with_probabilities: bool = False,
    ) -> Completion:
        request: Message = {
            "model": self._model,
            "messages": [{"role": "user", "content": content}],
            "temperature": self._temperature,
            "max_tokens": max_tokens,
        }
        if schema:
            constraint = {"name": "reply", "strict": True, "schema": _strict(schema)}
            request["response_format"] = {"type": "json_schema", "json_schema": constraint}
        try:
            if with_probabilities and self._offers_probabilities:
                return self._with_probabilities(request)
            return self._retried(request)
        except _AttemptError as error:
            remedy = "Check the server, its model name and image limit."
            if error.status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
                remedy = f"Set {self._key_env}."
            elif schema and error.status in (400, 422):
                remedy += " If it refuses the reply's schema, add judge.schema=false."
            if refused := [field for field in _OPTIONAL_FIELDS if field in str(error)]:
                remedy = f"The setting {refused[0]}=null leaves that field out."
            raise TransportError(f"{self._shown} gave no reply ({error}). {remedy}") from error

    def _with_probabilities(self, request: Message) -> Completion:
        try:
            return self._retried(_PROBABILITIES | request)
        except _AttemptError as error:
            if error.is_retryable or error.status == httpx.codes.UNAUTHORIZED:
                raise
        completion = self._retried(request)
        self._offers_probabilities = False
        warn(f"{self._shown} gives no log-probabilities, so verdicts have no score.")
        return completion

    def _retried(self, request: Message) -> Completion:
        backoff = tenacity.wait_exponential(self._backoff) + tenacity.wait_random(0, self._backoff)

        def pause(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            return min(max(backoff(state), getattr(error, "retry_after", 0.0)), _LONGEST_WAIT)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: getattr(error, "is_retryable", False)),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=pause,
            sleep=time.sleep,
            reraise=True,
        )
        sent = {key: value for key, value in (request | self._extra).items() if value is not None}
        return retrying(self._attempt, sent)

    def _attempt(self, request: Message) -> Completion:
        try:
            # httpx limits each wait for a byte, and not their sum.
            response, body = in_background(lambda: self._post(request)).result(self._timeout)
        except TimeoutError as error:
            raise _AttemptError(f"no whole reply within timeout={self._timeout:g} s") from error
        except httpx.HTTPError as error:
            raise _AttemptError(self._redacted(f"{type(error).__name__}: {error}")) from error
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            completion = completion_in(json.loads(body))
            if completion.ending in ("abort", "error", "content_filter"):
                raise _AttemptError(f"it ended the reply with finish_reason {completion.ending}")
            if response.is_success:
                return replace(completion, text=self._redacted(completion.text))
        said = " ".join(self._redacted(body.decode(errors="replace")).split())[:200]
        raise _AttemptError(f"HTTP {response.status_code}: {said}", response)

    def _post(self, request: Message) -> tuple[httpx.Response, bytes]:
        deadline, body = time.monotonic() + self._timeout, bytearray()
        with self._http.stream("POST", self._endpoint, json=request) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
        return response, bytes(body)

    def _redacted(self, words: str) -> str:
        # Placeholder keys such as "none" or "1" would garble honest replies.
        return words.replace(self._key, "[key]") if len(self._key) >= 8 else words


def whole(completion: Completion, max_tokens: int | None) -> Completion:
    if completion.is_cut_off:
        raise CutOffError(
            f"The reply was cut off at max_tokens={max_tokens or 'null'}. Raise max_tokens, or "
            "the server's own limit."
        )
    return completion


def object_schema(fields: Mapping[str, Any]) -> Message:
    return {"type": "object", "properties": dict(fields)}


def _strict(schema: Any) -> Any:
    """Every field is required and no other allowed, so that only a complete answer fits."""
    if isinstance(schema, list):
        return [_strict(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {key: _strict(part) for key, part in schema.items() if key != "default"}
    if "properties" in schema:
        fields = {name: _strict(part) for name, part in schema["properties"].items()}
        strict |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    return strict


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "0")
    try:
        return (
            float(value)
            if value[:1].isdigit()
            else parsedate_to_datetime(value).timestamp() - time.time()
        )
    except ValueError:
        return 0.0
