"""The steps that make one shot: cut its inputs, generate its clip, and save its files."""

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
from testbed.disk.files import hash_file, hash_json, replacing
from testbed.loop.inputs import ShotInputs, shot_seed
from testbed.loop.render_cache import CachedShot, RenderCache
from testbed.loop.render_queue import PENDING, RemoteShot, RenderQueue
from testbed.loop.stopwatch import Stopwatch
from testbed.store.records import BLACK, REFUSED, REUSE, ReferenceRecord, ShotRecord
from testbed.store.run import check_inside
from testbed.store.writer import RunStore
from testbed.video import photos
from testbed.video.decode import Clip
from testbed.video.encode import as_uint8, check_even, write_clip
from testbed.video.pictures import GREY, encode_png, without_transparency

_BLACK_BELOW = 8


class _Refusal(Rendering):
    """Holds the place of a shot that the generator would not make."""


@dataclass(frozen=True)
class _Retried(Rendering):
    black_retries: int = 0


class SavedClip(NamedTuple):
    clip: Clip
    keyframe: Path | None
    #: Fields of its record.
    facts: dict[str, Any]


@dataclass
class ShotMaker:
    store: RunStore
    source: Generator | Footage
    render_queue: RenderQueue = field(default_factory=RenderQueue)
    #: Without them, every shot is rendered.
    earlier: RenderCache | None = None
    #: How many other seeds a black clip gets, after one retry with its own. 0 retries nothing.
    retries: int = 2

    def cut_inputs(
        self, index: int, selection: Sequence[Reference], past: Mapping[int, Clip], watch: Stopwatch
    ) -> ShotInputs:
        with self.render_queue.unlocked(), watch.timing("save"):
            store, seed = self.store, self.store.manifest.seed
            inputs = ShotInputs.cut(store.folder, store.story, index, seed, selection, past)
            # Encoded here, where other runs need not wait for it.
            _ = inputs.pngs
            return inputs

    def claim(self, inputs: ShotInputs) -> AbstractContextManager[CachedShot | None]:
        """Yield a shot with equal inputs, if the study has one. Other runs wait for this one."""
        if self.earlier is None:
            return nullcontext()
        return self.earlier.claim(inputs.key, self.render_queue)

    def generate(self, inputs: ShotInputs, watch: Stopwatch) -> Rendering | SavedClip:
        """Render the shot, or for footage, fetch its segment."""
        source, shot = self.source, inputs.shot
        if isinstance(source, Footage):
            self.store.fresh_shot_folder(shot.index)
            with watch.timing("generate"):
                report = hooks_of(source, GeneratorHooks).report_on
                facts = {"report": report(shot.index)} if report else {}
                return SavedClip(source.segment(shot.index), None, facts)
        rendering = self._render(inputs, 0, watch)
        # A streaming generator has taken the clip into its own state already.
        if not self.retries or isinstance(source, StreamingGenerator):
            return rendering
        for retry in range(1, self.retries + 2):
            if not _is_black(rendering.frames):
                break
            rendering = self._render(inputs, retry, watch)
            if not isinstance(rendering, _Refusal):
                rendering = _Retried(**vars(rendering), black_retries=retry)
        return rendering

    def _render(self, inputs: ShotInputs, retry: int, watch: Stopwatch) -> Rendering:
        source, manifest, shot = self.source, self.store.manifest, inputs.shot

        def render() -> Rendering:
            with watch.timing("generate"):
                return call_generator(source, manifest.generator, inputs.for_retry(retry))

        shots_left = manifest.shots_planned - shot.index
        try:
            if not hooks_of(source, GeneratorHooks).is_remote:
                return self.render_queue.render(render, shots_left)
            # A retry has receipts of its own, or it would collect the black clip again.
            receipts = self._receipts(inputs) / (f"retry_{retry}" if retry else "")
            with RemoteShot(self.render_queue, shots_left, receipts).under_way():
                return render()
        except RefusedError as refusal:
            if shot.camera:
                # The next shot would have no frame to go on from.
                raise
            # Short, so that it costs a memory at most one reference.
            grey = np.full((1, 36, 64, 3), GREY, np.uint8)
            return _Refusal(grey, 1 / photos.SECONDS, report={REFUSED: str(refusal)})

    def drop_receipts(self, inputs: ShotInputs) -> None:
        if hooks_of(self.source, GeneratorHooks).is_remote:
            shutil.rmtree(self._receipts(inputs), ignore_errors=True)

    def _receipts(self, inputs: ShotInputs) -> Path:
        # Where shots are shared, another run may be the one that goes on with this one.
        home = self.earlier.study if self.earlier else self.store.folder / "shots"
        check_inside(home, home / PENDING)
        # Two models may answer to one name, and neither may collect the other's work.
        model = self.store.manifest.cache_key
        return home / PENDING / (hash_json([inputs.key, model]) if model else inputs.key)[:32]

    def save(
        self, inputs: ShotInputs, made: Rendering | CachedShot | SavedClip, watch: Stopwatch
    ) -> ShotRecord:
        """Write the shot's files, and return the record that will commit them."""
        store, index = self.store, inputs.shot.index
        if isinstance(made, CachedShot):
            made = self._copy(made, index, watch)
        elif isinstance(made, Rendering):
            made = self._write(made, index, watch)
        with watch.timing("save"):
            folder = store.shot_folder(index)
            images = [_save(folder / f"reference_{i}.png", p) for i, p in enumerate(inputs.pngs)]
        record = record_of(store, index, inputs.references, images, made.clip, made.keyframe)
        facts = {"repeats_dropped": inputs.repeats_dropped, "camera_digest": inputs.camera_digest}
        record = record.model_copy(update=facts | made.facts)
        if self.earlier:
            self.earlier.add(store.folder, record)
        return record

    def _copy(self, equal: CachedShot, index: int, watch: Stopwatch) -> SavedClip:
        # Copies and not links, so that damage to one run stays in it.
        folder, record = self.store.fresh_shot_folder(index), equal.record
        with watch.timing(REUSE):
            keyframe = _save(folder / "keyframe.png", equal.keyframe) if equal.keyframe else None
            path = _save(folder / "clip.mp4", equal.clip)
        digest = record.sha256[record.clip]
        clip = Clip(path, record.duration, record.frame_count, record.size, digest)
        facts = record.model_dump(include={"flags", "report", "black_retries"})
        return SavedClip(clip, keyframe, facts)

    def _write(self, rendering: Rendering, index: int, watch: Stopwatch) -> SavedClip:
        # Only now, so that a failed attempt leaves an earlier one where it was.
        folder, still = self.store.fresh_shot_folder(index), rendering.keyframe
        with self.render_queue.unlocked(), watch.timing("save"):
            keyframe = save_png(folder / "keyframe.png", still) if still else None
            clip = _save_clip(folder / "clip.mp4", rendering.frames, rendering.fps)
            flags = [REFUSED] if isinstance(rendering, _Refusal) else _flags(rendering.frames)
            retries = rendering.black_retries if isinstance(rendering, _Retried) else 0
            facts = {"flags": flags, "report": rendering.report, "black_retries": retries}
        recycle(rendering)
        return SavedClip(clip, keyframe, facts)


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


