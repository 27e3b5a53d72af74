"""Choose references from the record, and add to the record what each clip shows."""

from collections.abc import Sequence
from typing import Any

from adapters import TextFrameEncoder
from adapters.locators import Locator
from memories.ledger.bookkeeping import Appearance, Bookkeeper
from memories.ledger.locating import Sighter
from memories.ledger.record import Reader, Record, View
from testbed import Clip, MemreelError, Reference, Shot

IDEAS = (
    "crops", "departures", "hearsay", "current_looks", "flashbacks", "deference", "checks", "places"
)  # fmt: skip
_PRIORITY = ("person", "thing", "place")
_UNKNOWN_LOOK = -1


class Ledger:
    """One crop for each entity that the shot needs, in the look that it needs."""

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

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        # A description in the prompt is newer than any picture.
        defers = "deference" not in self._without
        needed = [a for a in self._books.returning(shot) if not (defers and a.mention.description)]
        found = [(a.entry, view) for a in needed if (view := self._view(a, needed))]
        # People win a short budget, but figures keep the order of the prompt.
        kept = sorted(range(len(found)), key=lambda i: _PRIORITY.index(found[i][0].kind))[:budget]
        references: dict[object, Reference] = {}
        for index in sorted(kept, key=lambda i: (found[i][0].kind == "place", i)):
            entry, view = found[index]
            box = None if "crops" in self._without else view.box
            reference = Reference(view.shot, view.seconds, box, view.score, entry.name)
            references.setdefault((view.shot, view.seconds, box), reference)
        return list(references.values())

    def observe(self, shot: Shot, clip: Clip) -> None:
        mentions, shown = self._books.mentions(shot), self._books.enter(shot)
        figures = [appearance for appearance in shown if appearance.entry.kind != "place"]
        self._sighter.find(figures, self._books.record.ledger, shot.index, clip)
        # Whoever was merely spoken of may have been painted all the same.
        company = {mention.name: _UNKNOWN_LOOK for mention in mentions if mention.kind != "place"}
        company |= {figure.entry.name: figure.position for figure in figures}
        for place in shown:
            # Undescribed, a place was either invented or copied from a view that is on record.
            if place.entry.kind == "place" and place.mention.description:
                view = View(shot=shot.index, seconds=clip.duration / 2, company=company)
                place.look.views.append(view)

    def state(self) -> Any:
        return self._books.record.model_dump(mode="json", exclude_defaults=True)

    def restore(self, state: Any) -> None:
        self._books.record = Record.model_validate(state)

    def _view(self, wanted: Appearance, needed: Sequence[Appearance]) -> View | None:
        if wanted.entry.kind == "place" and "places" in self._without:
            return None
        # A whole frame would bring along whoever is in it.
        welcome = {appearance.entry.name: appearance.position for appearance in needed}.items()
        return next((view for view in wanted.look.views if view.company.items() <= welcome), None)
