"""Where a shot is set: it stays where the last one was, returns, or is somewhere new."""

from collections.abc import Sequence

from memories.ledger import words
from memories.ledger.record import Entry, Mention, Record

# How much each speaks for a place. Things tend to stay put, and people to move about.
_STAYING, _OF_A_THING, _OF_A_PERSON, _OF_ITS_WORDS = 0.7, 1.0, 0.3, 0.5


def with_the_setting(prompt: str, mentions: Sequence[Mention], record: Record) -> list[Mention]:
    """Return the mentions with exactly the shot's own place shown, if it can be told."""
    places = [m for m in mentions if m.kind == "place" and m.shown]
    named = max(places, key=lambda m: (bool(m.description), m.is_setting), default=None)
    if named is None or not (named.description or named.is_setting):
        entry = _likeliest(prompt, mentions, record)
        named = next((m for m in places if entry and m.name == entry.name), named)
        named = named or (Mention(name=entry.name, kind="place") if entry else None)
    return [
        mention if mention is named or mention.kind != "place" else _in_view(mention, record)
        for mention in (*mentions, *([named] if named and named not in mentions else []))
    ]


def _in_view(place: Mention, record: Record) -> Mention:
    """Make a thing of a new place within another, such as a tent. A known one is only seen."""
    is_new = place.description and not record.entry(place.name)
    return place.model_copy(update={"kind": "thing"} if is_new else {"shown": False})


def _likeliest(prompt: str, mentions: Sequence[Mention], record: Record) -> Entry | None:
    places = [e for e in record.ledger if e.kind == "place" and not e.is_gone]
    cast = [e for m in mentions if m.shown and (e := record.entry(m.name))]
    is_elsewhere = any(mention.flashback is not None for mention in mentions)

    def evidence(place: Entry) -> float:
        found = _STAYING * (place.name == record.place and not is_elsewhere)
        for entry in cast:
            weight = _OF_A_PERSON if entry.kind == "person" else _OF_A_THING
            found += weight * len(entry.shots & place.shots) / max(1, len(entry.shots))
        return found + _OF_ITS_WORDS * len(_own_words(place, places) & words.stems(prompt))

    return max((place for place in places if evidence(place) > 0), key=evidence, default=None)


def _own_words(place: Entry, places: Sequence[Entry]) -> frozenset[str]:
    """Return the words of its name and description that no other place has."""

    def of(entry: Entry) -> frozenset[str]:
        return words.stems(" ".join([entry.name, *(look.description for look in entry.looks)]))

    return of(place).difference(*(of(other) for other in places if other is not place))
