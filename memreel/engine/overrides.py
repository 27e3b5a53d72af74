"""From the words on a command line to Hydra overrides, one list per job."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from stories.errors import MemreelError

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
    r"out|cache|name|stories|cohort|memory|generator"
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


def canonical_memory(name: str) -> str:
    name = name.removeprefix("retr_")
    return MEMORY_ALIASES.get(name, name)


def choices(word: str, loader: Any = None) -> list[Override]:
    """The values that one `key=value` word asks for: one, or several in a sweep."""
    parts = re.fullmatch(r"(\+{0,2}|~)([^=]+)(?:=(.*))?", word, re.DOTALL)
    if not parts or (parts[1] != "~" and not parts[3]):
        raise MemreelError(f"Expected key=value, such as memory=seg_dino, and got {word!r}.")
    prefix, key, value = parts[1], parts[2], parts[3] or ""
    if (
        _TEXT_KEYS.fullmatch(key)
        and value
        and not re.match(r"""\[?['"]|\$\{|glob\(|null$""", value)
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
    is_one_path = key == "out" or Path(value).expanduser().exists()
    if is_one_path and key not in ("memory", "generator"):
        return [quoted(value)]
    if key == "stories" and value.startswith("[") and value.endswith("]"):
        return [f"[{','.join(quoted(item.strip()) for item in value[1:-1].split(','))}]"]
    is_option = key in ("memory", "generator")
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
