"""All that a memory ever held of each entity of a story."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from testbed import Run

Record = dict[str, Any]


def records_by_entity(run: Run, names: Mapping[str, str]) -> dict[str, list[Record]]:
    """Return what the memory holds on each of the gold's entities, by ledger or by caption."""
    records: dict[str, Record] = {}
    with suppress(LookupError, TypeError, AttributeError):
        records = _of_the_ledger(run)
    found: dict[str, list[Record]] = {}
    for name, record in (records or _of_captions(run)).items():
        if eid := _entity_called(name, names):
            looks = [look | {"views": [*look["views"].values()]} for look in record["looks"]]
            found.setdefault(eid, []).append(record | {"name": name, "looks": looks})
    return found


def _entity_called(name: str, names: Mapping[str, str]) -> str | None:
    """Find the entity whose name is nearest, among those that contain it or lie within it."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.casefold()))

    ours = words(name)
    apart = {
        e: len(ours ^ own) for e, n in names.items() if ours <= (own := words(n)) or own <= ours
    }
    nearest = [eid for eid, count in apart.items() if count == min(apart.values())]
    return nearest[0] if len(nearest) == 1 else None


def _entries(run: Run) -> Iterator[tuple[int, Any, list[Any]]]:
    """Yield each entry after each shot, with the scenes that show it as their place."""
    for record in run.records:
        state = record.memory_state or {}
        for entry in state.get("ledger", ()):
            scenes = [s for s in state.get("scenes", ()) if s.get("place") == entry["name"]]
            yield record.shot, entry, scenes


def _of_the_ledger(run: Run) -> dict[str, Record]:
    records: dict[str, Record] = {}
    # To a memory, given pictures are the first shots.
    offset = len(run.story.given)
    for shot, entry, scenes in _entries(run):
        record = records.setdefault(entry["name"], {"looks": [], "absences": []})
        absences, left = record["absences"], entry.get("gone_since")
        if absences and absences[-1][1] is None and left != absences[-1][0] + offset:
            absences[-1][1] = shot
        if left is not None and not (absences and absences[-1][0] == left - offset):
            absences.append([left - offset, None])
        for number, look in enumerate(entry["looks"]):
            if number == len(record["looks"]):
                first = {"description": look["description"], "from": look["shots"][0] - offset}
                record["looks"].append(first | {"views": {}})
            of_the_look = [scene for scene in scenes if scene.get("place_look", 0) == number]
            for view in (*look.get("views", ()), *of_the_look[:1]):
                _add(
                    record["looks"][number], view["shot"] - offset, view["seconds"], view.get("box")
                )
    return records


def _of_captions(run: Run) -> dict[str, Record]:
    looks: dict[str, Record] = {}
    for reference in (r for record in run.records for r in record.references if not r.derived):
        if reference.caption:
            look = looks.setdefault(
                reference.caption, {"description": "", "from": None, "views": {}}
            )
            _add(look, reference.shot, reference.seconds, reference.box)
    return {name: {"looks": [look], "absences": []} for name, look in looks.items()}


def _add(look: Record, shot: int, seconds: float, box: Any) -> None:
    look["views"][shot, seconds, str(box)] = {"shot": shot, "seconds": seconds, "box": box}
