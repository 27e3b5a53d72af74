"""What the ledger knows, and what a reader of prompts tells it."""

from typing import Literal, Protocol

from pydantic import BaseModel

from testbed import name_key
from testbed.contracts import Box

Kind = Literal["person", "thing", "place"]
#: Who wins a short budget.
PRIORITY = ("person", "thing", "place")


class View(BaseModel):
    """Where a look can be seen."""

    shot: int
    seconds: float
    #: None for a place, which fills the frame.
    box: Box | None = None
    score: float | None = None


class Figure(BaseModel):
    """Something that stands in a scene."""

    box: Box
    #: None where it is a stranger, or could not be told.
    name: str | None = None
    look: int = 0


class PlaceView(BaseModel):
    """A frame in which the place and every figure have been found."""

    shot: int
    seconds: float
    #: None where the frame does not show a place that is on record.
    place: str | None = None
    place_look: int = 0
    figures: list[Figure] = []
    #: A coarse picture of its place, as first seen, without figures.
    colours: list[int] = []


class Look(BaseModel):
    description: str
    #: The shots that showed the entity like this.
    shots: list[int] = []
    #: Best first.
    views: list[View] = []
    #: Its first view is a given picture, which no clip can better.
    is_given: bool = False


class Entry(BaseModel):
    name: str
    kind: Kind
    #: Oldest first; the last is current.
    looks: list[Look]
    #: The shot in which it left the story.
    gone_since: int | None = None
    #: It was only taken away, or its end is in doubt, so it is back as soon as it acts.
    may_return: bool = False

    @property
    def is_gone(self) -> bool:
        return self.gone_since is not None

    @property
    def shots(self) -> set[int]:
        return {shot for look in self.looks for shot in look.shots}

    @property
    def last_shown(self) -> int:
        return max((shot for look in self.looks for shot in look.shots), default=-1)


class Mention(BaseModel):
    """What one prompt says of one entity."""

    name: str
    kind: Kind
    #: False where it is merely spoken of.
    shown: bool = True
    #: A first or a changed look.
    description: str | None = None
    #: The position of the earlier look that a flashback shows.
    flashback: int | None = None
    #: It leaves the story with this shot.
    leaves: bool = False
    #: Several alike, such as five keys.
    group: bool = False
    #: It was only taken away, or its end is in doubt.
    may_return: bool = False
    #: The prompt opens with it, as the subject of a verb.
    acts: bool = False


class Record(BaseModel):
    ledger: list[Entry] = []
    #: Empty for a given picture.
    prompts: list[str] = []
    #: Who was on screen in the latest shot, in the order of its prompt.
    on_screen: list[str] = []
    #: Where the latest shot was set.
    place: str | None = None
    flashbacks: list[int] = []
    scenes: list[PlaceView] = []

    @property
    def has_looks_in_brackets(self) -> bool:
        """Such a story says so whenever something new matters, or a look changes."""
        return any("（" in prompt for prompt in [p for p in self.prompts if p][:3])

    def introduces_in_brackets(self, kind: Kind) -> bool:
        """Return whether whatever matters of this kind enters with a look in brackets."""
        looks = (entry.looks[0].description for entry in self.ledger if entry.kind == kind)
        return self.has_looks_in_brackets and any(looks)

    def entry(self, name: str) -> Entry | None:
        return next((e for e in self.ledger if name_key(e.name) == name_key(name)), None)


class Reader(Protocol):
    def read(self, prompt: str, record: Record) -> list[Mention]:
        """Return each entity once, in the order of the prompt, without changing the record."""

    def classify(self, name: str, look: str) -> Kind:
        """Say what a given picture shows, where the story does not."""
