"""Make one shot: cut its inputs, call the generator, validate the clip, and save its files."""

import inspect
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from memreel.common.errors import ContractError, MemreelError, RefusedError
from memreel.common.secrets import redact
from testbed.contracts import (
    Footage,
    Generator,
    GeneratorHooks,
    Reference,
    Rendering,
    StreamingGenerator,
    as_json,
    hooks_of,
)
from testbed.disk.files import atomic_write, hash_file, hash_json
from testbed.loop.inputs import ShotInputs, shot_seed
from testbed.loop.render_cache import CachedShot, RenderCache
from testbed.loop.render_limit import render_limit
from testbed.loop.render_queue import PENDING, RemoteShotContext, RenderQueue
from testbed.loop.stopwatch import Stopwatch
from testbed.store.records import BLACK, REFUSED, REUSE, ReferenceRecord, ShotRecord
from testbed.store.run import check_inside
from testbed.store.writer import RunStore
from testbed.video import photos
from testbed.video.decode import Clip
from testbed.video.encode import as_uint8, check_even, write_clip
from testbed.video.pictures import GREY, encode_png, without_transparency

_BLACK_THRESHOLD = 8
_frame_buffers: deque[NDArray[np.uint8]] = deque(maxlen=2)


class _RefusedRendering(Rendering):
    """A placeholder for a shot that the generator refused."""


@dataclass(frozen=True)
class _RetriedRendering(Rendering):
    black_retries: int = 0


class SavedClip(NamedTuple):
    clip: Clip
    keyframe: Path | None
    record_fields: dict[str, Any]


