"""Match a model's reading of a shot with the record and the prompt, and drop what is in neither."""

from collections.abc import Callable, Sequence

from adapters import Entailer
from memories.ledger.questions import Reading
from memories.ledger.record import Entry, Kind, Mention, Record
from memories.ledger.text import entry_named, is_said, phrases, stems, words

_FLASHBACK = "This scene takes place in the past."
_PRESENT = "{} is present in the scene."
_CHANGES = ("{} changes clothes, or has grown older.", "{} is now dressed differently.")
_ENDS = {
    "person": ("{} dies or is gone for good.", "{} dies, or leaves and never returns."),
    # "Wrecked" would take in a crack too, and "destroyed" alone misses a ship that is lost.
    "thing": ("{} is destroyed.", "{} is destroyed or sinks.", "{} can no longer be used."),
}
_TAKEN = "{} is sold or taken away."
#: An end that is less certain is undone when the entity acts again.
_CERTAIN = 0.85
#: To withhold a picture wrongly costs more than to hand over one too many.
_ABSENT = 0.2

#: Asks the model for a character's first or changed look.
Describe = Callable[[str], str]


def bracket_owner(
    endings: Sequence[str], reading: Reading, record: Record
) -> tuple[str, Kind] | None:
    """Find whose look a bracket gives, among the phrases that end where it opens, longest first."""
    if entry := next(filter(None, map(record.entry, endings)), None):
        return entry.name, entry.kind
    listed: dict[Kind, list[str]] = {
        "person": reading.characters,
        "place": [reading.place],
        "thing": reading.objects,
    }
    owners = (
        (ending, kind)
        for kind, names in listed.items()
        for name in names
        for ending in endings
        if words(name)[-1:] == words(ending)[-1:] and {*words(ending)} <= {*words(name)}
    )
    return next(owners, None)


