"""Keep the frames that show a place, as long as they show the very place."""

import numpy as np
from PIL import Image

from memories.ledger.record import PlaceView, Record
from memories.ledger.tracker import Appearance
from testbed.loop.references import painted_out

#: Of each place: its first scene, and this many of the latest.
_KEPT = 6
_GRID = (4, 3)
#: The mean difference, out of 255, up to which two frames have the same backdrop.
_SAME_BACKDROP = 6


def add_scene(
    record: Record, scene: PlaceView, frame: Image.Image, place: Appearance | None
) -> None:
    small = frame.resize((128, 72), Image.Resampling.BOX)
    plate = painted_out(small, [figure.box for figure in scene.figures])
    colours = np.asarray(plate.resize(_GRID, Image.Resampling.BOX), int).ravel()

    def of(name: str | None, look: int) -> list[PlaceView]:
        return [other for other in record.scenes if (other.place, other.place_look) == (name, look)]

    if place:
        known = of(place.entry.name, place.position)
        if known:
            is_trusted = np.abs(colours - known[0].colours).mean() <= _SAME_BACKDROP
        else:
            # Later on, a place without a description or a reference is a new invention.
            is_trusted = bool(place.mention.description) or place.look.shots == [scene.shot]
        if is_trusted:
            scene.place, scene.place_look = place.entry.name, place.position
            scene.colours = known[0].colours if known else colours.tolist()
    dropped = of(scene.place, scene.place_look)[1 : 1 - _KEPT]
    record.scenes = [*(other for other in record.scenes if other not in dropped), scene]


def forget_sightings(record: Record, who: Appearance) -> None:
    """Make strangers again of the figures that were named by a view which has been replaced."""
    for figure in (figure for scene in record.scenes for figure in scene.figures):
        if (figure.name, figure.look) == (who.entry.name, who.position):
            figure.name, figure.look = None, 0
