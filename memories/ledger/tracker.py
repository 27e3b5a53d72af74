"""Keep the record true to the prompts. No pixels are involved."""

from collections.abc import Set
from dataclasses import dataclass

from memories.ledger.record import PRIORITY, Entry, Kind, Look, Mention, Reader, Record
from testbed import Shot, names_in
from testbed.contracts import Given

_KINDS: dict[str, Kind] = {"character": "person", "prop": "thing", "location": "place"}
#: About half of what FLUX's and Wan's text encoders read.
_MAX_DESCRIPTION_CHARACTERS = 1000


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
        """Return the shot's mentions, without those that an ablation hides."""
        read = self._read(shot)
        if "carrying" in self._without:
            return [m for m in read if m.kind != "place" or names_in([m.name], shot.prompt)]
        return read

    def returning(self, shot: Shot) -> list[Appearance]:
        """Return who is on record and belongs in this shot, without changing the record."""
        belonging = (m for m in self.mentions(shot) if self._belongs(m, self._without))
        known = ((m, self.record.entry(m.name)) for m in belonging)
        return [Appearance(m, e, self._position(m, e, self._without)) for m, e in known if e]

    def descriptions(self, shot: Shot, limit: int) -> str:
        """Describe whoever returns in this shot, people first, unless its prompt does so."""
        wanted = [
            a for a in self.returning(shot) if a.look.description and not a.mention.description
        ]
        text = ""
        for who in sorted(wanted, key=lambda a: PRIORITY.index(a.entry.kind))[:limit]:
            article = "The " if who.entry.kind != "person" or who.entry.name.islower() else ""
            line = f"{article}{who.entry.name} ({who.look.description.rstrip('.。')}).\n"
            text += line if len(text + line) <= _MAX_DESCRIPTION_CHARACTERS else ""
        return text.strip()

    def enter(self, shot: Shot) -> list[Appearance]:
        """Write a finished shot into the record, and return who is to be sought in its clip.

        Ablations leave the record as it is, so that they all share one reading of the story.
        """
        mentions = self._read(shot)
        is_flashback = any(mention.flashback is not None for mention in mentions)
        belonging = (m for m in mentions if self._belongs(m, frozenset()))
        shown = [self._enter(mention, shot.index, is_flashback) for mention in belonging]
        described = {seen.entry.name: seen for seen in shown if seen.mention.description}
        sought = [described.get(seen.entry.name, seen) for seen in self.returning(shot)]
        for mention in mentions:
            entry = self.record.entry(mention.name)
            if mention.leaves and entry and not entry.is_gone:
                entry.gone_since, entry.may_return = shot.index, mention.may_return
        if is_flashback:
            self.record.flashbacks.append(shot.index)
        self.record.prompts.append(shot.prompt)
        self.record.on_screen = [appearance.entry.name for appearance in shown]
        self.record.place = next((a.entry.name for a in shown if a.entry.kind == "place"), None)
        return sought

    def enter_given(self, shot: Shot, given: Given) -> Appearance:
        kind = _KINDS.get(given.kind or "") or self._reader.classify(given.name, given.look)
        mention = Mention(name=given.name, kind=kind, description=given.look or None)
        appearance = self._enter(mention, shot.index)
        appearance.look.is_given = True
        self.record.prompts.append("")
        return appearance

    def _read(self, shot: Shot) -> list[Mention]:
        if self._latest is None or self._latest[0] != shot:
            read = self._reader.read(shot.prompt, self.record)
            self._latest = shot, [self._without_given_look(mention) for mention in read]
        return self._latest[1]

    def _without_given_look(self, mention: Mention) -> Mention:
        """Drop a story's first words about a pictured entity: they describe it, and no change."""
        entry = self.record.entry(mention.name)
        if entry is None or not entry.looks[-1].is_given:
            return mention
        is_first = not any(self.record.prompts[shot] for shot in entry.shots)
        return mention.model_copy(update={"description": None}) if is_first else mention

    def _belongs(self, mention: Mention, without: Set[str]) -> bool:
        entry = self.record.entry(mention.name)
        if entry and entry.is_gone and "departures" not in without:
            is_back = mention.description or (entry.may_return and mention.acts)
            return mention.shown and bool(is_back or mention.flashback is not None)
        is_figure = entry is not None and entry.kind != "place"
        return mention.shown or (is_figure and "hearsay" in without)

    def _position(self, mention: Mention, entry: Entry, without: Set[str]) -> int:
        if mention.flashback is not None and "flashbacks" not in without:
            # A record that an earlier reader began may have fewer looks.
            return min(mention.flashback, len(entry.looks) - 1)
        return 0 if "current_looks" in without else len(entry.looks) - 1

    def _enter(self, mention: Mention, shot: int, is_flashback: bool = False) -> Appearance:
        entry = self.record.entry(mention.name)
        if entry is None:
            entry = Entry(name=mention.name, kind=mention.kind, looks=[])
            self.record.ledger.append(entry)
        if entry.may_return and mention.acts and mention.flashback is None:
            entry.gone_since = None
        position = self._position(mention, entry, frozenset())
        if not entry.looks or (mention.description and mention.flashback is None):
            if not entry.looks or mention.description != entry.looks[-1].description:
                entry.looks.append(Look(description=mention.description or ""))
                entry.gone_since = entry.gone_since if is_flashback else None
            position = len(entry.looks) - 1
        entry.looks[position].shots.append(shot)
        return Appearance(mention, entry, position)
