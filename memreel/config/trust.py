"""Decides which of a study's saved settings may be used without the user naming them.

A study may come from anyone. Its code and addresses count only if this user has run them before.
"""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from memreel.common.command import user_path
from memreel.common.errors import MemreelError
from memreel.common.secrets import ENV_REFERENCE, is_masked, redact_settings
from memreel.config.build import is_component
from memreel.config.hydra_session import CONF
from memreel.config.overrides import Axis, from_values
from testbed.disk.files import hash_json
from testbed.identity import flatten

#: The settings by which Memreel's own components reach code, a server, a key or somebody's video.
_SENSITIVE_KEYS = ("url", "key_env", "python", "target", "settings", "code", "source", "workflow")


def mark_as_trusted(config: Mapping[str, Any]) -> None:
    """Note that this user has run these settings."""
    for node in filter(is_component, redact_settings(config, keep_variables=True).values()):
        if sensitive := dict(_sensitive_settings(node)):
            # Without a home to write to, the user names these settings again.
            with suppress(OSError):
                _marker_file(sensitive).parent.mkdir(parents=True, exist_ok=True)
                _marker_file(sensitive).touch()


def untrusted_settings(
    group: str, node: Mapping[str, Any], named: Collection[str], checked_apart: Collection[str]
) -> list[Axis]:
    """Return the settings that the user has yet to give, before this saved node can be built."""
    sensitive, settings = dict(_sensitive_settings(node)), flatten(node)
    needed = {} if not sensitive or _marker_file(sensitive).exists() else sensitive
    needed |= {k: v for k, v in settings.items() if _lacks_a_secret(str(v))}
    own_class = f"{group}._target_"
    words = {
        f"{group}.{key}": settings.get(key, value)
        for key, value in needed.items()
        if key.partition(".")[0] not in checked_apart
    }
    if group in ("memory", "generator") and own_class in words:
        words = {group: words.pop(own_class)} | words
    return from_values({key: value for key, value in words.items() if key not in named})


def refusal(study: object, axes: Collection[Axis]) -> MemreelError:
    words = [str(axis.overrides[0]) for axis in axes]
    hint = " (with the secret filled in)" if any(is_masked(w) or "${" in w for w in words) else ""
    return MemreelError(
        f"Memreel will not use the code, address or key that is named in the saved config of "
        f"{study}. If you trust it, add{hint}: {' '.join(map(_quote, words))}"
    )


def _lacks_a_secret(text: str) -> bool:
    return is_masked(text) or any(name not in os.environ for name in ENV_REFERENCE.findall(text))


def _quote(word: str) -> str:
    """Quote a word for the shell, with a variable's name left for Memreel to look up."""
    return shlex.quote(word.replace(r"\${oc.env:", "${oc.env:"))


def _sensitive_settings(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every setting of a user's class, and those of a built-in one that reach outside."""
    is_built_in = ("_target_", str(node.get("_target_"))) in _bundled_values()
    for key, value in node.items():
        if is_component(value) and key.isidentifier():
            yield from _sensitive_settings(value, f"{prefix}{key}.")
            continue
        for name, leaf in flatten({key: value}).items():
            is_suspicious = not re.fullmatch(r"[\w.-]+", name) or "${" in str(leaf)
            is_suspicious |= "." in key or (name != key and "_target_" in name)
            reaches_outside = (
                key in _SENSITIVE_KEYS
                and leaf is not None
                and (key, str(leaf)) not in _bundled_values()
            )
            if is_suspicious or reaches_outside or not is_built_in:
                yield prefix + name, leaf


@cache
def _bundled_values() -> set[tuple[str, str]]:
    texts = (path.read_text() for path in CONF.rglob("*.yaml"))
    return {pair for text in texts for pair in re.findall(r"(\w+): (\S+)", text)}


def _marker_file(settings: Mapping[str, Any]) -> Path:
    """Return the file that marks these settings as trusted, in this working folder."""
    files = {key: str(value).partition(":")[0] for key, value in settings.items()}
    places = {
        key: str(user_path(file).resolve()) for key, file in files.items() if file.endswith(".py")
    }
    state = user_path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    return state / "memreel" / "own_settings" / hash_json([settings, places])
