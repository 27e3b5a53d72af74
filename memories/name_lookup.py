"""A control: for each name in the prompt, a still from the last shot that named it."""

import re
from functools import cache
from typing import Any

from memories.history.stills import HistoryMemory
from testbed import Clip, Reference, Shot, name_key, names_in, normalized

_LOOK = re.compile(r"（[^）]*）|\([^)]*\)")
# A word followed by a bracketed look, or capitalised in mid-sentence.
_NAME = re.compile(r"\w+(?=\s?[（(])|(?<=[\w,] )[A-Z]\w+")
_CAPITALISED = re.compile(r"\b[A-Z]\w+")
# The dictionary has only nouns, verbs, adjectives and adverbs.
_FUNCTION_WORDS = re.compile(
    "an|the|and|or|but|nor|if|as|at|by|for|from|in|into|of|on|onto|to|upon|with|within|without|amid|"
    "among|against|atop|beside|between|despite|during|toward|towards|until|unless|although|because|"
    "while|when|whereas|he|she|it|they|we|you|his|her|its|their|our|your|my|this|that|these|those|"
    "each|every|another|both|some|no|one|two|three|four|five|six|seven|eight|nine|ten|twenty|"
    "everyone|someone|nobody|nothing"
)


class NameLookup(HistoryMemory):
    overlaps = True

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._names: set[str] = set()
        self._latest: dict[str, Reference] = {}

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        names = self._names | _extract_names(shot.prompt)
        words = _tokenize(shot.prompt, names)
        stills = (self._latest[w] for w in words if w in names and w in self._latest)
        return list(dict.fromkeys(stills))[:budget]

    def observe(self, shot: Shot, clip: Clip) -> None:
        self._names |= _extract_names(shot.prompt)
        if shot.given:
            self._names.add(name_key(shot.given.name))
        self.history.add(shot, clip, [clip.duration / 2])
        self._latest |= dict.fromkeys(_tokenize(shot.prompt, self._names), self.history.stills[-1])

    def keep(self, capacity: int) -> list[Reference]:
        retained = super().keep(capacity)
        shots = self.history.segments
        self._latest = {
            w: s.stills[0] for s in shots for w in _tokenize(s.shot.prompt, self._names)
        }
        return retained


def _extract_names(prompt: str) -> set[str]:
    """Return a prompt's names. A sentence's first word counts only if it is not a common word."""
    text = _LOOK.sub("()", normalized(prompt))
    names = {name_key(name) for name in _NAME.findall(text)}
    openers = {name_key(word) for word in _CAPITALISED.findall(text)} - names
    return names | {word for word in openers if not _is_common_word(word)}


@cache
def _is_common_word(word: str) -> bool:
    if _FUNCTION_WORDS.fullmatch(word):
        return True
    from lemminflect import getAllLemmas

    return bool(getAllLemmas(word))


def _tokenize(prompt: str, names: set[str]) -> list[str]:
    """Return a prompt's words in order, plus known names in scripts that do not use spaces."""
    text = name_key(_LOOK.sub(" ", prompt))
    tokens = [(word[0], word.span()) for word in re.finditer(r"\w+", text)]
    if not text.isascii():
        tokens += names_in(names, text)
    return [word for word, _ in sorted(tokens, key=lambda pair: pair[1])]
