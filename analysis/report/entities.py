"""The history of what a memory stored about each entity of a story."""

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
        records = _records_from_ledger(run)
    by_entity: dict[str, list[Record]] = {}
    for name, record in (records or _records_from_captions(run)).items():
        if eid := _match_entity(name, names):
            looks = [look | {"views": [*look["views"].values()]} for look in record["looks"]]
            by_entity.setdefault(eid, []).append(record | {"name": name, "looks": looks})
    return by_entity


def _match_entity(name: str, names: Mapping[str, str]) -> str | None:
    """Find the entity with the closest name, among those whose words are a subset or superset."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.casefold()))

    query = words(name)
    distances = {
        e: len(query ^ candidate)
        for e, n in names.items()
        if query <= (candidate := words(n)) or candidate <= query
    }
    nearest = [eid for eid, count in distances.items() if count == min(distances.values())]
    return nearest[0] if len(nearest) == 1 else None


def _ledger_entries(run: Run) -> Iterator[tuple[int, Any, list[Any]]]:
    """Yield each ledger entry after each shot, with the scenes that are set in it."""
    for record in run.records:
        state = record.memory_state or {}
        for entry in state.get("ledger", ()):
            scenes = [s for s in state.get("scenes", ()) if s.get("place") == entry["name"]]
            yield record.shot, entry, scenes


def _records_from_ledger(run: Run) -> dict[str, Record]:
    records: dict[str, Record] = {}
    # A memory counts the given pictures as its first shots, so its indices are offset.
    offset = len(run.story.given)
    for shot, entry, scenes in _ledger_entries(run):
        record = records.setdefault(entry["name"], {"looks": [], "absences": []})
        absences, gone_since = record["absences"], entry.get("gone_since")
        if absences and absences[-1][1] is None and gone_since != absences[-1][0] + offset:
            absences[-1][1] = shot
        if gone_since is not None and not (absences and absences[-1][0] == gone_since - offset):
            absences.append([gone_since - offset, None])
        for number, look in enumerate(entry["looks"]):
            if number == len(record["looks"]):
                first = {"description": look["description"], "from": look["shots"][0] - offset}
                record["looks"].append(first | {"views": {}})
            look_scenes = [scene for scene in scenes if scene.get("place_look", 0) == number]
            views = record["looks"][number]["views"]
            for view in views.values():
                view.setdefault("evicted", shot)
            # A place shows its first scene, and any later one that it showed before.
            for index, view in enumerate((*look.get("views", ()), *look_scenes)):
                kept = _view(view["shot"] - offset, view["seconds"], view.get("box"))
                if index <= len(look.get("views", ())) or repr(kept) in views:
                    views[repr(kept)] = kept
    return records


def _records_from_captions(run: Run) -> dict[str, Record]:
    looks: dict[str, Record] = {}
    for reference in (r for record in run.records for r in record.references if not r.derived):
        if reference.caption:
            look = looks.setdefault(
                reference.caption, {"description": "", "from": None, "views": {}}
            )
            view = _view(reference.shot, reference.seconds, reference.box)
            look["views"][repr(view)] = view
    return {
        name: {"looks": [look], "absences": [], "is_from_captions": True}
        for name, look in looks.items()
    }


def _view(shot: int, seconds: float, box: Any) -> Record:
    return {"shot": shot, "seconds": seconds, "box": box}
