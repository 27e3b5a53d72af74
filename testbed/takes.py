"""Make one shot's files: its references, its keyframe and its clip."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from stories.errors import MemreelError
from stories.story import Story
from testbed.contracts import ContractError, Footage, Generator, Reference, Rendering, Shot
from testbed.encoding import as_uint8, write_clip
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
    seed = shot_seed(store.manifest.seed, shot.index)
    references = without_repeats(selection)
    folder = store.fresh_shot_folder(shot.index)
    with watch.timing("save"):
        pictures = cut(references, past)
        images = [_save(folder / f"reference_{i}.png", p.image) for i, p in enumerate(pictures)]

    keyframe, report, flags = None, {}, []
    if isinstance(source, Footage):
        with watch.timing("generate"):
            clip = source.segment(shot.index)
    else:
        with watch.timing("generate"):
            rendering = source.generate(shot.prompt, pictures, seed)
        if not isinstance(rendering, Rendering):
            raise ContractError(
                f"Generator {store.manifest.generator} must return a testbed.Rendering."
            )
        report = as_json(dict(rendering.report), f"The report of {store.manifest.generator}")
        with watch.timing("save"):
            frames = as_uint8(rendering.frames)
            clip, flags = _save_clip(folder / "clip.mp4", frames, rendering.fps), _flags(frames)
            if rendering.keyframe is not None:
                keyframe = _save(folder / "keyframe.png", rendering.keyframe)

    def relative(path: Path) -> str:
        return Path(os.path.relpath(path, store.folder)).as_posix()

    pngs = [*images, keyframe] if keyframe else images
    return ShotRecord(
        shot=shot.index,
        segment_id=store.story.prompts[shot.index].segment_id,
        prompt=shot.prompt,
        seed=seed,
        references=[
            _reference_record(reference, relative(image))
            for reference, image in zip(references, images, strict=True)
        ],
        repeats_dropped=len(selection) - len(references),
        clip=relative(clip.path),
        keyframe=relative(keyframe) if keyframe else None,
        duration=clip.duration,
        frame_count=clip.frame_count,
        size=clip.size,
        sha256={relative(clip.path): clip.sha256} | {relative(p): file_digest(p) for p in pngs},
        flags=flags,
        report=report,
    )


def as_json(value: Any, what: str) -> Any:
    """A copy of the value as it will read back from disk."""
    try:
        return json.loads(json.dumps(value, allow_nan=False))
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


def _save(path: Path, image: Image) -> Path:
    with replacing(path) as scratch:
        pixels = np.asarray(image.convert("RGB"))
        scratch.write_bytes(imageio.imwrite("<bytes>", pixels, extension=".png", compress_level=2))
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
