"""Keep the record true to the prompts. No pixels are involved."""

from collections.abc import Set
from dataclasses import dataclass

from memories.ledger.names import kind_of
from memories.ledger.record import Entry, Kind, Look, Mention, Reader, Record
from memories.ledger.whereabouts import with_the_setting
from testbed import Shot
from testbed.contracts import Given

_KINDS: dict[str, Kind] = {"character": "person", "prop": "thing", "location": "place"}


@dataclass(frozen=True)
class Appearance:
    """An entity on screen, in one of its looks."""

    mention: Mention
    entry: Entry
    position: int

    @property
    def look(self) -> Look:
        return self.entry.looks[self.position]

    @property
    def query(self) -> str:
        return self.look.description or self.entry.name


class EntityTracker:
    def __init__(self, reader: Reader, without: Set[str] = frozenset()) -> None:
        self.record = Record()
        self._reader, self._without = reader, without
        self._latest: tuple[Shot, list[Mention]] | None = None

    def mentions(self, shot: Shot) -> list[Mention]:
        # A language model is asked once per shot.
        if self._latest is None or self._latest[0] != shot:
            read = self._reader.read(shot.prompt, self.record)
            if "carrying" not in self._without:
                read = with_the_setting(shot.prompt, read, self.record)
            self._latest = shot, [self._without_given_look(mention) for mention in read]
        return self._latest[1]

    def returning(self, shot: Shot) -> list[Appearance]:
        """Return who is on record and belongs in this shot, without changing the record."""
        known = ((m, self.record.entry(m.name)) for m in self.mentions(shot) if self._belongs(m))
        return [Appearance(m, entry, self._position(m, entry)) for m, entry in known if entry]

    def enter(self, shot: Shot) -> list[Appearance]:
        """Write a finished shot into the record, and return who was on screen."""
        mentions = self.mentions(shot)
        shown = [self._enter(m, shot.index) for m in mentions if self._belongs(m)]
        for mention in mentions:
            entry = self.record.entry(mention.name)
            if mention.leaves and entry and not entry.is_gone:
                entry.gone_since, entry.may_return = shot.index, mention.may_return
        self.record.prompts.append(shot.prompt)
        self.record.on_screen = [appearance.entry.name for appearance in shown]
        self.record.place = next((a.entry.name for a in shown if a.entry.kind == "place"), None)
        return shown

    def enter_given(self, shot: Shot, given: Given) -> Appearance:
        guess = kind_of(given.name, given.look, "" if given.name[0].isupper() else "the")
        kind = _KINDS.get(given.kind or "", guess)
        mention = Mention(name=given.name, kind=kind, description=given.look or None)
        appearance = self._enter(mention, shot.index)
        appearance.look.is_given = True
        self.record.prompts.append("")
        return appearance

    def _without_given_look(self, mention: Mention) -> Mention:
        """Drop a story's first words about a pictured entity: they describe it, and no change."""
        entry = self.record.entry(mention.name)
        if entry is None or not entry.looks[-1].is_given:
            return mention
        is_first = not any(self.record.prompts[shot] for shot in entry.shots)
        return mention.model_copy(update={"description": None}) if is_first else mention

    def _belongs(self, mention: Mention) -> bool:
        entry = self.record.entry(mention.name)
        if entry and entry.is_gone and "departures" not in self._without:
            is_back = mention.description or (entry.may_return and mention.acts)
            return mention.shown and bool(is_back or mention.flashback is not None)
        is_figure = entry is not None and entry.kind != "place"
        return mention.shown or (is_figure and "hearsay" in self._without)

    def _position(self, mention: Mention, entry: Entry) -> int:
        if mention.flashback is not None and "flashbacks" not in self._without:
            return mention.flashback
        return 0 if "current_looks" in self._without else len(entry.looks) - 1

    def _enter(self, mention: Mention, shot: int) -> Appearance:
        entry = self.record.entry(mention.name)
        if entry is None:
            entry = Entry(name=mention.name, kind=mention.kind, looks=[])
            self.record.ledger.append(entry)
        if mention.alias and mention.alias not in (entry.name, *entry.aliases):
            entry.aliases.append(mention.alias)
        if entry.may_return and mention.acts and mention.flashback is None:
            entry.gone_since = None
        position = self._position(mention, entry)
        if not entry.looks or (mention.description and mention.flashback is None):
            if not entry.looks or mention.description != entry.looks[-1].description:
                entry.looks.append(Look(description=mention.description or ""))
                entry.gone_since = None
            position = len(entry.looks) - 1
        entry.looks[position].shots.append(shot)
        return Appearance(mention, entry, position)
