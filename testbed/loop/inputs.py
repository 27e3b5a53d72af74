"""What decides a shot's clip. A saved clip serves wherever these are equal."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from PIL.Image import Image, frombytes

from stories.story import Story
from testbed.camera import Camera
from testbed.contracts import Reference, ReferenceImage, Shot
from testbed.disk.files import hash_json
from testbed.loop.references import cut_references, without_repeats
from testbed.store.records import ShotRecord
from testbed.store.run import first_frame_of
from testbed.video.decode import Clip
from testbed.video.pictures import encode_png


def shot_seed(run_seed: int, index: int) -> int:
    """Return a shot's seed, as in the paper. No memory changes it, so conditions stay paired."""
    return run_seed + index


def shot_of(folder: Path, story: Story, index: int) -> Shot:
    prompt, camera = story.prompts[index], None
    if route := story.route:
        size = first_frame_of(folder, route).size
        camera = Camera(route.poses_of(index), route.intrinsics(*size), size, route.fps)
    return Shot(index, prompt.text, prompt.duration, camera=camera, cast=prompt.cast)


@dataclass(frozen=True)
class ShotInputs:
    shot: Shot
    seed: int
    pictures: Sequence[ReferenceImage]
    references: Sequence[Reference] = ()
    repeats_dropped: int = 0
    #: Where the story follows a camera: its own picture, or the end of the clip before.
    first_frame: Image | None = None

    @classmethod
    def cut(
        cls,
        folder: Path,
        story: Story,
        index: int,
        run_seed: int,
        selection: Sequence[Reference],
        past: Mapping[int, Clip],
    ) -> "ShotInputs":
        """Cut the selected pictures out of the earlier clips."""
        references, first_frame = without_repeats(selection), None
        pictures = cut_references(references, past)
        if story.route:
            for rank, reference in enumerate(references):
                # A given picture was taken from nowhere on the route.
                if reference.shot >= 0 and (
                    camera := shot_of(folder, story, reference.shot).camera
                ):
                    pose = camera.pose_at(reference.seconds, past[reference.shot])
                    pictures[rank] = replace(pictures[rank], pose=pose)
            first_frame = (
                _last_frame(past[index - 1]) if index else first_frame_of(folder, story.route)
            )
        shot, dropped = shot_of(folder, story, index), len(selection) - len(references)
        return cls(shot, shot_seed(run_seed, index), pictures, references, dropped, first_frame)

    def for_retry(self, retry: int) -> "ShotInputs":
        """Return the inputs after so many black clips. They are the same in every condition.

        The first retry keeps the seed, since the fault may pass. Later ones draw another.
        """
        if retry < 2:
            return self
        return replace(self, seed=int(hash_json([self.seed, retry])[:8], 16) % 2**31)

    @cached_property
    def pngs(self) -> list[bytes]:
        """The pictures, as they are saved."""
        return [
            _encode_png_cached(p.image.convert("RGB").tobytes(), p.image.size)
            for p in self.pictures
        ]

    @cached_property
    def camera_digest(self) -> str | None:
        """Of all that only a world model gets."""
        if not (self.first_frame and self.shot.camera):
            return None
        pixels = hashlib.sha256(self.first_frame.tobytes()).hexdigest()
        poses = [None if p.pose is None else p.pose.tolist() for p in self.pictures]
        return hash_json([pixels, self.shot.camera.document(), poses])[:32]

    @property
    def key(self) -> str:
        digests = (hashlib.sha256(png).hexdigest() for png in self.pngs)
        captions = (reference.caption for reference in self.references)
        pictures = zip(digests, captions, strict=True)
        return _key(self.shot.prompt, self.seed, pictures, self.camera_digest)


# A memory hands over the same stills again and again.
@lru_cache(maxsize=32)
def _encode_png_cached(pixels: bytes, size: tuple[int, int]) -> bytes:
    return encode_png(frombytes("RGB", size, pixels))


def _last_frame(clip: Clip) -> Image:
    # From the saved file, so that a resumed run goes on from the same pixels.
    return clip.numbered_frames([clip.frame_count - 1])[0]


def saved_key(record: ShotRecord, digests: Mapping[str, str]) -> str:
    """Return the key of a saved shot's inputs, given the digest of each of its files."""
    pictures = ((digests[reference.image], reference.caption) for reference in record.references)
    return _key(record.prompt, record.seed, pictures, record.camera_digest)


def _key(
    prompt: str, seed: int, pictures: Iterable[tuple[str, str | None]], camera: str | None
) -> str:
    return hash_json([prompt, seed, list(pictures), *([camera] if camera else [])])
