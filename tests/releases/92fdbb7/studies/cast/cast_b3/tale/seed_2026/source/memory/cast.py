"""A control: the given pictures of whoever the prompt names, and nothing from the story."""

import re
from itertools import chain, zip_longest

from testbed import Clip, Reference, Shot


class Cast:
    """The given pictures of whoever is named, in order, and one each before any second."""

    overlaps = True

    def __init__(self) -> None:
        self._pictures: dict[str, list[Reference]] = {}

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        if not self._pictures:
            return []
        # The longest first, so that "Ada's boat" as a name is not also "Ada".
        names = "|".join(map(re.escape, sorted(self._pictures, key=len, reverse=True)))
        named = dict.fromkeys(
            re.findall(rf"(?<![a-z])(?:{names})(?![a-z])", shot.prompt.casefold())
        )
        in_turns = chain(*zip_longest(*(self._pictures[name] for name in named)))
        return [*filter(None, in_turns)][:budget]

    def observe(self, shot: Shot, clip: Clip) -> None:
        if shot.given:
            picture = Reference(shot.index, clip.duration / 2, caption=shot.given.name)
            self._pictures.setdefault(shot.given.name.casefold(), []).append(picture)

    def keep(self, capacity: int) -> list[Reference]:
        kept = [*filter(None, chain(*zip_longest(*self._pictures.values())))][:capacity]
        self._pictures = {n: [p for p in own if p in kept] for n, own in self._pictures.items()}
        return kept