@dataclass
class ShotMaker:
    store: RunStore
    source: Generator | Footage
    render_queue: RenderQueue = field(default_factory=RenderQueue)
    #: Without a cache, every shot is rendered.
    render_cache: RenderCache | None = None
    #: New seeds to try for a black clip, after one retry with the same seed. 0 disables retries.
    retries: int = 2

    def cut_inputs(
        self,
        index: int,
        selection: Sequence[Reference],
        past: Mapping[int, Clip],
        stopwatch: Stopwatch,
    ) -> ShotInputs:
        with self.render_queue.unlocked(), stopwatch.timing("save"):
            store, seed = self.store, self.store.manifest.seed
            previous = store.records[index - 1] if index else None
            inputs = ShotInputs.cut(
                store.folder, store.story, index, seed, selection, past, previous
            )
            # Encode the PNGs now, while the lock is released.
            _ = inputs.pngs
            return inputs

    def claim(self, inputs: ShotInputs) -> AbstractContextManager[CachedShot | None]:
        """Yield the cached shot for these inputs, or None. Runs with the same key wait."""
        if self.render_cache is None:
            return nullcontext()
        return self.render_cache.claim(inputs.key, self.render_queue)

    def generate(self, inputs: ShotInputs, stopwatch: Stopwatch) -> Rendering | SavedClip:
        """Render the shot, or for footage, fetch its segment."""
        source, shot = self.source, inputs.shot
        if isinstance(source, Footage):
            self.store.reset_shot_folder(shot.index)
            with stopwatch.timing("generate"):
                report = hooks_of(source, GeneratorHooks).report_on
                fields = {"report": report(shot.index)} if report else {}
                return SavedClip(source.segment(shot.index), None, fields)
        rendering = self._render(inputs, 0, stopwatch)
        # A streaming generator cannot retry: the clip is already part of its state.
        if not self.retries or isinstance(source, StreamingGenerator):
            return rendering
        for retry in range(1, self.retries + 2):
            if not _is_black(rendering.frames):
                break
            rendering = self._render(inputs, retry, stopwatch)
            if not isinstance(rendering, _RefusedRendering):
                rendering = _RetriedRendering(**vars(rendering), black_retries=retry)
        return rendering

    def _render(self, inputs: ShotInputs, retry: int, stopwatch: Stopwatch) -> Rendering:
        source, manifest, shot = self.source, self.store.manifest, inputs.shot

        def render() -> Rendering:
            with stopwatch.timing("generate"):
                return call_generator(source, manifest.generator, inputs.for_retry(retry))

        shots_left = manifest.shots_planned - shot.index
        try:
            if not hooks_of(source, GeneratorHooks).is_remote:
                return self.render_queue.render(render, shots_left)
            # Each retry needs separate receipts, or it would fetch the same black clip again.
            receipts = self._receipts_folder(inputs) / (f"retry_{retry}" if retry else "")
            with RemoteShotContext(self.render_queue, shots_left, receipts).activate():
                return render()
        except RefusedError as refusal:
            if shot.camera:
                # The next shot would have no frame to continue from.
                raise
            # Short, so that it costs a memory at most one reference.
            grey = np.full((1, 36, 64, 3), GREY, np.uint8)
            return _RefusedRendering(grey, 1 / photos.SECONDS, report={REFUSED: str(refusal)})

    def drop_receipts(self, inputs: ShotInputs) -> None:
        if hooks_of(self.source, GeneratorHooks).is_remote:
            shutil.rmtree(self._receipts_folder(inputs), ignore_errors=True)

    def _receipts_folder(self, inputs: ShotInputs) -> Path:
        # With a render cache, another run of the study may resume this request.
        root = self.render_cache.study if self.render_cache else self.store.folder / "shots"
        check_inside(root, root / PENDING)
        # Two models may share a name, and must not fetch each other's results.
        model_key = self.store.manifest.cache_key
        return (
            root / PENDING / (hash_json([inputs.key, model_key]) if model_key else inputs.key)[:32]
        )

    def save(
        self, inputs: ShotInputs, output: Rendering | CachedShot | SavedClip, stopwatch: Stopwatch
    ) -> ShotRecord:
        """Write the shot's files, and return the record that will commit them."""
        store, index = self.store, inputs.shot.index
        if isinstance(output, CachedShot):
            output = self._copy_cached(output, index, stopwatch)
        elif isinstance(output, Rendering):
            output = self._write_rendering(output, index, stopwatch)
        with stopwatch.timing("save"):
            folder = store.shot_folder(index)
            images = [
                _save_bytes(folder / f"reference_{i}.png", p) for i, p in enumerate(inputs.pngs)
            ]
        record = build_record(store, index, inputs.references, images, output.clip, output.keyframe)
        names = ("repeats_dropped", "camera_digest", "text", "continues_from")
        fields = {name: getattr(inputs, name) for name in names}
        record = record.model_copy(update=fields | output.record_fields)
        if self.render_cache:
            self.render_cache.add(store.folder, record)
        return record

    def _copy_cached(self, cached: CachedShot, index: int, stopwatch: Stopwatch) -> SavedClip:
        # Copy rather than link, so that damage to one run stays in it.
        folder, record = self.store.reset_shot_folder(index), cached.record
        with stopwatch.timing(REUSE):
            keyframe = (
                _save_bytes(folder / "keyframe.png", cached.keyframe) if cached.keyframe else None
            )
            path = _save_bytes(folder / "clip.mp4", cached.clip)
        clip_hash = record.sha256[record.clip]
        clip = Clip(path, record.duration, record.frame_count, record.size, clip_hash)
        fields = record.model_dump(include={"flags", "report", "black_retries"})
        return SavedClip(clip, keyframe, fields)

    def _write_rendering(self, rendering: Rendering, index: int, stopwatch: Stopwatch) -> SavedClip:
        # Reset the folder only after rendering, so a failed attempt keeps the previous files.
        folder, image = self.store.reset_shot_folder(index), rendering.keyframe
        with self.render_queue.unlocked(), stopwatch.timing("save"):
            keyframe = save_png(folder / "keyframe.png", image) if image else None
            clip = _save_clip(folder / "clip.mp4", rendering.frames, rendering.fps)
            flags = (
                [REFUSED]
                if isinstance(rendering, _RefusedRendering)
                else _detect_flags(rendering.frames)
            )
            retries = rendering.black_retries if isinstance(rendering, _RetriedRendering) else 0
            fields = {"flags": flags, "report": rendering.report, "black_retries": retries}
        recycle_frames(rendering)
        return SavedClip(clip, keyframe, fields)


