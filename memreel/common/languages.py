"""Refuses prompts that a component which knows only English would misread."""

from collections.abc import Sequence
from functools import cache

import regex

from memreel.common.errors import MemreelError

#: With fewer lower-case words than this, a Latin text says too little about its language.
_MIN_WORDS = 6


def require_english(prompts: Sequence[str], component: str, remedy: str) -> None:
    foreign = next((shot for shot, prompt in enumerate(prompts) if _is_foreign(prompt)), None)
    if foreign is None and prompts and _is_foreign(" ".join(prompts)):
        foreign = 0
    if foreign is not None:
        raise MemreelError(
            f"{component} reads only English, and shot {foreign} is in another language: "
            f"{prompts[foreign][:40]!r}. {remedy}"
        )


def _is_foreign(text: str) -> bool:
    """Return whether most of a text's words are not English. Names may be in any script."""
    other_letters = len(regex.findall(r"[^\P{L}\p{Latin}]", text))
    latin = regex.findall(r"\p{Latin}+", text)
    if other_letters > max(_MIN_WORDS, 2 * len(latin)) or (other_letters and not latin):
        return True
    common = [word for word in latin if word.islower() and len(word) > 3]
    return len(common) >= _MIN_WORDS and 3 * sum(map(_is_english, common)) < len(common)


@cache
def _is_english(word: str) -> bool:
    from lemminflect import getAllLemmas

    return bool(getAllLemmas(word))
