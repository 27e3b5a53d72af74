"""Keeps keys and passwords out of files, names and messages.

A secret is known by the name of its setting, or by its place in a URL. A name such as `key` may
also belong to an ordinary setting, so its mask has a hash of the value, which tells runs apart.
"""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

MASK = "[secret]"
#: Stands in a saved config for a secret that was read from the environment.
ENV_REFERENCE = re.compile(r"\$\{oc\.env:(\w+)}")

#: A name counts if it ends in one of these, in any letter case. docs/rollout.md lists them.
SECRET_NAMES = (
    "api_key", "access_key", "secret_key", "private_key", "subscription_key", "api_token",
    "access_token", "auth_token", "bearer_token", "hf_token", "secret", "password", "passwd",
    "passphrase", "credential", "credentials", "authorization", "cookie",
)  # fmt: skip
AMBIGUOUS_NAMES = ("key", "token", "auth", "signature")

_SECRET_SUFFIXES = tuple(name.replace("_", "") for name in SECRET_NAMES)
_MASKS = re.compile(r"\[secret(:[0-9a-f]+)?]")
_LOGIN = re.compile(r"(?<=://)[^/\s?#]+(?=@)")
_QUERY = re.compile(r"(://[^\s?#'\"]*\?)([^\s#'\"]+)")
#: Masking a shorter value wherever it occurs would garble ordinary words.
_MIN_LENGTH = 6

#: The mask of each secret that a setting has held.
_masks: dict[str, str] = {}
#: For those that were given as `${oc.env:NAME}`: the name.
_variables: dict[str, str] = {}


def register_secrets(settings: Any) -> None:
    """Have `redact` mask these settings' secrets wherever they occur from now on."""

    def register(name: str, value: Any) -> None:
        if mask := _mask_for(name, value):
            _register(str(value), mask)
        elif isinstance(value, str):
            _mask_urls(value, on_secret=_register)

    map_leaves(settings, register)


def register_variables(unresolved_config: str) -> None:
    """Note the environment variables that a config reads, so that it can be saved with names."""
    for name in re.findall(r"\$\{oc\.env:\s*(\w+)", unresolved_config):
        if value := os.environ.get(name):
            _variables[value] = name
            register_secrets({name: value})


def forget_secrets() -> None:
    _masks.clear()
    _variables.clear()


def registered_secrets() -> dict[str, str | None]:
    """Return each secret, with the environment variable that it came from."""
    return {secret: _variables.get(secret) for secret in _masks}


def redact(value: Any) -> Any:
    """Mask the secrets in a message, or in JSON such as a generator's report."""

    def redact_leaf(name: str, leaf: Any) -> Any:
        if _mask_for(name, leaf) == MASK:
            return MASK
        return _redact_text(leaf, _masks) if isinstance(leaf, str) else leaf

    return map_leaves(value, redact_leaf)


def redact_settings(settings: Any, *, keep_variables: bool = False) -> Any:
    """Mask the secrets in settings. With `keep_variables`, `resolve_variables` restores them."""
    # An ambiguous value is often a word, which another setting may hold by chance.
    masks = {s: mask for s, mask in _masks.items() if mask == MASK or s in _variables}
    references = {s: f"${{oc.env:{_variables[s]}}}" for s in masks if s in _variables}
    references = references if keep_variables else {}

    def redact_leaf(name: str, leaf: Any) -> Any:
        if not isinstance(leaf, str):
            return _mask_for(name, leaf) or leaf
        text = replace_secrets(leaf, references)
        mask = references.get(leaf) or _mask_for(name, text)
        return mask or _redact_text(text, masks)

    return map_leaves(settings, redact_leaf)


def resolve_variables(text: str) -> str:
    """Fill in each `${oc.env:NAME}`, or a mask if the variable is not set."""
    register_variables(text)
    return ENV_REFERENCE.sub(lambda match: os.environ.get(match[1], MASK), text)


def is_masked(value: object) -> bool:
    return bool(_MASKS.search(str(value)))


def matches_masked(value: object, other: object) -> bool:
    """Compare two settings, where a mask without a hash in the first stands for any secret."""
    pattern = ".*".join(map(re.escape, str(value).split(MASK)))
    return MASK in str(value) and bool(re.fullmatch(pattern, str(other), re.DOTALL))


def map_leaves(tree: Any, function: Callable[[str, Any], Any], name: str = "") -> Any:
    """Apply `function(name, value)` to each leaf of nested settings."""
    if isinstance(tree, Mapping):
        return {key: map_leaves(value, function, str(key)) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [map_leaves(item, function, name) for item in tree]
    return function(name, tree)


def _mask_for(name: str, value: object) -> str | None:
    """Return the mask of a setting's value, or None if its name is not that of a secret."""
    if not (isinstance(value, str) or type(value) is int) or _is_placeholder(str(value)):
        return None
    name = name.lower().replace("_", "").replace("-", "").rstrip("0123456789")
    if name.endswith(_SECRET_SUFFIXES):
        return MASK
    return _hashed(value) if isinstance(value, str) and name.endswith(AMBIGUOUS_NAMES) else None


def _is_placeholder(text: str) -> bool:
    return text in ("", "???") or bool(ENV_REFERENCE.search(text) or _MASKS.search(text))


def _hashed(value: str) -> str:
    return f"[secret:{hashlib.sha256(value.encode(errors='replace')).hexdigest()[:12]}]"


def _register(secret: str, mask: str) -> None:
    if _masks.get(secret) != MASK:
        _masks[secret] = mask


def _redact_text(text: str, masks: Mapping[str, str]) -> str:
    redacted = replace_secrets(_mask_urls(text), masks)
    # The same object, since a subclass of str may carry more than its text.
    return text if redacted == text else redacted


def replace_secrets(text: str, replacements: Mapping[str, str]) -> str:
    for secret in sorted(replacements, key=len, reverse=True):
        if len(secret) >= _MIN_LENGTH:
            text = text.replace(secret, replacements[secret])
    return text


def _mask_urls(text: str, on_secret: Callable[[str, str], object] = lambda *_: None) -> str:
    """Mask each URL's login and the values of its query."""

    def mask_login(match: re.Match[str]) -> str:
        if _is_placeholder(password := match[0].rpartition(":")[2]):
            return match[0]
        on_secret(password, MASK)
        return MASK

    def mask_parameter(parameter: str) -> str:
        name, equals, value = parameter.partition("=") if "=" in parameter else ("", "", parameter)
        if _is_placeholder(value):
            return parameter
        on_secret(value, mask := _mask_for(name, value) or _hashed(value))
        return name + equals + mask

    if "://" not in text:
        return text
    text = _LOGIN.sub(mask_login, text)
    return _QUERY.sub(lambda url: url[1] + "&".join(map(mask_parameter, url[2].split("&"))), text)
