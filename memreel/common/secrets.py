"""Keeps keys and passwords out of files, names and messages."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

HIDDEN = "[secret]"
#: Stands in a saved setting for a secret that the environment holds.
REFERENCE = re.compile(r"\$\{oc\.env:(\w+)}")

_SURE_NAME = re.compile(
    r"(api|access|secret|private|subscription).?key|(api|access|auth|hf|bearer).?token"
    r"|secret|passw(or)?d|passphrase|credentials?|authorization|cookie",
    re.IGNORECASE,
)
#: As often an ordinary setting, such as `sort_key`, so the value must look the part.
_LIKELY_NAME = re.compile(r"(key|token|auth|pass|pwd|sig|signature)$", re.IGNORECASE)
_RANDOM_LOOKING = re.compile(r"(?![/~.])(?=(\D*\d){3}|.{24})\S{10,}")
_WITHIN_TEXT = re.compile(
    r"://(?P<login>[^/\s]+)@"
    r"|[?&][\w-]*(?i:key|token|secret|password|sig|signature)=(?P<query>[^&\s'\"]+)"
    r"|\bBearer (?P<bearer>\S{8,})"
    r"|(?<![\w/-])(?P<issued>(sk-|hf_|ghp_|AIza|AKIA)(?=[\w-]*[A-Z\d])[\w-]{20,})"
)
#: A path or a plain word, which a setting may hold by chance.
_ORDINARY = re.compile(r"/.*|[a-z]{,15}|.{,7}")
#: Replacing a shorter one wherever it occurs would garble ordinary words.
_SHORTEST = 6
_given: set[str] = set()


def register_secrets(settings: Any) -> None:
    """Note these settings' secrets, so that they are hidden wherever they occur from now on."""
    _given.update(secret for secret in _secrets_in(settings, "") if len(secret) >= _SHORTEST)


def known_secrets() -> dict[str, str]:
    """Return each secret with the variable that holds it, or "" if it was only typed."""
    held = {
        value: name
        for name, value in os.environ.items()
        if value in _given or (_is_secret(name, value) and not _ORDINARY.fullmatch(value))
    }
    return dict.fromkeys(_given, "") | held


def redact(value: Any, *, name_variables: bool = False) -> Any:
    """Hide the secrets in a text or settings. With `name_variables`, `with_secrets` undoes it."""
    known = sorted(known_secrets().items(), key=lambda pair: -len(pair[0]))

    def hidden(key: str, item: Any) -> Any:
        if isinstance(item, Mapping):
            return {name: hidden(_called(name, item), part) for name, part in item.items()}
        if isinstance(item, list | tuple):
            return [hidden(key, part) for part in item]
        if not isinstance(item, str):
            return HIDDEN if _is_secret(key, item) else item
        text = item
        for secret, variable in known:
            text = text.replace(
                secret, f"${{oc.env:{variable}}}" if name_variables and variable else HIDDEN
            )
        for secret in _secrets_in(text, key):
            text = text.replace(secret, HIDDEN)
        return item if text == item else text

    return hidden("", value)


def with_secrets(text: str) -> str:
    """Fill in the secrets that the environment holds. Any other stays hidden."""
    return REFERENCE.sub(lambda found: os.environ.get(found[1], HIDDEN), text)


def _called(name: object, fields: Mapping[Any, Any]) -> str:
    """Return a field's name, or "" for the `key` of a metric's definition, which is no secret."""
    return "" if name == "key" and "is_share" in fields else str(name)


def _is_secret(key: str, value: object) -> bool:
    if type(value) not in (str, int) or value == "":
        return False
    is_sure, is_likely = _names_a_secret(key)
    return is_sure or (is_likely and bool(_RANDOM_LOOKING.fullmatch(str(value))))


# Asked of every variable of the environment, for every manifest that is read.
@lru_cache(maxsize=4096)
def _names_a_secret(key: str) -> tuple[bool, bool]:
    """Return whether it surely does, and whether it may."""
    name = re.sub(r"\d+$", "", key.rpartition(".")[2])
    is_sure = any(found.end() == len(name) for found in _SURE_NAME.finditer(name))
    return is_sure, bool(_LIKELY_NAME.search(name))


def _secrets_in(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, part in value.items():
            yield from _secrets_in(part, _called(name, value))
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _secrets_in(part, key)
    elif isinstance(value, str):
        found = [value] if _is_secret(key, value) else []
        for match in _WITHIN_TEXT.finditer(value):
            found += filter(None, match.groupdict().values())
            found += (match["login"] or "").split(":", 1)[1:]
        yield from (text for text in found if text not in (HIDDEN, "???") and "${" not in text)
