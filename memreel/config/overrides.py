"""A command's words, or a Python caller's values, as overrides of the config."""

import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf

from adapters.plugins.live_classes import target_for
from memreel.common.errors import MemreelError
from memreel.common.secrets import register_secrets
from memreel.common.user_files import user_path
from memreel.config.hydra_session import hydra_session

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
    r"out|cache|name|stories|pictures|cohort|memory|generator|judge"
    r"|.*\.(model|turbo|revision|source|path|url|python|target|_target_)"
)
_HYDRAS_SYNTAX = re.compile(r"""(\[|[\w,]*,)?['"]|\$\{|(glob|choice)\(|null$""")


@dataclass(frozen=True)
class Override:
    key: str
    #: In a text, `${` starts an interpolation unless a backslash precedes it.
    value: Any = field(compare=False)
    #: `+`, `++` or `~`.
    prefix: str = ""
    swept: bool = False
    _compared_as: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_compared_as", repr(self.value))

    def __str__(self) -> str:
        """Spell it as a command would."""
        if self.prefix == "~" and self.value is None:
            return f"~{self.key}"
        return f"{self.prefix}{self.key}={_spelt(self.value)}"

    @property
    def resolved(self) -> Any:
        """The value, with what `${oc.env:NAME}` stands for."""
        resolved: Any = OmegaConf.to_container(OmegaConf.create([self.value]), resolve=True)
        return resolved[0]


@dataclass(frozen=True)
class Axis:
    """One key with its value, or with the several values of a sweep."""

    key: str
    values: Sequence[Any]
    prefix: str = ""

    @property
    def overrides(self) -> list[Override]:
        values = map(canonical_memory, self.values) if self.key == "memory" else self.values
        distinct = {repr(value): value for value in values}.values()
        return [Override(self.key, v, self.prefix, swept=len(distinct) > 1) for v in distinct]


def canonical_memory(name: Any) -> Any:
    if not isinstance(name, str):
        return name
    return MEMORY_ALIASES.get(name.removeprefix("retr_"), name.removeprefix("retr_"))


def parse_words(words: Iterable[str]) -> list[Axis]:
    return [_parse_word(word) for word in words]


def from_values(settings: Mapping[str, Any], sweep: bool = False) -> list[Axis]:
    """Take Python values as they are. With `sweep`, a list is swept, except one of stories."""
    axes = []
    for name, value in settings.items():
        key = name.lstrip("+~")
        values = list(value) if sweep and key != "stories" and _is_list(value) else [value]
        if not values:
            raise MemreelError(f"{key} is an empty list. Give it at least one value.")
        axes.append(Axis(key, [_plain(key, item) for item in values], name.removesuffix(key)))
    return axes


def combinations(axes: Sequence[Axis], multirun: bool) -> list[list[Override]]:
    options, jobs = [axis.overrides for axis in axes], 1
    for axis, values in zip(axes, options, strict=True):
        if len(values) > 1 and not multirun:
            raise MemreelError(f"{axis.key} has several values. Add -m to sweep over them.")
        jobs *= len(values)
    if not 0 < jobs <= MAX_JOBS:
        raise MemreelError(
            f"A sweep may hold 1 to {MAX_JOBS:,} settings. Narrow or split this one."
        )
    return [list(job) for job in itertools.product(*options)]


def _parse_word(word: str) -> Axis:
    parts = re.fullmatch(r"(\+{0,2}|~)([^=]+)(?:=(.*))?", word, re.DOTALL)
    if not parts or (parts[1] != "~" and not parts[3]):
        raise MemreelError(f"Expected key=value, such as memory=seg_dino, and got {word!r}.")
    prefix, key, text = parts[1], parts[2], parts[3] or ""
    register_secrets({key: text.strip("'\"")})
    if text and _TEXT_KEYS.fullmatch(key) and not _HYDRAS_SYNTAX.match(text):
        return Axis(key, _as_typed(key, text), prefix)
    # Only `glob` asks which options there are.
    with hydra_session() if "glob(" in text else nullcontext() as loader:
        try:
            (parsed,) = OverridesParser.create(loader).parse_overrides([word])
        except HydraException as error:
            raise MemreelError(
                f"Cannot read {word}. If the value is text, quote it twice: \"{key}='{text}'\"."
            ) from error
        if not parsed.is_sweep_override():
            return Axis(key, [parsed.value()], prefix)
        if not parsed.is_discrete_sweep():
            raise MemreelError(f"{word} has no finite list of values. List them with commas.")
        values = itertools.islice(parsed.sweep_iterator(), MAX_JOBS + 1)
        return Axis(key, [_plain(key, value) for value in values], prefix)


def _as_typed(key: str, text: str) -> list[Any]:
    if user_path(text).exists() and key not in ("memory", "generator", "judge"):
        return [_escaped(text)]
    is_in_a_name = any("${" in folder.name and folder.exists() for folder in Path(text).parents)
    if re.search(r"\$\{[^{}]+}", text) and not is_in_a_name:
        return [text]
    if key == "pictures":
        switches = {"false": False, "true": None, "null": None}
        return [switches.get(item.lower(), _escaped(item)) for item in text.split(",")]
    if key == "out":
        return [_escaped(text)]
    if key.endswith(("stories", ".url")) and text.startswith("[") and text.endswith("]"):
        return [[_escaped(item.strip()) for item in text[1:-1].split(",")]]
    return [_escaped(item) for item in text.split(",")]


def _escaped(text: str) -> str:
    return text.replace("${", r"\${")


def _is_list(value: object) -> TypeGuard[Iterable[object]]:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping | type)


def _plain(key: str, value: object) -> Any:
    """Convert a value to the types that a config holds."""
    if isinstance(value, QuotedString):
        return value.text
    if isinstance(value, type):
        return _escaped(target_for(value))
    if isinstance(value, str | os.PathLike):
        return _escaped(str(os.fspath(value)))
    if isinstance(value, Mapping):
        return {name: _plain(key, item) for name, item in value.items()}
    if _is_list(value):
        return [_plain(key, item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, int | float):
        return value
    raise MemreelError(
        f"{key} was given a {type(value).__name__} object. Give its class, since each run builds "
        "its own, and its arguments as settings."
    )


def _spelt(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{name}:{_spelt(item)}' for name, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_spelt, value))}]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    if re.fullmatch(r"(?!(?i:true|false|null|inf|nan)$)[a-zA-Z/][\w./:-]*", value, re.ASCII):
        return value
    return QuotedString(value, Quote.single).with_quotes()
