"""Make one shot's files: its references, its keyframe and its clip."""

import hashlib
import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import imageio.v3 as imageio
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stories.errors import MemreelError
from stories.secrets import without_secrets
from stories.story import Story
from testbed.contracts import (
    ContractError,
    Footage,
    Generator,
    GeneratorHooks,
    Reference,
    ReferenceImage,
    Rendering,
    Shot,
    hooks_of,
)
from testbed.encoding import as_uint8, check_even, write_clip
from testbed.files import file_digest, replacing
from testbed.records import REUSE, ReferenceRecord, ShotRecord
from testbed.references import cut, opaque, without_repeats
from testbed.reuse import RenderedShots, Twin, inputs_key
from testbed.stopwatch import Stopwatch
from testbed.store import RunStore
from testbed.turns import Turns
from testbed.video import Clip

_BLACK_BELOW = 8


def shot_seed(run_seed: int, index: int) -> int:
    """The paper's rule. The memory plays no part, so conditions stay paired."""
    return run_seed + index


def shot_of(story: Story, index: int) -> Shot:
    prompt = story.prompts[index]
    return Shot(index, prompt.text, prompt.duration)


@dataclass
class ShotMaker:
    store: RunStore
    source: Generator | Footage
    turns: Turns = field(default_factory=Turns)
    #: Without them, every shot is rendered.
    earlier: RenderedShots | None = None

    def make(
        self,
        shot: Shot,
        selection: Sequence[Reference],
        past: Sequence[Clip],
        watch: Stopwatch,
        rendering: Rendering | None = None,
    ) -> ShotRecord:
        """Save a shot's files, and return the record that will commit them."""
        store, references = self.store, without_repeats(selection)
        with self.turns.aside(), watch.timing("save"):
            pictures = cut(references, past)
            pngs = [png_of(picture.image) for picture in pictures]
        seed = shot_seed(store.manifest.seed, shot.index)
        digests = (hashlib.sha256(png).hexdigest() for png in pngs)
        key = inputs_key(
            shot.prompt, seed, [(d, r.caption) for d, r in zip(digests, references, strict=True)]
        )
        lookup = self.earlier.claimed(key, self.turns) if self.earlier else None
        with lookup or nullcontext() as twin:
            if isinstance(self.source, Footage):
                made = self._played(self.source, shot, watch)
            elif twin:
                made = self._copied(twin, shot, watch)
            else:
                made = self._saved(rendering or self.render(shot, pictures, watch), shot, watch)
            with watch.timing("save"):
                folder = store.shot_folder(shot.index)
                images = [_save(folder / f"reference_{i}.png", png) for i, png in enumerate(pngs)]
            record = record_of(store, shot.index, references, images, made.clip, made.keyframe)
            dropped = {"repeats_dropped": len(selection) - len(references)}
            record = record.model_copy(update=dropped | made.facts)
            if self.earlier:
                self.earlier.add(store.folder, record)
        return record

    def _played(self, source: Footage, shot: Shot, watch: Stopwatch) -> "_Made":
        self.store.fresh_shot_folder(shot.index)
        with watch.timing("generate"):
            report = hooks_of(source, GeneratorHooks).report_on
            facts = {"report": report(shot.index)} if report else {}
            return _Made(source.segment(shot.index), None, facts)

    def _copied(self, twin: Twin, shot: Shot, watch: Stopwatch) -> "_Made":
        """Copies and not links, so that damage to one run stays in it."""
        folder, record = self.store.fresh_shot_folder(shot.index), twin.record
        with watch.timing(REUSE):
            keyframe = _save(folder / "keyframe.png", twin.keyframe) if twin.keyframe else None
            path = _save(folder / "clip.mp4", twin.clip)
        clip = Clip(
            path, record.duration, record.frame_count, record.size, record.sha256[record.clip]
        )
        return _Made(clip, keyframe, record.model_dump(include={"flags", "report"}))

    def render(self, shot: Shot, pictures: Sequence[ReferenceImage], watch: Stopwatch) -> Rendering:
        source, manifest = self.source, self.store.manifest
        assert not isinstance(source, Footage)

        def call() -> Rendering:
            with watch.timing("generate"):
                seed = shot_seed(manifest.seed, shot.index)
                return rendered(source, manifest.generator, shot.prompt, pictures, seed)

        return self.turns.render(call, manifest.shots_planned - shot.index)

    def _saved(self, rendering: Rendering, shot: Shot, watch: Stopwatch) -> "_Made":
        # Only now, so that a failed attempt leaves an earlier one where it was.
        folder, still = self.store.fresh_shot_folder(shot.index), rendering.keyframe
        with self.turns.aside(), watch.timing("save"):
            keyframe = save_png(folder / "keyframe.png", still) if still else None
            clip = _save_clip(folder / "clip.mp4", rendering.frames, rendering.fps)
            facts = {"flags": _flags(rendering.frames), "report": rendering.report}
        return _Made(clip, keyframe, facts)


