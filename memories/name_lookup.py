"""A control: for each name in the prompt, a still from the last shot that named it."""

import re

from testbed import Clip, Reference, Shot

_LOOK = re.compile(r"（[^）]*）|\([^)]*\)")
# A word with a look after it, or with a capital that does not merely open a sentence.
_NAME = re.compile(r"\w+(?=\s?[（(])|(?<=[\w,] )[A-Z]\w+")


class NameLookup:
    def __init__(self) -> None:
        self._names: set[str] = set()
        self._latest: dict[str, Reference] = {}

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        names = self._names | _introduced(shot.prompt)
        stills = (self._latest[w] for w in _words(shot.prompt) if w in names and w in self._latest)
        return list(dict.fromkeys(stills))[:budget]

    def observe(self, shot: Shot, clip: Clip) -> None:
        self._names |= _introduced(shot.prompt)
        self._latest |= dict.fromkeys(_words(shot.prompt), Reference(shot.index, clip.duration / 2))


def _introduced(prompt: str) -> set[str]:
    return {name.casefold() for name in _NAME.findall(_LOOK.sub("()", prompt))}


def _words(prompt: str) -> list[str]:
    return re.findall(r"\w+", _LOOK.sub(" ", prompt).casefold())
