"""Draft each segment's cast from a few pictures of each entity."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL.Image import Image

from adapters import FrameEncoder
from adapters.models.embedding_cache import Vectors
from adapters.models.locators import Locator
from adapters.models.regions import pad_to_square
from analysis.annotation.by_server import Drafted
from analysis.annotation.draft import KINDS, Draft
from memreel.common.errors import MemreelError
from stories.gold import Kind
from stories.readers.given_pictures import hash_picture, picture_files
from stories.story import MAX_PICTURES
from testbed.loop.references import crop
from testbed.video.photos import read_photo


class PictureAnnotator:
    """Drafts a cast by giving each detected object to the entity whose picture is nearest.

    Places compete for whole frames in the same way.
    """

    runtime_settings = ("folder",)

    def __init__(
        self,
        folder: str,
        locator: Locator,
        frame_encoder: FrameEncoder,
        *,
        frames: int,
        threshold: float,
    ) -> None:
        self.frames, self._threshold = frames, threshold
        self._locator, self._encoder = locator, frame_encoder
        self._paths = picture_files(root := Path(folder))
        if not 0 < len(self._paths) <= MAX_PICTURES:
            raise MemreelError(
                f"{folder} needs 1 to {MAX_PICTURES} pictures, in a folder for each entity."
            )
        self._owners = [_parse_owner(path.relative_to(root)) for path in self._paths]

    def fingerprint(self) -> dict[str, list[str]]:
        pairs = zip(self._owners, map(hash_picture, self._paths), strict=True)
        return {"pictures": [f"{name} {kind} {file_hash}" for (name, kind), file_hash in pairs]}

    @cached_property
    def _vectors(self) -> Vectors:
        return self._encoder.embed_images([pad_to_square(read_photo(path)) for path in self._paths])

    def draft(self, frames: Sequence[Image], so_far: Draft) -> Drafted:
        roster = Draft()
        ids = np.array([roster.add(name, kind).id for name, kind in self._owners])
        is_place = np.array([kind == "location" for _, kind in self._owners])
        names, present = [e.name for e in roster.entities.values() if e.kind != "location"], set()
        for frame in frames:
            boxes = self._locator.candidates(frame, names)
            views = [pad_to_square(frame), *(pad_to_square(crop(frame, box)) for box in boxes)]
            cosines = self._encoder.embed_images(views) @ self._vectors.T
            # A close-up is one object that fills the frame.
            for row in (np.where(is_place, cosines[0], -1), *np.where(is_place, -1, cosines)):
                if row.max() >= self._threshold:
                    present.add(str(ids[row.argmax()]))
        entities = [
            e.model_dump(include={"name", "kind", "description"}) for e in roster.entities.values()
        ]
        return Drafted.model_validate(
            {
                "present": [roster.entities[eid].name for eid in sorted(present)],
                "action": roster.plain_prompt(present),
                "new_entities": [] if so_far.entities else entities,
            }
        )


def _parse_owner(path: Path) -> tuple[str, Kind]:
    """Return the name and kind that a path gives, as in `NAME/…` or `props/NAME.jpg`."""
    kinds = {plural: kind for kind, (plural, _) in KINDS.items()}
    first, *deeper = path.parts
    kind = kinds.get(first.lower()) if deeper else None
    name, *deeper = deeper if kind else path.parts
    name = unicodedata.normalize("NFC", name if deeper else Path(name).stem)
    return name.replace("_", " "), kind or "character"
