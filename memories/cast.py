"""A control: only the given pictures of a shot's entities, and no generated frames."""

from itertools import chain, zip_longest

from testbed import Clip, Reference, Shot, name_key, names_in


class Cast:
    """Selects the given pictures of the cast, or else of the named entities, round-robin."""

    overlaps = True
    adds_captions = True

    def __init__(self) -> None:
        self._pictures: dict[str, list[Reference]] = {}

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        names = shot.cast
        if names is None:
            names = tuple(name for name, _ in names_in(self._pictures, shot.prompt))
        named = dict.fromkeys(map(name_key, names))
        interleaved = chain(*zip_longest(*(self._pictures.get(name, ()) for name in named)))
        return [*filter(None, interleaved)][:budget]

    def observe(self, shot: Shot, clip: Clip) -> None:
        if shot.given:
            picture = Reference(shot.index, clip.duration / 2, caption=shot.given.name)
            self._pictures.setdefault(name_key(shot.given.name), []).append(picture)

    def keep(self, capacity: int) -> list[Reference]:
        retained = [*filter(None, chain(*zip_longest(*self._pictures.values())))][:capacity]
        self._pictures = {
            name: [p for p in pictures if p in retained]
            for name, pictures in self._pictures.items()
        }
        return retained