def save_png(path: Path, image: Image.Image) -> Path:
    return _save(path, encode_png(image))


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


def _is_black(frames: NDArray[np.uint8]) -> bool:
    return all(frame.max() < _BLACK_BELOW for frame in frames)


def _flags(frames: NDArray[np.uint8]) -> list[str]:
    flags = [BLACK] if _is_black(frames) else []
    if len(frames) > 1 and all(np.array_equal(frame, frames[0]) for frame in frames[::-1]):
        flags.append("frozen")
    return flags


_spare_frames: deque[NDArray[np.uint8]] = deque(maxlen=2)


def call_generator(source: Any, name: str, inputs: ShotInputs) -> Rendering:
    """Generate one clip, and return it in the plain types that are saved."""
    arguments = [inputs.shot.prompt, deepcopy(list(inputs.pictures)), inputs.seed]
    if (first := inputs.first_frame) and inputs.shot.camera:
        arguments += [first.copy(), inputs.shot.camera.resized(first.size)]
    rendering = source.generate(*arguments)
    try:
        if not isinstance(rendering, Rendering):
            raise ContractError(f"It must return a Rendering, not a {type(rendering).__name__}.")
        frames, keyframe = as_uint8(rendering.frames), rendering.keyframe
        check_even(*frames.shape[2:0:-1])
        fps: Any = rendering.fps
        report = redact(as_json(dict(rendering.report), "Its report"))
        # The generator may write over its frames before they are saved.
        frames = _copy_of(frames)
        fps = fps.item() if hasattr(fps, "item") else fps
        if not (isinstance(fps, Real) and 0 < float(fps) <= 1000):
            raise ContractError(f"Its frame rate must lie between 0 and 1000, not {fps!r}.")
        if not isinstance(keyframe, Image.Image | None):
            keyframe = Image.fromarray(as_uint8(keyframe[None])[0])
        return Rendering(frames, float(fps), keyframe and without_transparency(keyframe), report)
    except ContractError as error:
        code = inspect.unwrap(source.generate).__code__
        place = f"{code.co_filename}, line {code.co_firstlineno}"
        raise ContractError(f"Generator {name} ({place}): {error}") from error


def recycle(rendering: Rendering) -> None:
    """Let a later clip be copied into this one's memory. Its frames must not be used again."""
    _spare_frames.append(rendering.frames)


def _copy_of(frames: NDArray[np.uint8]) -> NDArray[np.uint8]:
    # The generator waits meanwhile, and fresh memory takes ten times as long to fill.
    spare = _spare_frames.pop() if _spare_frames else None
    if spare is None or spare.shape != frames.shape:
        return frames.copy()
    np.copyto(spare, frames)
    return spare


def hash_rendering(rendering: Rendering) -> str:
    """Return the digest that the rendering's file would have."""
    with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
        write_clip(path := Path(folder, "clip.mp4"), rendering.frames, rendering.fps)
        return hash_file(path)