class ShotMentions:
    """The entities of one shot. `text` is its prompt without the looks in brackets."""

    def __init__(self, text: str, record: Record, entailer: Entailer | None) -> None:
        self._text, self._record, self._entailer = text, record, entailer
        self._known = [*record.ledger]
        self._mentions: dict[str, Mention] = {}
        #: The words by which the text names each person or thing.
        self._subjects: dict[str, str] = {}

    def add_described(self, name: str, kind: Kind, look: str) -> None:
        alike = [entry for entry in self._known if entry.kind == kind]
        entry = self._record.entry(name) or entry_named(name, alike)
        if entry is None:
            self._known.append(entry := Entry(name=name, kind=kind, looks=[]))
        self._mentions[entry.name] = Mention(name=entry.name, kind=entry.kind, description=look)

    def complete(self, reading: Reading, describe: Describe | None) -> list[Mention]:
        """Return each entity once, in the order of the text."""
        for name in reading.characters:
            self._add(name, "person")
        place = next((m.name for m in self._mentions.values() if m.kind == "place"), None)
        place = place or self._add(reading.place, "place")
        if not place and {*words(reading.place)} <= {*words(self._record.place or "")}:
            place = self._add(self._record.place or "", "place")
        for name in reading.objects:
            self._add(name, "thing")
        self._add_spoken_of()
        is_flashback = reading.flashback and self._supports([_FLASHBACK], self._text) > 0.5
        for mention in self._mentions.values():
            entry = self._record.entry(mention.name)
            if is_flashback and entry and (entry.is_gone or not mention.description):
                mention.flashback = self._recalled_look(entry)
            if mention.kind == "place":
                mention.shown = mention.name == place
            else:
                self._add_events(mention, reading, describe)
        return sorted(self._mentions.values(), key=self._position)

    def _add(self, name: str, kind: Kind) -> str | None:
        """Add a listed name, and return it as the record has it. A new one must be in the text."""
        alike = [entry for entry in self._known if (entry.kind == "place") == (kind == "place")]
        entry = entry_named(name, alike, longer_too=kind != "thing")
        # The model repeats the last shot's objects, so these must be in the text too.
        if (entry is None or entry.kind == "thing") and not is_said(name, self._text):
            return None
        if entry is None:
            # "Cao Cao" in "white Cao Cao headdress" is nobody.
            is_part = any(f" {name} " in known.name for known in self._known)
            if is_part or (kind != "person" and self._record.introduces_in_brackets(kind)):
                return None
            self._known.append(entry := Entry(name=name.strip(), kind=kind, looks=[]))
        self._mentions.setdefault(entry.name, Mention(name=entry.name, kind=entry.kind))
        return entry.name

    def _add_spoken_of(self) -> None:
        """Add the people and things that the text names, and the model left out."""
        figures = [entry for entry in self._known if entry.kind != "place"]
        for phrase in sorted(phrases(self._text), key=len, reverse=True):
            entry = entry_named(phrase, figures)
            if not (entry and phrase.casefold() in entry.name.casefold()):
                continue
            # A lone "rose" is not Rose.
            if not phrase.islower() or entry.name.split()[-1].islower():
                self._subjects.setdefault(entry.name, phrase)
                unlisted = Mention(name=entry.name, kind=entry.kind, shown=False)
                self._mentions.setdefault(entry.name, unlisted)

    def _add_events(self, mention: Mention, reading: Reading, describe: Describe | None) -> None:
        entry, is_person = self._record.entry(mention.name), mention.kind == "person"
        is_gone = bool(entry and entry.is_gone)
        is_current = mention.flashback is None and not is_gone
        # What enters the story as a wreck is there to stay.
        if is_current and (entry or is_person):
            end = self._event_probability(mention, _ENDS[mention.kind], reading.gone)
            is_taken = not is_person and self._event_probability(mention, [_TAKEN], []) > 0.5
            mention.leaves = end > 0.5 or is_taken
            mention.may_return = mention.leaves and end < _CERTAIN
        is_doubtful = is_gone or self._is_owner(mention)
        if mention.description or ((mention.leaves or self._opens(mention)) and not is_doubtful):
            mention.shown = True
        elif self._entailer and entry and mention.name in self._subjects:
            least = _ABSENT if mention.shown and not is_doubtful else 0.5
            mention.shown = self._probability(mention, [_PRESENT]) >= least
        if describe and is_current and is_person and mention.shown and not mention.description:
            is_new = not entry or self._event_probability(mention, _CHANGES, reading.changed) > 0.5
            mention.description = (
                self._if_in_text(describe(mention.name), entry) if is_new else None
            )
        mention.group = not is_person and mention.name.endswith("s") and mention.name[-2:] != "ss"
        mention.acts = mention.shown and self._opens(mention) and not mention.leaves

    def _if_in_text(self, look: str, entry: Entry | None) -> str | None:
        """Return a look if most of what it adds to the current one is in the text."""
        added = stems(look) - stems(entry.looks[-1].description if entry else "")
        return look.strip() if 2 * len(added & stems(self._text)) > len(added) else None

    def _event_probability(
        self, mention: Mention, claims: Sequence[str], listed: Sequence[str]
    ) -> float:
        """Let the entailment model decide. For a pronoun, the reading must list the entity too."""
        entries = filter(None, (entry_named(name, self._known) for name in listed))
        is_listed = any(entry.name == mention.name for entry in entries)
        is_named = self._entailer and mention.name in self._subjects
        return self._probability(mention, claims) if is_listed or is_named else 0

    def _probability(self, mention: Mention, claims: Sequence[str]) -> float:
        """Return how likely the text is to say any of this about it."""
        subject, text = self._subjects.get(mention.name), self._text
        if subject is None:
            subject = "Someone" if mention.kind == "person" else "Something"
        else:
            if mention.description and mention.description not in text:
                text = text.replace(subject, f"{subject} ({mention.description})", 1)
            if subject.islower() or mention.kind == "thing":
                subject = f"The {subject}"
        return self._supports([claim.format(subject) for claim in claims], text)

    def _supports(self, claims: Sequence[str], text: str) -> float:
        if self._entailer is None:
            return 1
        return max(self._entailer.probabilities([(text, claim) for claim in claims]))

    def _recalled_look(self, entry: Entry) -> int:
        """Return the earlier look that shares most words with the prompt; on a tie, the oldest."""
        overlaps = [len(stems(self._text) & stems(look.description)) for look in entry.looks[:-1]]
        return overlaps.index(max(overlaps)) if overlaps else 0

    def _position(self, mention: Mention) -> int:
        subject = self._subjects.get(mention.name)
        return self._text.find(subject) if subject else len(self._text)

    def _is_owner(self, mention: Mention) -> bool:
        return f"{self._subjects.get(mention.name)}'s" in self._text

    def _opens(self, mention: Mention) -> bool:
        """Return whether its name opens the prompt, and so is the subject of the first verb."""
        before = self._text[: self._position(mention)]
        is_named = mention.name in self._subjects and not self._is_owner(mention)
        return is_named and len(before.split()) <= 1
