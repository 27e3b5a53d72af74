"""A control: the given pictures of whoever is in the shot, and nothing from the story."""

from itertools import chain, zip_longest

from testbed import Clip, Reference, Shot, name_key, names_in


class Cast:
    """The given pictures of whoever is cast, or else named: one each before any second."""

    overlaps = True

    def __init__(self) -> None:
        self._pictures: dict[str, list[Reference]] = {}

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        names = shot.cast
        if names is None:
            names = tuple(name for name, _ in names_in(self._pictures, shot.prompt))
        named = dict.fromkeys(map(name_key, names))
        in_turns = chain(*zip_longest(*(self._pictures.get(name, ()) for name in named)))
        return [*filter(None, in_turns)][:budget]

    def observe(self, shot: Shot, clip: Clip) -> None:
        if shot.given:
            picture = Reference(shot.index, clip.duration / 2, caption=shot.given.name)
            self._pictures.setdefault(name_key(shot.given.name), []).append(picture)

    def keep(self, capacity: int) -> list[Reference]:
        kept = [*filter(None, chain(*zip_longest(*self._pictures.values())))][:capacity]
        self._pictures = {n: [p for p in own if p in kept] for n, own in self._pictures.items()}
        return kept
