"""Choose references from the record, and add to the record what each clip shows."""

from collections.abc import Sequence
from typing import Any

from adapters import TextFrameEncoder
from adapters.models.locators import Locator
from memories.ledger import eviction
from memories.ledger.detector import Detector
from memories.ledger.record import PlaceView, Reader, Record, View
from memories.ledger.scenes import add_scene, forget_sightings
from memories.ledger.select import Chooser
from memories.ledger.tracker import Appearance, EntityTracker
from memories.ledger.unnamed import likely_unnamed
from testbed import Clip, MemreelError, Reference, Selection, Shot

IDEAS = (
    "crops", "departures", "hearsay", "current_looks", "flashbacks", "deference", "checks",
    "places", "carrying", "sharing", "lingering", "faces", "views",
)  # fmt: skip
_VIEWS = 2


class Ledger:
    """One crop for each entity that the shot needs, in the look that it needs, and its place."""

    overlaps = True
    adds_captions = True

    def __init__(
        self,
        reader: Reader,
        locator: Locator,
        text_frame_encoder: TextFrameEncoder,
        *,
        without: str | Sequence[str] | None = None,
        descriptions: bool = False,
    ) -> None:
        self.adds_text = descriptions
        self._without = {without} if isinstance(without, str) else set(without or ())
        if unknown := self._without - set(IDEAS):
            raise MemreelError(f"memory.without={min(unknown)} is unknown. Use {', '.join(IDEAS)}.")
        self._tracker = EntityTracker(reader, self._without)
        self._detector = Detector(locator, text_frame_encoder, "checks" not in self._without)

    def select(self, shot: Shot, budget: int) -> Sequence[Reference]:
        if shot.given:
            return []
        needed, record = self._tracker.returning(shot), self._tracker.record
        unnamed = likely_unnamed(shot.prompt, self._tracker.mentions(shot), record)
        references = Chooser(record, self._without).references(needed, unnamed, budget)
        if not self.adds_text:
            return references
        return Selection(references, self._tracker.descriptions(shot, budget))

    def observe(self, shot: Shot, clip: Clip) -> None:
        if shot.given:
            self._start_from(self._tracker.enter_given(shot, shot.given), shot, clip)
            return
        record, before = self._tracker.record, self._tracker.record.on_screen
        shown = self._tracker.enter(shot)
        cast = [appearance for appearance in shown if appearance.entry.kind != "place"]
        # Only these can have been in the references, and so be mistaken for one of the cast.
        nearby = [entry for entry in record.ledger if entry.name in (*before, *record.on_screen)]
        views = 1 if "views" in self._without else _VIEWS
        scene, frame = self._detector.find(cast, nearby, shot.index, clip, views)
        for who in cast:
            if who.look.views and who.look.views[0].shot == shot.index:
                forget_sightings(record, who)
        add_scene(record, scene, frame, next((a for a in shown if a not in cast), None))

    def _start_from(self, who: Appearance, shot: Shot, clip: Clip) -> None:
        seconds = clip.duration / 2
        if who.entry.kind == "place":
            scene = PlaceView(shot=shot.index, seconds=seconds)
            add_scene(self._tracker.record, scene, clip.frames([seconds])[0], who)
        else:
            # The user framed it, so it is handed over whole.
            who.look.views.append(View(shot=shot.index, seconds=seconds))

    def keep(self, capacity: int) -> list[Reference]:
        return eviction.keep(self._tracker.record, capacity)

    def state(self) -> Any:
        return self._tracker.record.model_dump(mode="json", exclude_defaults=True)

    def restore(self, state: Any) -> None:
        self._tracker.record = Record.model_validate(state)
