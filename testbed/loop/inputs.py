"""What decides a shot's clip. A saved clip serves wherever these are equal."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from stories.story import Story
from testbed.contracts import Reference, ReferenceImage, Shot
from testbed.disk.files import json_digest
from testbed.loop.references import cut_references, without_repeats
from testbed.store.records import ShotRecord
from testbed.video.pictures import png_of
from testbed.video.reading import Clip


def shot_seed(run_seed: int, index: int) -> int:
    """The paper's rule. The memory plays no part, so conditions stay paired."""
    return run_seed + index


def shot_of(story: Story, index: int) -> Shot:
    prompt = story.prompts[index]
    return Shot(index, prompt.text, prompt.duration)


@dataclass(frozen=True)
class ShotInputs:
    shot: Shot
    seed: int
    references: Sequence[Reference]
    pictures: Sequence[ReferenceImage]
    #: The pictures, as they are saved.
    pngs: Sequence[bytes]
    repeats_dropped: int

    @classmethod
    def cut(
        cls, shot: Shot, run_seed: int, selection: Sequence[Reference], past: Mapping[int, Clip]
    ) -> "ShotInputs":
        """Cut the selected pictures out of the earlier clips."""
        references = without_repeats(selection)
        pictures = cut_references(references, past)
        pngs = [png_of(picture.image) for picture in pictures]
        seed, dropped = shot_seed(run_seed, shot.index), len(selection) - len(references)
        return cls(shot, seed, references, pictures, pngs, dropped)

    @property
    def key(self) -> str:
        digests = (hashlib.sha256(png).hexdigest() for png in self.pngs)
        captions = (reference.caption for reference in self.references)
        return _key(self.shot.prompt, self.seed, zip(digests, captions, strict=True))


def saved_key(record: ShotRecord, digests: Mapping[str, str]) -> str:
    """Return the key of a saved shot's inputs, given the digest of each of its files."""
    pictures = ((digests[reference.image], reference.caption) for reference in record.references)
    return _key(record.prompt, record.seed, pictures)


def _key(prompt: str, seed: int, pictures: Iterable[tuple[str, str | None]]) -> str:
    return json_digest([prompt, seed, list(pictures)])
