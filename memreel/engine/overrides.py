"""From the words on a command line to Hydra overrides, one list per job."""

import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf

from adapters.live_classes import target_for
from stories.errors import MemreelError
from stories.secrets import remember_secrets

#: The paper's names for its memories.
MEMORY_ALIASES = {
    "no_memory": "none",
    "oracle": "last_seen",
    "seg_dinokey": "seg_dino",
    "seg_framererank": "seg_frame",
    "bm25_desc": "bm25",
}
MAX_JOBS = 5000
# Values that are taken as typed, so that spaces, brackets and Chinese need no second quoting.
_TEXT_KEYS = re.compile(
    r"out|cache|name|stories|cohort|memory|generator|judge"
    r"|.*\.(model|turbo|revision|source|path|url|python|target|_target_)"
)


@dataclass(frozen=True)
class Override:
    key: str
    value: str
    #: `+`, `++` or `~`.
    prefix: str = ""
    swept: bool = False

    def __str__(self) -> str:
        return f"{self.prefix}{self.key}={self.value}" if self.value else f"{self.prefix}{self.key}"

    @property
    def text(self) -> str:
        """The value without Hydra's quotes."""
        return str(_parse(str(self)).value()) if self.value else ""

    @property
    def resolved(self) -> Any:
        """The value itself, with what `${oc.env:NAME}` stands for."""
        return OmegaConf.to_container(OmegaConf.create([_parse(str(self)).value()]), resolve=True)[
            0
        ]  # type: ignore[index]


def canonical_memory(name: str) -> str:
    name = name.removeprefix("retr_")
    return MEMORY_ALIASES.get(name, name)


def choices(word: str, loader: Any = None) -> list[Override]:
    """The values that one `key=value` word asks for: one, or several in a sweep."""
    parts = re.fullmatch(r"(\+{0,2}|~)([^=]+)(?:=(.*))?", word, re.DOTALL)
    if not parts or (parts[1] != "~" and not parts[3]):
        raise MemreelError(f"Expected key=value, such as memory=seg_dino, and got {word!r}.")
    prefix, key, value = parts[1], parts[2], parts[3] or ""
    remember_secrets({key: value.strip("'\"")})
    if (
        _TEXT_KEYS.fullmatch(key)
        and value
        and not re.match(r"""(\[|[\w,]*,)?['"]|\$\{|(glob|choice)\(|null$""", value)
    ):
        values = _quoted_choices(key, value)
    else:
        parsed = _parse(word, loader)
        if parsed.is_sweep_override() and not parsed.is_discrete_sweep():
            raise MemreelError(f"{word} has no finite list of values. List them with commas.")
        several = parsed.sweep_string_iterator() if parsed.is_sweep_override() else [value]
        values = list(itertools.islice(several, MAX_JOBS + 1))
    if key == "memory":
        values = [canonical_memory(value) for value in values]
    values = list(dict.fromkeys(values))
    return [Override(key, value, prefix, swept=len(values) > 1) for value in values]


def _quoted_choices(key: str, value: str) -> list[str]:
    is_option = key in ("memory", "generator", "judge")
    if Path(value).expanduser().exists() and not is_option:
        return [quoted(value)]
    is_in_a_name = any("${" in folder.name and folder.exists() for folder in Path(value).parents)
    if re.search(r"\$\{[^{}]+}", value) and not is_in_a_name:
        return [QuotedString(value, Quote.single).with_quotes()]
    if key == "out":
        return [quoted(value)]
    if key == "stories" and value.startswith("[") and value.endswith("]"):
        return [f"[{','.join(quoted(item.strip()) for item in value[1:-1].split(','))}]"]
    return [v if is_option and re.fullmatch(r"\w+", v) else quoted(v) for v in value.split(",")]


def quoted(text: str) -> str:
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()


def _parse(word: str, loader: Any = None) -> Any:
    try:
        return OverridesParser.create(loader).parse_overrides([word])[0]
    except HydraException as error:
        key, _, value = word.partition("=")
        raise MemreelError(
            f"Cannot read {word}. If the value is text, quote it twice: \"{key}='{value}'\"."
        ) from error


def combinations(options: Sequence[Sequence[Override]], multirun: bool) -> list[list[Override]]:
    jobs = 1
    for values in options:
        if len(values) > 1 and not multirun:
            raise MemreelError(f"{values[0].key} has several values. Add -m to sweep over them.")
        jobs *= len(values)
    if not 0 < jobs <= MAX_JOBS:
        raise MemreelError(
            f"A sweep may hold 1 to {MAX_JOBS:,} settings. Narrow or split this one."
        )
    return [list(job) for job in itertools.product(*options)]


def word_for(key: str, value: object, sweep: bool = True) -> str:
    """A Python value as a command would give it. A list is swept."""
    values = value if sweep and _is_list(value) else [value]
    if not (texts := [_text(key, item) for item in values]):
        raise MemreelError(f"{key} is an empty list. Give it at least one value.")
    return f"{key}={','.join(texts)}"


def _is_list(value: object) -> TypeGuard[Iterable[object]]:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping | type)


def _text(key: str, value: object) -> str:
    if isinstance(value, type):
        return quoted(target_for(value))
    if isinstance(value, str | os.PathLike):
        is_option = "." not in key and key not in ("out", "name", "stories", "cohort", "cache")
        return (
            value
            if is_option and isinstance(value, str) and value.isidentifier()
            else quoted(os.fspath(value))
        )
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{name}:{_text(key, item)}' for name, item in value.items())}}}"
    if _is_list(value):
        return f"[{','.join(_text(key, item) for item in value)}]"
    if value is None or isinstance(value, bool | Real | np.bool_):
        return "null" if value is None else str(value).lower()
    raise MemreelError(
        f"{key} was given a {type(value).__name__} object. Give its class, since each run builds "
        "its own, and its arguments as settings."
    )
