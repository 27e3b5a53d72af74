"""Parses a command's `key=value` words, or a Python caller's values, into overrides."""

import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeGuard

import numpy as np
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from adapters.plugins.loader import register_class
from memreel.common.command import user_path
from memreel.common.errors import MemreelError
from memreel.common.secrets import register_secrets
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
_HYDRA_SYNTAX = re.compile(r"""(\[|[\w,]*,)?['"]|\$\{|(glob|choice)\(|null$""")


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
        """Format it in Hydra's override syntax."""
        if self.prefix == "~" and self.value is None:
            return f"~{self.key}"
        return f"{self.prefix}{self.key}={_format_value(self.value)}"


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
        axes.append(
            Axis(key, [to_config_value(key, item) for item in values], name.removesuffix(key))
        )
    return axes


def split_launcher(axes: Sequence[Axis]) -> tuple[list[Axis], list[Axis]]:
    """Return the job's settings, and those of Hydra's launcher."""
    launcher = [axis for axis in axes if axis.key.startswith(("hydra/launcher", "hydra.launcher"))]
    rest = [axis for axis in axes if axis not in launcher]
    return rest, [] if launcher == [Axis("hydra/launcher", ["basic"])] else launcher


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
    if text and _TEXT_KEYS.fullmatch(key) and not _HYDRA_SYNTAX.match(text):
        return Axis(key, _parse_literal(key, text), prefix)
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
        return Axis(key, [to_config_value(key, value) for value in values], prefix)


def _parse_literal(key: str, text: str) -> list[Any]:
    if user_path(text).exists() and key not in ("memory", "generator", "judge"):
        return [_escape(text)]
    is_in_a_name = any(
        "${" in folder.name and folder.exists() for folder in user_path(text).parents
    )
    if re.search(r"\$\{[^{}]+}", text) and not is_in_a_name:
        return [text]
    if key == "pictures":
        switches = {"false": False, "true": None, "null": None}
        return [switches.get(item.lower(), _escape(item)) for item in text.split(",")]
    if key == "out":
        return [_escape(text)]
    if key.endswith(("stories", ".url")) and text.startswith("[") and text.endswith("]"):
        return [[_escape(item.strip()) for item in text[1:-1].split(",")]]
    return [_escape(item) for item in text.split(",")]


def _escape(text: str) -> str:
    return text.replace("${", r"\${")


def _is_list(value: object) -> TypeGuard[Iterable[object]]:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping | type)


def to_config_value(key: str, value: object) -> Any:
    """Convert a value to the types that a config holds."""
    if isinstance(value, QuotedString):
        return value.text
    if isinstance(value, type):
        return _escape(register_class(value))
    if isinstance(value, str | os.PathLike):
        return _escape(str(os.fspath(value)))
    if isinstance(value, Mapping):
        return {name: to_config_value(key, item) for name, item in value.items()}
    if _is_list(value):
        return [to_config_value(key, item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, int | float):
        return value
    raise MemreelError(
        f"{key} was given a {type(value).__name__} object. Give its class, since each run builds "
        "its own, and its arguments as settings."
    )


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{{','.join(f'{name}:{_format_value(item)}' for name, item in value.items())}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_format_value, value))}]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    if re.fullmatch(r"(?!(?i:true|false|null|inf|nan)$)[a-zA-Z/][\w./:-]*", value, re.ASCII):
        return value
    return QuotedString(value, Quote.single).with_quotes()