def call_generator(source: Any, name: str, inputs: ShotInputs) -> Rendering:
    """Generate one clip, validate it, and convert it to the types that are saved."""
    hooks = hooks_of(source, GeneratorHooks)
    if inputs.text and hooks.check_length:
        hooks.check_length(inputs.prompt)
    # A served stage counts its own requests.
    if not hooks.is_remote:
        render_limit().spend()
    arguments = [inputs.prompt, deepcopy(list(inputs.pictures)), inputs.seed]
    if first_frame := inputs.first_frame:
        camera = [inputs.shot.camera.resized(first_frame.size)] if inputs.shot.camera else []
        arguments += [first_frame.copy(), *camera]
    method = source.continue_from if inputs.continues_from else source.generate
    rendering = method(*arguments)
    try:
        if not isinstance(rendering, Rendering):
            raise ContractError(f"It must return a Rendering, not a {type(rendering).__name__}.")
        frames, keyframe = as_uint8(rendering.frames), rendering.keyframe
        check_even(*frames.shape[2:0:-1])
        fps: Any = rendering.fps
        report = redact(as_json(dict(rendering.report), "Its report"))
        # The generator may overwrite its frames before they are saved.
        frames = _copy_frames(frames)
        fps = fps.item() if hasattr(fps, "item") else fps
        if not (isinstance(fps, Real) and 0 < float(fps) <= 1000):
            raise ContractError(f"Its frame rate must lie between 0 and 1000, not {fps!r}.")
        if not isinstance(keyframe, Image.Image | None):
            keyframe = Image.fromarray(as_uint8(keyframe[None])[0])
        return Rendering(frames, float(fps), keyframe and without_transparency(keyframe), report)
    except ContractError as error:
        code = inspect.unwrap(method).__code__
        location = f"{code.co_filename}, line {code.co_firstlineno}"
        raise ContractError(f"Generator {name} ({location}): {error}") from error


def _copy_frames(frames: NDArray[np.uint8]) -> NDArray[np.uint8]:
    # This copy blocks the generator, and a newly allocated buffer takes ten times as long to fill.
    buffer = _frame_buffers.pop() if _frame_buffers else None
    if buffer is None or buffer.shape != frames.shape:
        return frames.copy()
    np.copyto(buffer, frames)
    return buffer


def recycle_frames(rendering: Rendering) -> None:
    """Release the frame buffer for reuse by a later clip. The frames must not be read again."""
    _frame_buffers.append(rendering.frames)


def _is_black(frames: NDArray[np.uint8]) -> bool:
    return all(frame.max() < _BLACK_THRESHOLD for frame in frames)


def _detect_flags(frames: NDArray[np.uint8]) -> list[str]:
    flags = [BLACK] if _is_black(frames) else []
    if len(frames) > 1 and all(np.array_equal(frame, frames[0]) for frame in frames[::-1]):
        flags.append("frozen")
    return flags


def build_record(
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
        sha256={relative(clip.path): clip.sha256} | {relative(p): hash_file(p) for p in pngs},
    )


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


def _save_clip(path: Path, frames: NDArray[np.uint8], fps: float) -> Clip:
    write_clip(path, frames, fps)
    clip = Clip.open(path)
    if clip.frame_count != len(frames):
        raise MemreelError(f"{path} reads back with {clip.frame_count} of {len(frames)} frames.")
    return clip


def save_png(path: Path, image: Image.Image) -> Path:
    return _save_bytes(path, encode_png(image))


def _save_bytes(path: Path, content: bytes) -> Path:
    with atomic_write(path) as temp_path:
        temp_path.write_bytes(content)
    return path


def hash_rendering(rendering: Rendering) -> str:
    """Return the hash that the rendering's clip file would have."""
    with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
        write_clip(path := Path(folder, "clip.mp4"), rendering.frames, rendering.fps)
        return hash_file(path)
