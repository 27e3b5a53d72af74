"""Which of a study's saved settings may be used without the user naming them.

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

from memreel.common.errors import MemreelError
from memreel.common.secrets import HIDDEN, redact, with_secrets
from memreel.common.user_files import user_path
from memreel.config.build import is_component
from memreel.config.hydra_session import CONF
from memreel.config.overrides import Axis, from_values
from testbed.disk.files import hash_json
from testbed.identity import flatten

#: The settings by which Memreel's own parts reach code, a server, a key or somebody's video.
_REACHING = ("url", "key_env", "python", "target", "settings", "code", "source")


def note_as_own(config: Mapping[str, Any]) -> None:
    for node in filter(is_component, redact(config, name_variables=True).values()):
        if claims := dict(_claims(node)):
            # Without a home to write to, the user names these settings again.
            with suppress(OSError):
                _mark(claims).parent.mkdir(parents=True, exist_ok=True)
                _mark(claims).touch()


def withheld(group: str, node: Mapping[str, Any], named: Collection[str]) -> list[Axis]:
    """Return the settings that the user has yet to give, before this saved part can be built."""
    claims, settings = dict(_claims(node)), flatten(node)
    needed = {} if not claims or _mark(claims).exists() else claims
    needed |= {key: HIDDEN for key, value in settings.items() if HIDDEN in with_secrets(str(value))}
    keys = {key: f"{group}.{key}".removesuffix("._target_") for key in needed}
    return from_values(
        {keys[k]: settings.get(k, v) for k, v in needed.items() if keys[k] not in named}
    )


def refusal(study: object, axes: Collection[Axis]) -> MemreelError:
    words = [str(axis.overrides[0]) for axis in axes]
    is_secret = any(HIDDEN in word or "${" in word for word in words)
    listed = " ".join(map(_as_typed, words))
    return MemreelError(
        f"{study} names code, an address or a key that Memreel does not take on a study's word. "
        f"If you trust it, add{' (with the secret filled in)' * is_secret}: {listed}"
    )


def restored(node: Any) -> Any:
    """Fill in the secrets that the environment holds."""
    if isinstance(node, Mapping):
        return {key: restored(value) for key, value in node.items()}
    return with_secrets(node) if isinstance(node, str) else node


def _as_typed(word: str) -> str:
    """Quote a word for the shell, with a variable's name left for Memreel to look up."""
    return shlex.quote(word.replace(r"\${oc.env:", "${oc.env:"))


def _claims(node: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every setting of somebody's own class, and those of ours that reach outside."""
    is_built_in = ("_target_", str(node.get("_target_"))) in _defaults()
    for key, value in node.items():
        if is_component(value) and key.isidentifier():
            yield from _claims(value, f"{prefix}{key}.")
            continue
        for name, leaf in flatten({key: value}).items():
            is_odd = not re.fullmatch(r"[\w.-]+", name) or "${" in str(leaf)
            is_odd |= "." in key or (name != key and "_target_" in name)
            reaches = key in _REACHING and leaf is not None and (key, str(leaf)) not in _defaults()
            if is_odd or reaches or not is_built_in:
                yield prefix + name, leaf


@cache
def _defaults() -> set[tuple[str, str]]:
    texts = (path.read_text() for path in CONF.rglob("*.yaml"))
    return {pair for text in texts for pair in re.findall(r"(\w+): (\S+)", text)}


def _mark(claims: Mapping[str, Any]) -> Path:
    """Return the file that marks these settings as the user's own, in this working folder."""
    files = {key: str(value).partition(":")[0] for key, value in claims.items()}
    places = {key: str(Path(file).resolve()) for key, file in files.items() if file.endswith(".py")}
    state = user_path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
    return state / "memreel" / "own_settings" / hash_json([claims, places])
