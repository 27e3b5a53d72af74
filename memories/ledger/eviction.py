"""What a bounded ledger keeps. The departed and the outdated go first."""

from collections.abc import Iterator

from memories.ledger.record import PlaceView, Record, View
from testbed import Reference


def keep(record: Record, capacity: int) -> list[Reference]:
    """Drop all views and scenes but those of the best stills. One still may serve several."""
    ranked = sorted(_uses(record), key=lambda use: use[0])
    kept = [*dict.fromkeys(_still(picture) for _, picture in ranked)][:capacity]
    record.scenes = [scene for scene in record.scenes if _still(scene) in kept]
    for look in (look for entry in record.ledger for look in entry.looks):
        look.views = [view for view in look.views if _still(view) in kept]
    return kept


def _still(picture: View | PlaceView) -> Reference:
    return Reference(picture.shot, picture.seconds)


def _uses(record: Record) -> Iterator[tuple[tuple[int, ...], View | PlaceView]]:
    """Rank each picture by whether it still holds, is a spare, and when it was last needed."""
    for entry in record.ledger:
        for position, look in enumerate(entry.looks):
            scenes = [s for s in record.scenes if (s.place, s.place_look) == (entry.name, position)]
            pictures: list[View | PlaceView] = [*look.views, *scenes[:1], *scenes[:0:-1]]
            is_outdated = position < len(entry.looks) - 1
            for spare, picture in enumerate(pictures):
                yield (entry.is_gone, is_outdated, spare, -entry.last_shown), picture
    for scene in record.scenes:
        yield (True, True, len(record.scenes), -scene.shot), scene
