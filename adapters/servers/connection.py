"""HTTP transport to a model server: URL, API key, timeouts and retries."""

import ipaddress
import json
import os
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import tenacity

from memreel.common.secrets import register_secrets
from testbed import MemreelError
from testbed.background import in_background

Result = TypeVar("Result")

_RETRYABLE_STATUSES = (408, 409, 425, 429)
_OUTAGE_STATUSES = (429, 502, 503, 504)
_MAX_MODEL_PAGES = 100
_MAX_BACKOFF_SECONDS = 300.0
_PROBE_TIMEOUT = 15
_MAX_REPLY_BYTES = 2**31


class TransportError(MemreelError):
    """The server gave no reply. This is never recorded as a verdict."""


class AttemptError(Exception):
    """One request failed. Its `status` is 0 where no reply came."""

    def __init__(
        self, cause: str, response: httpx.Response | None = None, body: str = "", sent: bool = True
    ) -> None:
        super().__init__(cause)
        self.status, self.body = response.status_code if response else 0, body
        self.retry_after = _retry_after(response) if response else 0.0
        #: The server certainly did not process the request.
        self.was_turned_away = not sent or self.status in (425, 429, 503)
        self.was_sent = sent

    @property
    def is_outage(self) -> bool:
        """Whether the server is down or overloaded, which says nothing about the request."""
        return not self.status or self.status in _OUTAGE_STATUSES

    @property
    def is_retryable(self) -> bool:
        return not 300 <= self.status < 500 or self.status in _RETRYABLE_STATUSES


class MalformedReplyError(AttemptError):
    """A successful reply is not of the form that the protocol gives it."""

    def __init__(self, detail: str) -> None:
        super().__init__(f"HTTP 200: {detail}")
        self.status = 200


