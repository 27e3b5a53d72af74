"""The inputs that determine a shot's clip, and their cache key."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from PIL.Image import Image, frombytes

from stories.story import Story
from testbed.camera import Camera
from testbed.contracts import Reference, ReferenceImage, Selection, Shot
from testbed.disk.files import hash_json
from testbed.loop.references import cut_references, deduplicate
from testbed.store.records import ShotRecord
from testbed.store.run import read_first_frame
from testbed.video.decode import Clip
from testbed.video.pictures import encode_png


def shot_seed(run_seed: int, index: int) -> int:
    """Return a shot's seed, as in the paper. No memory changes it, so conditions stay paired."""
    return run_seed + index


def continues(story: Story, index: int, previous: ShotRecord | None) -> bool:
    """Return whether a shot continues. A refused shot has no frame to continue from."""
    return index in story.continued and not (previous and previous.is_refused)


def shot_of(folder: Path, story: Story, index: int, previous: ShotRecord | None = None) -> Shot:
    prompt, camera = story.prompts[index], None
    if route := story.route:
        size = read_first_frame(folder, route).size
        camera = Camera(route.poses_of(index), route.intrinsics(*size), size, route.fps)
    goes_on = bool(camera and index) or continues(story, index, previous)
    return Shot(index, prompt.text, prompt.duration, None, camera, prompt.cast, goes_on)


@dataclass(frozen=True)
class ShotInputs:
    shot: Shot
    seed: int
    pictures: Sequence[ReferenceImage]
    references: Sequence[Reference] = ()
    repeats_dropped: int = 0
    #: The last frame of the previous clip, or a camera story's first frame.
    first_frame: Image | None = None
    #: What the memory adds to the prompt.
    text: str = ""
    #: Outside camera stories: the hash of the clip that `first_frame` is from.
    continues_from: str | None = None

    @classmethod
    def cut(
        cls,
        folder: Path,
        story: Story,
        index: int,
        run_seed: int,
        selection: Sequence[Reference],
        past: Mapping[int, Clip],
        previous: ShotRecord | None,
    ) -> "ShotInputs":
        """Cut the selected pictures out of the earlier clips."""
        shot, references = shot_of(folder, story, index, previous), deduplicate(selection)
        pictures = cut_references(references, past)
        if story.route:
            for rank, reference in enumerate(references):
                # A given picture has no pose on the route.
                if reference.shot >= 0 and (
                    camera := shot_of(folder, story, reference.shot).camera
                ):
                    pose = camera.pose_at(reference.seconds, past[reference.shot])
                    pictures[rank] = replace(pictures[rank], pose=pose)
        first_frame = read_first_frame(folder, story.route) if story.route else None
        return cls(
            shot,
            shot_seed(run_seed, index),
            pictures,
            references,
            repeats_dropped=len(selection) - len(references),
            first_frame=_last_frame(past[index - 1]) if shot.continues else first_frame,
            text=Selection.of(selection).text,
            continues_from=past[index - 1].sha256 if shot.continues and not story.route else None,
        )

    @property
    def prompt(self) -> str:
        """The prompt that the generator receives."""
        return with_text(self.shot.prompt, self.text)

    def for_retry(self, retry: int) -> "ShotInputs":
        """Return the inputs after `retry` black clips. They are the same in every condition.

        The first retry keeps the seed, since the fault may be transient. Later ones change it.
        """
        if retry < 2:
            return self
        return replace(self, seed=int(hash_json([self.seed, retry])[:8], 16) % 2**31)

    @cached_property
    def pngs(self) -> list[bytes]:
        """The reference images, encoded as they are saved."""
        return [
            _encode_png_cached(p.image.convert("RGB").tobytes(), p.image.size)
            for p in self.pictures
        ]

    @cached_property
    def camera_digest(self) -> str | None:
        """A hash of the inputs that only a world model gets: first frame, camera and poses."""
        if not (self.first_frame and self.shot.camera):
            return None
        frame_hash = hashlib.sha256(self.first_frame.tobytes()).hexdigest()
        poses = [None if p.pose is None else p.pose.tolist() for p in self.pictures]
        return hash_json([frame_hash, self.shot.camera.document(), poses])[:32]

    @property
    def key(self) -> str:
        hashes = (hashlib.sha256(png).hexdigest() for png in self.pngs)
        captions = (reference.caption for reference in self.references)
        pictures = zip(hashes, captions, strict=True)
        return _cache_key(
            self.prompt, self.seed, pictures, self.camera_digest or self.continues_from
        )


# A memory selects the same stills repeatedly.
@lru_cache(maxsize=32)
def _encode_png_cached(pixels: bytes, size: tuple[int, int]) -> bytes:
    return encode_png(frombytes("RGB", size, pixels))


def _last_frame(clip: Clip) -> Image:
    # Decode the saved file, so that a resumed run continues from the same pixels.
    return clip.numbered_frames([clip.frame_count - 1])[0]


def saved_key(record: ShotRecord, hashes: Mapping[str, str]) -> str:
    """Return a saved shot's cache key, given the hash of each of its files."""
    pictures = ((hashes[reference.image], reference.caption) for reference in record.references)
    start = record.camera_digest or record.continues_from
    return _cache_key(with_text(record.prompt, record.text), record.seed, pictures, start)


def with_text(prompt: str, text: str) -> str:
    return f"{prompt}\n{text}" if text else prompt


def _cache_key(
    prompt: str, seed: int, pictures: Iterable[tuple[str, str | None]], start_hash: str | None
) -> str:
    return hash_json([prompt, seed, list(pictures), *([start_hash] if start_hash else [])])
