"""Make one shot's files: its references, its keyframe and its clip."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stories.errors import MemreelError
from stories.story import Story
from testbed.contracts import (
    ContractError,
    Footage,
    Generator,
    Reference,
    ReferenceImage,
    Rendering,
    Shot,
)
from testbed.encoding import as_uint8, check_even, write_clip
from testbed.files import file_digest, replacing
from testbed.records import ReferenceRecord, ShotRecord
from testbed.references import cut, without_repeats
from testbed.store import RunStore
from testbed.video import Clip

_BLACK_BELOW = 8


@dataclass
class Stopwatch:
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + time.perf_counter() - start, 4)


def shot_seed(run_seed: int, index: int) -> int:
    """The paper's rule. The memory plays no part, so conditions stay paired."""
    return run_seed + index


def shot_of(story: Story, index: int) -> Shot:
    prompt = story.prompts[index]
    return Shot(index, prompt.text, prompt.duration)


def take_shot(
    store: RunStore,
    source: Generator | Footage,
    shot: Shot,
    selection: Sequence[Reference],
    past: Sequence[Clip],
    watch: Stopwatch,
) -> ShotRecord:
    """Save a shot's files, and return the record that will commit them."""
    references, keyframe = without_repeats(selection), None
    facts: dict[str, Any] = {"repeats_dropped": len(selection) - len(references)}
    with watch.timing("save"):
        pictures = cut(references, past)
    if isinstance(source, Footage):
        folder = store.fresh_shot_folder(shot.index)
        with watch.timing("generate"):
            clip = source.segment(shot.index)
    else:
        # Copies, since what is saved must be what was handed over.
        given = [ReferenceImage(picture.image.copy(), picture.caption) for picture in pictures]
        with watch.timing("generate"):
            seed = shot_seed(store.manifest.seed, shot.index)
            rendering = rendered(source, store.manifest.generator, shot.prompt, given, seed)
        # Only now, so that a failed attempt leaves an earlier take where it was.
        folder = store.fresh_shot_folder(shot.index)
        with watch.timing("save"):
            if rendering.keyframe is not None:
                keyframe = save_png(folder / "keyframe.png", rendering.keyframe)
            clip = _save_clip(folder / "clip.mp4", rendering.frames, rendering.fps)
        facts |= {"flags": _flags(rendering.frames), "report": rendering.report}
    with watch.timing("save"):
        images = [save_png(folder / f"reference_{i}.png", p.image) for i, p in enumerate(pictures)]
    return record_of(store, shot.index, references, images, clip, keyframe).model_copy(update=facts)


def rendered(
    source: Generator, name: str, prompt: str, pictures: Sequence[ReferenceImage], seed: int
) -> Rendering:
    """What the generator returns, in the plain types that are saved."""
    rendering = source.generate(prompt, pictures, seed)
    try:
        if not isinstance(rendering, Rendering):
            raise ContractError(f"It must return a Rendering, not a {type(rendering).__name__}.")
        frames, keyframe = as_uint8(rendering.frames), rendering.keyframe
        check_even(*frames.shape[2:0:-1])
        fps: Any = rendering.fps
        fps = fps.item() if hasattr(fps, "item") else fps
        if not (isinstance(fps, Real) and 0 < float(fps) <= 1000):
            raise ContractError(f"Its frame rate must lie between 0 and 1000, not {fps!r}.")
        if not isinstance(keyframe, Image.Image | None):
            keyframe = Image.fromarray(as_uint8(keyframe[None])[0])
        return Rendering(
            frames, float(fps), keyframe, as_json(dict(rendering.report), "Its report")
        )
    except ContractError as error:
        code = getattr(source.generate, "__wrapped__", source.generate).__code__
        place = f"{code.co_filename}, line {code.co_firstlineno}"
        raise ContractError(f"Generator {name} ({place}): {error}") from error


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
        score=reference.score,
        caption=reference.caption,
        derived=reference.image is not None,
        image=image,
    )


def png_of(image: Image.Image) -> bytes:
    pixels = np.asarray(image.convert("RGB"))
    return imageio.imwrite("<bytes>", pixels, extension=".png", compress_level=2)


def save_png(path: Path, image: Image.Image) -> Path:
    with replacing(path) as scratch:
        scratch.write_bytes(png_of(image))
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