class Connection:
    """A thread-safe connection to one server. It sends only the key configured for it."""

    def __init__(
        self,
        url: str,
        *,
        key_env: str | None = None,
        timeout: float = 300,
        retries: int = 4,
        backoff: float = 1.0,
    ) -> None:
        try:
            self._address = httpx.URL(url.rstrip("/").removesuffix("/chat/completions"))
        except httpx.InvalidURL:
            self._address = httpx.URL()
        scheme, host = self._address.scheme, self._address.host
        if scheme not in ("http", "https") or not host:
            raise MemreelError("The server's url must look like http://localhost:8000/v1.")
        self.shown = f"{scheme}://{self._address.netloc.decode()}"
        self.timeout, self.retries, self.backoff = timeout, retries, backoff
        if key_env is None and (scheme, host) == ("https", "api.openai.com"):
            key_env = "OPENAI_API_KEY"
        self.key_advice = f"Set {key_env or 'key_env to the variable that holds its key'}."
        self._key = os.environ.get(key_env or "", "").strip()
        register_secrets({"api_key": self._key if len(self._key) >= 8 else ""})
        if not (self._key.isascii() and self._key.isprintable()):
            raise MemreelError(f"{key_env} holds characters that no key has. Set it again.")
        self._http = _client(self._address, timeout, self._key)

    def models(self) -> list[dict[str, Any]]:
        """Return the server's model list, if any. Raise if it is down or rejects the key."""
        try:
            return self.list_models()
        except AttemptError as error:
            if error.status:
                return []
            raise TransportError(f"{self.shown} does not answer ({error}). Start it.") from error

    def list_models(self) -> list[dict[str, Any]]:
        """Make one attempt to read every page of the model list. Not every server has one."""
        models: list[dict[str, Any]] = []

        def read_page(page: Any) -> bool:
            models.extend([model | {"id": str(model["id"])} for model in page["data"]])
            return bool(page.get("has_more") and page["data"])

        try:
            for _ in range(_MAX_MODEL_PAGES):
                after = {"params": {"after": models[-1]["id"]}} if models else {}
                if not self.ask("GET", "models", read_page, timeout=_PROBE_TIMEOUT, **after):
                    break
        except AttemptError as error:
            if error.status == httpx.codes.UNAUTHORIZED:
                raise TransportError(f"{self.shown} refuses the key. {self.key_advice}") from error
            if error.is_retryable and not isinstance(error, MalformedReplyError):
                raise
        return models

    def request(self, method: str, route: str, **content: Any) -> bytes:
        """Make one attempt, and return the body of a successful reply."""
        url = self._address.copy_with(path=f"{self._address.path.rstrip('/')}/{route}")
        # httpx would replace the address's own query with these.
        return self._send(
            self._http, method, url.copy_merge_params(content.pop("params", {})), content
        )

    def download(self, link: str) -> bytes:
        """Fetch a link that the server gave. The key is not sent, wherever it leads."""
        url = self._address.copy_with(username=None, password=None).join(link)
        with _client(url, self.timeout, key="") as keyless:
            return self._send(keyless, "GET", url, {"follow_redirects": True})

    def _send(self, client: httpx.Client, method: str, url: httpx.URL, content: Any) -> bytes:
        try:
            # httpx's timeout applies to each read, not to the whole request.
            exchange = in_background(lambda: self._exchange(client, method, url, content))
            response, body = exchange.result(self.timeout)
        except TimeoutError as error:
            raise AttemptError(f"no whole reply within timeout={self.timeout:g} s") from error
        except httpx.HTTPError as error:
            sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            cause = self.redacted(f"{type(error).__name__}: {error}")
            raise AttemptError(cause, sent=sent) from error
        if response.has_redirect_location and method == "GET":
            return self.download(
                str(url.copy_with(username=None, password=None).join(response.headers["Location"]))
            )
        if not response.is_success:
            detail = " ".join(self.redacted(body.decode(errors="replace")).split())
            if response.has_redirect_location:
                detail = f"it redirects to {response.headers['Location'].partition('?')[0]}"
            raise AttemptError(f"HTTP {response.status_code}: {detail[:200]}", response, detail)
        return body

    def ask(self, method: str, route: str, read: Callable[[Any], Result], **content: Any) -> Result:
        """Make one request and parse its JSON with `read`. A malformed reply is a failure."""
        body = self.request(method, route, **content)
        try:
            return read(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            detail = " ".join(self.redacted(body[:2000].decode(errors="replace")).split())[:200]
            raise MalformedReplyError(detail) from error

    def retried(
        self,
        attempt: Callable[[], Result],
        may_repeat: Callable[[AttemptError], bool] = lambda error: error.is_retryable,
        sleep: Callable[[float], None] | None = None,
    ) -> Result:
        """Call `attempt`, retrying with exponential backoff and honouring `Retry-After`."""
        backoff = tenacity.wait_exponential(self.backoff) + tenacity.wait_random(0, self.backoff)

        def pause(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            return min(
                max(backoff(state), getattr(error, "retry_after", 0.0)), _MAX_BACKOFF_SECONDS
            )

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(
                lambda e: isinstance(e, AttemptError) and may_repeat(e)
            ),
            stop=tenacity.stop_after_attempt(self.retries + 1),
            wait=pause,
            sleep=sleep or time.sleep,
            reraise=True,
        )
        return retrying(attempt)

    def redacted(self, text: str) -> str:
        # Redacting a placeholder key such as "none" or "1" would corrupt ordinary replies.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _exchange(
        self, client: httpx.Client, method: str, url: httpx.URL, content: Any
    ) -> tuple[httpx.Response, bytes]:
        deadline, body = time.monotonic() + self.timeout, bytearray()
        with client.stream(method, url, **content) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(body) > _MAX_REPLY_BYTES:
                    raise httpx.DecodingError("the reply is over 2 GiB")
        return response, bytes(body)


def _client(address: httpx.URL, timeout: float, key: str) -> httpx.Client:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    limits = httpx.Limits(max_connections=None)
    # With a transport of its own, a client ignores the environment's proxies.
    direct = httpx.HTTPTransport(limits=limits) if _is_loopback(address.host) else None
    try:
        return httpx.Client(headers=headers, timeout=timeout, limits=limits, transport=direct)
    except (ImportError, ValueError) as error:
        raise MemreelError(
            f"The proxy that the environment names cannot be used for {address.host}. "
            "Install httpx[socks], or unset all_proxy."
        ) from error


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
