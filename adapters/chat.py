"""A client for OpenAI-compatible chat servers, such as vLLM and `transformers serve`."""

import base64
import io
import os
import random
import time
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from PIL import Image

from testbed import MemreelError

Message = dict[str, Any]

_WORTH_RETRYING = (408, 409, 425, 429)
_LONGEST_WAIT = 300.0
_PROBE_SECONDS = 15


class TransportError(MemreelError):
    """The server gave no reply. That is never a verdict."""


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
    """Safe to share between threads. The key is read from the environment and never shown."""

    def __init__(
        self,
        url: str,
        model: str,
        *,
        key_env: str = "OPENAI_API_KEY",
        timeout: float = 300,
        retries: int = 4,
        backoff: float = 1.0,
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
        self._key_env, self._key = key_env, os.environ.get(key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise MemreelError(f"{key_env} holds characters that no key has. Set it again.")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        limits = httpx.Limits(max_connections=None)
        self._http = httpx.Client(headers=headers, timeout=timeout, limits=limits)

    def check(self) -> None:
        """Whether a server is there, and takes the key. Not every server lists its models."""
        try:
            response = self._http.get(self._endpoint.join("../models"), timeout=_PROBE_SECONDS)
        except httpx.HTTPError as error:
            cause = type(error).__name__
            raise TransportError(f"{self._shown} does not answer ({cause}). Start it.") from error
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise TransportError(f"{self._shown} refuses the key. Set {self._key_env}.")

    def ask(self, content: list[Message], max_tokens: int, schema: Message | None = None) -> str:
        """The reply's text, at temperature 0. It may be empty or anything but what was asked."""
        request: Message = {
            "model": self._model,
            "messages": [{"role": "user", "content": content}],
            "temperature": 0,
            "max_tokens": max_tokens,
        }
        if schema:
            constraint = {"name": "reply", "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": constraint}
        for attempt in range(self._retries + 1):
            pause = self._backoff * 2**attempt * random.SystemRandom().uniform(1, 1.25)
            try:
                response = self._http.post(self._endpoint, json=request)
            except httpx.HTTPError as error:
                cause = f"{type(error).__name__}: {error}"
            else:
                if (reply := _reply_in(response)) is not None:
                    return self._redacted(reply)
                said = " ".join(self._redacted(response.text).split())[:200]
                cause = f"HTTP {response.status_code}: {said}"
                if response.is_redirect or (
                    response.is_client_error and response.status_code not in _WORTH_RETRYING
                ):
                    break
                pause = max(pause, _retry_after(response))
            if attempt < self._retries:
                time.sleep(min(pause, _LONGEST_WAIT))
        raise TransportError(
            f"{self._shown} gave no reply ({self._redacted(cause)}). "
            f"Check the server, its model name and image limit, and the key in {self._key_env}."
        )

    def _redacted(self, words: str) -> str:
        # Placeholder keys such as "none" or "1" would garble honest replies.
        return words.replace(self._key, "[key]") if len(self._key) >= 8 else words


def _reply_in(response: httpx.Response) -> str | None:
    try:
        content = response.raise_for_status().json()["choices"][0]["message"].get("content")
    except (httpx.HTTPStatusError, ValueError, LookupError, TypeError, AttributeError):
        return None
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    # A lone surrogate could not be saved.
    return str(content or "").encode(errors="replace").decode()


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
