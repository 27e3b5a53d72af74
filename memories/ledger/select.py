"""Spend a budget on what a shot needs: crops, a face, and a view of its place."""

from collections.abc import Sequence, Set
from dataclasses import dataclass

from adapters.models.regions import area, enclosing, overlap, pad_box, rounded
from memories.ledger.record import PRIORITY, Figure, PlaceView, Record, View
from memories.ledger.tracker import Appearance
from testbed import Reference
from testbed.contracts import Box
from testbed.loop.references import deduplicate

#: The upper part of an upright figure that holds its face.
_HEAD = 0.38
_UPRIGHT = 1.3
#: What is painted out must cover this much beyond a figure, for its outline and shadow.
_HALO = 0.06
_MOST_HIDDEN = 0.6


@dataclass(frozen=True)
class Chooser:
    record: Record
    without: Set[str]
    #: The frame's width over its height.
    aspect: float = 16 / 9

    def references(
        self, needed: Sequence[Appearance], unnamed: Sequence[Appearance], budget: int
    ) -> list[Reference]:
        """Choose a shot's references: figures in the order of the prompt, and then a place."""
        place = next((a for a in needed if a.entry.kind == "place"), None)
        # A description in the prompt is newer than any picture.
        pictured = [a for a in needed if not a.mention.description or "deference" in self.without]
        figures = [
            a for a in pictured if a is not place and a.entry.kind != "place" and a.look.views
        ]
        if "lingering" not in self.without:
            figures += unnamed[:budget]
        wanted = place if place in pictured and "places" not in self.without else None
        shared, covered = self._scene(wanted, figures, budget)
        crops = [a for a in figures if a not in covered]
        asked = sorted(
            (a for a in crops if a in needed), key=lambda a: PRIORITY.index(a.entry.kind)
        )
        ranked: list[Reference | None] = [self._crop(a, a.look.views[0]) for a in asked]
        ranked.insert(0 if covered else len(ranked), shared)
        ranked += [self._face(a) for a in needed if a not in pictured and a.entry.kind == "person"]
        ranked += [self._crop(a, a.look.views[0]) for a in crops if a not in needed]
        ranked += [self._crop(a, view) for a in asked for view in a.look.views[1:2]]
        kept = deduplicate(list(filter(None, ranked)))[:budget]
        order = [a.entry.name for a in needed if a is not place]
        return sorted(
            kept, key=lambda r: order.index(r.caption) if r.caption in order else len(order)
        )

    def _crop(self, who: Appearance, view: View) -> Reference:
        box = None if "crops" in self.without else view.box
        return Reference(view.shot, view.seconds, box, view.score, who.entry.name)

    def _face(self, who: Appearance) -> Reference | None:
        """Crop the face of someone whose look changes, if an upright figure says where it is."""
        view = next((view for look in reversed(who.entry.looks) for view in look.views), None)
        if view is None or view.box is None or "faces" in self.without:
            return None
        left, top, right, bottom = view.box
        if bottom - top < _UPRIGHT * (right - left) * self.aspect:
            return None
        head = (left, top, right, round(top + _HEAD * (bottom - top), 4))
        return Reference(view.shot, view.seconds, head, view.score, f"{who.entry.name}'s face")

    def _scene(
        self, place: Appearance | None, figures: Sequence[Appearance], budget: int
    ) -> tuple[Reference | None, list[Appearance]]:
        """Choose one frame for the place, and for as many figures as the budget cannot crop."""
        is_short = len(figures) + bool(place) > budget and "sharing" not in self.without
        welcome = figures if is_short else []

        def covered(scene: PlaceView) -> list[Appearance]:
            there = {(figure.name, figure.look) for figure in scene.figures}
            return [a for a in welcome if (a.entry.name, a.position) in there]

        def worth(scene: PlaceView) -> tuple[float, ...]:
            # A frame is a copy of its references, so on a tie the oldest has drifted least.
            return len(covered(scene)) + _shows(scene, place), -scene.shot

        def hidden(scene: PlaceView) -> float:
            return round(sum(map(area, _unwanted(scene, covered(scene)))), 1)

        usable = [s for s in self.record.scenes if hidden(s) < _MOST_HIDDEN]
        of_the_place = [scene for scene in usable if _shows(scene, place)]
        scene = max(of_the_place or [s for s in usable if covered(s)[1:]], key=worth, default=None)
        if scene is None:
            return None, []
        names = [a.entry.name for a in covered(scene)]
        hide, box = _unwanted(scene, covered(scene)), None
        if place and of_the_place:
            names.append(place.entry.name)
        else:
            box = enclosing(figure.box for figure in scene.figures if figure.name in names)
            hide = tuple(other for other in hide if overlap(other, box) > 0)
        return Reference(
            scene.shot, scene.seconds, box, None, ", ".join(names), None, hide
        ), covered(scene)


def _shows(scene: PlaceView, place: Appearance | None) -> bool:
    return bool(place and (scene.place, scene.place_look) == (place.entry.name, place.position))


def _unwanted(scene: PlaceView, welcome: Sequence[Appearance]) -> tuple[Box, ...]:
    def is_welcome(figure: Figure) -> bool:
        return any((figure.name, figure.look) == (a.entry.name, a.position) for a in welcome)

    return tuple(rounded(pad_box(f.box, _HALO)) for f in scene.figures if not is_welcome(f))
