"""Choose references from the record, and add to the record what each clip shows."""

from collections.abc import Sequence
from typing import Any

from adapters import TextFrameEncoder
from adapters.locators import Locator
from memories.ledger.bookkeeping import Bookkeeper
from memories.ledger.choosing import Chooser
from memories.ledger.locating import Sighter
from memories.ledger.record import Reader, Record, Scene
from testbed import Clip, MemreelError, Reference, Shot

IDEAS = (
    "crops", "departures", "hearsay", "current_looks", "flashbacks", "deference", "checks",
    "places", "carrying", "sharing", "lingering", "faces", "views",
)  # fmt: skip
_VIEWS = 2
#: Of each place: the first scene, and this many of the latest.
_SCENES_KEPT = 6


class Ledger:
    """One crop for each entity that the shot needs, in the look that it needs, and its place."""

    behaviour_changes = ("it now follows places, keeps faces, and reads plain prose",)

    def __init__(
        self,
        reader: Reader,
        locator: Locator,
        text_frame_encoder: TextFrameEncoder,
        *,
        without: str | Sequence[str] | None = None,
    ) -> None:
        self._without = {without} if isinstance(without, str) else set(without or ())
        if unknown := self._without - set(IDEAS):
            raise MemreelError(f"memory.without={min(unknown)} is unknown. Use {', '.join(IDEAS)}.")
        self._books = Bookkeeper(reader, self._without)
        self._sighter = Sighter(locator, text_frame_encoder, "checks" not in self._without)
        self._is_shown_its_place = False

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        chooser = Chooser(self._books.record, self._without)
        references = chooser.references(self._books.returning(shot), budget)
        self._is_shown_its_place = any(reference.box is None for reference in references)
        return references

    def observe(self, shot: Shot, clip: Clip) -> None:
        record, shown = self._books.record, self._books.enter(shot)
        cast = [appearance for appearance in shown if appearance.entry.kind != "place"]
        views = 1 if "views" in self._without else _VIEWS
        seconds, figures = self._sighter.find(cast, record.ledger, shot.index, clip, views)
        scene = Scene(shot=shot.index, seconds=seconds, figures=figures)
        for place in (appearance for appearance in shown if appearance.entry.kind == "place"):
            # Neither described nor shown, a place was invented. Its first version stands.
            is_first = place.look.shots == [shot.index]
            if place.mention.description or self._is_shown_its_place or is_first:
                scene.place, scene.place_look = place.entry.name, place.position
        alike = [
            s for s in record.scenes if (s.place, s.place_look) == (scene.place, scene.place_look)
        ]
        record.scenes = [s for s in record.scenes if s not in alike[1 : 1 - _SCENES_KEPT]] + [scene]
        self._is_shown_its_place = False

    def state(self) -> Any:
        return self._books.record.model_dump(mode="json", exclude_defaults=True)

    def restore(self, state: Any) -> None:
        self._books.record = Record.model_validate(state)