class _Made(NamedTuple):
    clip: Clip
    keyframe: Path | None
    facts: dict[str, Any]


def rendered(
    source: Generator, name: str, prompt: str, pictures: Sequence[ReferenceImage], seed: int
) -> Rendering:
    """What the generator returns, in the plain types that are saved."""
    copies = [ReferenceImage(picture.image.copy(), picture.caption) for picture in pictures]
    rendering = source.generate(prompt, copies, seed)
    try:
        if not isinstance(rendering, Rendering):
            raise ContractError(f"It must return a Rendering, not a {type(rendering).__name__}.")
        frames, keyframe = as_uint8(rendering.frames), rendering.keyframe
        check_even(*frames.shape[2:0:-1])
        fps: Any = rendering.fps
        report = without_secrets(as_json(dict(rendering.report), "Its report"))
        # The generator may write over its frames before they are saved.
        frames = frames.copy()
        fps = fps.item() if hasattr(fps, "item") else fps
        if not (isinstance(fps, Real) and 0 < float(fps) <= 1000):
            raise ContractError(f"Its frame rate must lie between 0 and 1000, not {fps!r}.")
        if not isinstance(keyframe, Image.Image | None):
            keyframe = Image.fromarray(as_uint8(keyframe[None])[0])
        return Rendering(frames, float(fps), keyframe and opaque(keyframe), report)
    except ContractError as error:
        code = getattr(source.generate, "__wrapped__", source.generate).__code__
        place = f"{code.co_filename}, line {code.co_firstlineno}"
        raise ContractError(f"Generator {name} ({place}): {error}") from error


def clip_digest(rendering: Rendering) -> str:
    """The digest that its file would have."""
    with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
        write_clip(path := Path(folder, "clip.mp4"), rendering.frames, rendering.fps)
        return file_digest(path)


def record_of(
    store: RunStore,
    index: int,
    references: Sequence[Reference],
    images: Sequence[Path],
    clip: Clip,
    keyframe: Path | None,
) -> ShotRecord:
    def relative(path: Path) -> str:
        return Path(os.path.relpath(path, store.folder)).as_posix()

    pngs = [*images, keyframe] if keyframe else images
    return ShotRecord(
        shot=index,
        segment_id=store.story.prompts[index].segment_id,
        prompt=store.story.prompts[index].text,
        seed=shot_seed(store.manifest.seed, index),
        references=[
            _reference_record(reference, relative(image))
            for reference, image in zip(references, images, strict=True)
        ],
        clip=relative(clip.path),
        keyframe=relative(keyframe) if keyframe else None,
        duration=clip.duration,
        frame_count=clip.frame_count,
        size=clip.size,
        sha256={relative(clip.path): clip.sha256} | {relative(p): file_digest(p) for p in pngs},
    )


def as_json(value: Any, what: str) -> Any:
    """A copy of the value as it will read back from disk. Arrays and tensors become lists."""

    def plain(item: Any) -> Any:
        if not hasattr(item, "tolist"):
            raise TypeError(f"it holds a {type(item).__name__}")
        return item.tolist()

    try:
        return json.loads(json.dumps(value, allow_nan=False, default=plain))
    except (TypeError, ValueError) as error:
        raise ContractError(
            f"{what} is not JSON ({error}). Use plain lists and numbers."
        ) from error


def _reference_record(reference: Reference, image: str) -> ReferenceRecord:
    return ReferenceRecord(
        shot=reference.shot,
        seconds=reference.seconds,
        box=reference.box,
        hide=reference.hide,
        score=reference.score,
        caption=reference.caption,
        derived=reference.image is not None,
        image=image,
    )


def png_of(image: Image.Image) -> bytes:
    pixels = np.asarray(image.convert("RGB"))
    return imageio.imwrite("<bytes>", pixels, extension=".png", compress_level=2)


def save_png(path: Path, image: Image.Image) -> Path:
    return _save(path, png_of(image))


def _save(path: Path, content: bytes) -> Path:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    return path


def _save_clip(path: Path, frames: NDArray[np.uint8], fps: float) -> Clip:
    write_clip(path, frames, fps)
    clip = Clip.open(path)
    if clip.frame_count != len(frames):
        raise MemreelError(f"{path} reads back with {clip.frame_count} of {len(frames)} frames.")
    return clip


def _flags(frames: NDArray[np.uint8]) -> list[str]:
    flags = ["black"] if frames.max() < _BLACK_BELOW else []
    if len(frames) > 1 and all(np.array_equal(frame, frames[0]) for frame in frames[::-1]):
        flags.append("frozen")
    return flags
