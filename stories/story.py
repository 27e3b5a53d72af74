"""A story: the prompts a generator sees, and the gold that it never does."""

import hashlib
import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from memreel.common.errors import MemreelError
from stories.camera.route import Route
from stories.gold import Gold, Kind

MAX_SHOTS = 20_000
MAX_PROMPT_CHARACTERS = 10_000
MAX_PICTURES = 500


@dataclass(frozen=True)
class Prompt:
    segment_id: str
    text: str
    duration: float = 5.0
    #: Where the segment starts in its film, for stories that describe a real one.
    start: float | None = None
    #: The names of the shot's cast, if the benchmark gives them as input, as ViStoryBench does.
    cast: tuple[str, ...] | None = None
    #: False asks that the shot continue the one before it. See `Story.continued`.
    cut: bool = field(default=True, compare=False)
    #: Its scene's number, in a script whose scorer names clips by scene.
    scene: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class GivenPicture:
    """A picture of an entity, which memories are shown before the first shot."""

    name: str
    #: Empty where the story does not say.
    look: str
    kind: Kind | None
    #: The hash of the file as the user gave it.
    digest: str
    path: Path = field(compare=False)

    @property
    def prompt(self) -> str:
        return f"{self.name}（{self.look.strip().rstrip('.。')}）" if self.look else self.name


@dataclass(frozen=True)
class Story:
    id: str
    prompts: tuple[Prompt, ...]
    gold: Gold | None = None
    title: str = ""
    pictures: tuple[GivenPicture, ...] = ()
    #: If true, only measures see the pictures, and memories do not.
    withholds_pictures: bool = False
    #: If true, every shot is played as a cut, whatever its prompt asks.
    cuts_only: bool = False
    #: Set where the story follows a camera.
    route: Route | None = None
    #: The film's path when it was annotated.
    footage: Path | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        # The id becomes a folder name.
        if not self.id.strip(". ") or re.search(r"[/\\\x00-\x1f]", self.id) or len(self.id) > 80:
            raise MemreelError(f"The story id {self.id!r} cannot name a folder. Choose another.")
        if not 0 < len(self.prompts) <= MAX_SHOTS:
            raise MemreelError(
                f"Story {self.id} has {len(self.prompts)} prompts; it needs 1 to {MAX_SHOTS:,}."
            )
        for prompt in self.prompts:
            if not prompt.text.strip() or len(prompt.text) > MAX_PROMPT_CHARACTERS:
                raise MemreelError(
                    f"Story {self.id}, {prompt.segment_id}: a prompt needs 1 to "
                    f"{MAX_PROMPT_CHARACTERS:,} characters."
                )
        for previous, current in itertools.pairwise(self.prompts):
            is_mixed = (previous.start is None) != (current.start is None)
            if is_mixed or (current.start or 0) < (previous.start or 0):
                raise MemreelError(
                    f"Story {self.id}, {current.segment_id}: give every shot a start, in order."
                )
        if len(self.pictures) > MAX_PICTURES:
            raise MemreelError(f"Story {self.id} has over {MAX_PICTURES} pictures. Give fewer.")
        ids = [prompt.segment_id for prompt in self.prompts]
        if len(set(ids)) < len(ids):
            raise MemreelError(f"Story {self.id} uses a segment id twice. Renumber the segments.")
        if self.gold and ids != [segment.segment_id for segment in self.gold.segments]:
            raise MemreelError(
                f"Story {self.id}: its prompts and its gold list different segments. "
                "Compile both from one skeleton."
            )

    @cached_property
    def text_hash(self) -> str:
        """A hash of the prompts and route that a memory or generator can see."""
        prompts = [
            [p.segment_id, p.text, p.duration, p.start, *([] if p.cast is None else [p.cast])]
            for p in self.prompts
        ]
        return _hash([prompts, self.route.digest] if self.route else prompts)

    @cached_property
    def gold_hash(self) -> str | None:
        """A hash of the parts of gold that scoring reads."""
        if self.gold is None:
            return None
        document = self.gold.document()
        return _hash([document["entities"], document["segments"]])

    @cached_property
    def continuations(self) -> Sequence[int]:
        """The shots that ask to continue the one before them."""
        return [shot for shot, prompt in enumerate(self.prompts) if shot and not prompt.cut]

    @property
    def continued(self) -> Sequence[int]:
        """The shots that are played as continuations."""
        return [] if self.cuts_only else self.continuations

    @property
    def given(self) -> dict[int, GivenPicture]:
        """The pictures that memories observe, by shot index. Their indices run up to -1."""
        return (
            {} if self.withholds_pictures else dict(enumerate(self.pictures, -len(self.pictures)))
        )

    @property
    def pictures_hash(self) -> str | None:
        return (
            _hash([[p.prompt, p.kind, p.digest] for p in self.pictures]) if self.pictures else None
        )

    def entity_in(self, picture: GivenPicture) -> str | None:
        """Return the id of the gold's entity that a picture shows."""
        entities = self.gold.entities.items() if self.gold else ()
        candidates = [
            (e.first_look != picture.look, eid) for eid, e in entities if e.name == picture.name
        ]
        return min(candidates)[1] if candidates else None

    @property
    def is_film(self) -> bool:
        return self.prompts[0].start is not None


def segment_id(index: int) -> str:
    """Return a shot's id in gold, which counts from 1 where shots count from 0."""
    return f"seg_{index + 1:03d}"


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
