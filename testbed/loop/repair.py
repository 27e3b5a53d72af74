"""Repair and reuse saved shots on resume, instead of rendering them again.

A generator is stateless, so a clip stays valid while its inputs are unchanged.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image

from memreel.common.errors import MemreelError, pluralise
from memreel.common.log import warn
from testbed.contracts import Footage, Reference, Rendering, Selection, StreamingGenerator
from testbed.disk.set_aside import set_aside
from testbed.loop.inputs import ShotInputs, saved_key
from testbed.loop.shots import ShotMaker, build_record, call_generator, hash_rendering, save_png
from testbed.loop.stopwatch import Stopwatch
from testbed.store.records import NO_KEYFRAME, RECOVERED, ShotRecord
from testbed.store.run import damaged_files, open_clips
from testbed.store.saved_shots import SavedShots
from testbed.store.writer import RunStore
from testbed.video.decode import Clip
from testbed.video.pictures import encode_png, read_picture

_POINTER_FIELDS = ("shot", "seconds", "box", "score", "hide")


def repair_images(maker: ShotMaker, index: int) -> bool:
    """Rebuild a committed shot's damaged images. Return False if the shot must be redone."""
    store, record = maker.store, maker.store.records[index]
    if not (damaged := damaged_files(store.folder, record)):
        return True
    if record.clip in damaged or any(r.derived and r.image in damaged for r in record.references):
        return False
    store.commit(_restore_images(maker, record, saved_inputs(store.saved, index)))
    return True


def saved_inputs(saved: SavedShots, index: int) -> ShotInputs:
    """Cut a saved shot's inputs again, from the clips before it."""
    folder, story, record = saved.folder, saved.story, saved.records[index]
    selection, past = (
        load_selection(folder, record),
        open_clips(folder, story, saved.records[:index]),
    )
    previous = saved.records[index - 1] if index else None
    return ShotInputs.cut(folder, story, index, record.seed - index, selection, past, previous)


def load_selection(folder: Path, record: ShotRecord) -> Selection:
    references = [
        Reference(r.shot, r.seconds, r.box, r.score, r.caption, image, r.hide)
        for r in record.references
        for image in [read_picture(folder / r.image) if r.derived else None]
    ]
    return Selection(references, record.text)


def recover_shot(
    maker: ShotMaker, inputs: ShotInputs, stopwatch: Stopwatch
) -> tuple[ShotRecord | None, Rendering | None]:
    """Try to reuse a shot when the run's folder has files for it or for later shots.

    Returns its record if the clip is reusable, and otherwise any rendering made to check that.
    """
    saved, index = maker.store.saved, inputs.shot.index
    if isinstance(maker.source, StreamingGenerator):
        return _replay_streaming_shot(maker, inputs, stopwatch)
    reusable, label = _find_reusable_record(maker, inputs), f"{maker.store.folder}: shot {index}"
    if reusable and RECOVERED in reusable.flags:
        warn(f"{label} is kept, but its record was lost.")
    elif not reusable and index in saved.unverified:
        warn(f"{label} is made again, since its references changed.")
    elif not reusable and saved.candidate(index):
        warn(f"{label} is made again, since its files are damaged.")
    return reusable, None


def _replay_streaming_shot(
    maker: ShotMaker, inputs: ShotInputs, stopwatch: Stopwatch
) -> tuple[ShotRecord | None, Rendering | None]:
    """Render a streaming generator's shot again, and keep it only if it comes out the same."""
    store, index = maker.store, inputs.shot.index
    rendering = maker.generate(inputs, stopwatch)
    assert isinstance(rendering, Rendering)
    clip_hash, saved = hash_rendering(rendering), store.saved.candidate(index)
    reusable = _find_reusable_record(maker, inputs)
    if reusable and reusable.sha256[reusable.clip] == clip_hash:
        return reusable, None
    if (previous := saved or reusable) and previous.sha256[previous.clip] != clip_hash:
        moved = store.set_aside_from(index, "the story came out differently")
        warn(
            f"{store.folder}: shot {index} came out differently when played again. "
            f"Set aside {pluralise(moved, 'shot')} from there on."
        )
    return None, rendering


def _find_reusable_record(maker: ShotMaker, inputs: ShotInputs) -> ShotRecord | None:
    """Return the record of the clip in this shot's folder, if it was made from these inputs."""
    store, index = maker.store, inputs.shot.index
    record = store.saved.candidate(index)
    if not record and index in store.saved.unverified and not isinstance(maker.source, Footage):
        record = _recover_record(store, index, inputs.references)
    if record is None or record.clip in (damaged := damaged_files(store.folder, record)):
        return None
    # Another version of the PNG library may have encoded the same pixels differently.
    intact = (saved.image for saved in record.references if saved.image not in damaged)
    hashes = record.sha256 | {
        name: _hash_image(read_picture(store.folder / name)) for name in intact
    }
    if saved_key(record, hashes) != inputs.key:
        return None
    pointers = [
        saved.model_copy(update={key: getattr(current, key) for key in _POINTER_FIELDS})
        for saved, current in zip(record.references, inputs.references, strict=True)
    ]
    record = record.model_copy(update={"references": pointers})
    return _restore_images(maker, record, inputs)


def _recover_record(
    store: RunStore, index: int, references: Sequence[Reference]
) -> ShotRecord | None:
    """Rebuild a lost record from the shot's files. The generator's report is not recoverable."""
    folder = store.shot_folder(index)
    images = [folder / f"reference_{rank}.png" for rank in range(len(references))]
    if set(images) == set(folder.glob("reference_*.png")):
        with suppress(MemreelError, OSError):
            keyframe = next(folder.glob("keyframe.png"), None)
            for path in filter(None, [*images, keyframe]):
                read_picture(path)
            clip = Clip.open(folder / "clip.mp4")
            record = build_record(store, index, references, images, clip, keyframe)
            return record.model_copy(update={"flags": [RECOVERED]})
    return None


def _restore_images(maker: ShotMaker, record: ShotRecord, inputs: ShotInputs) -> ShotRecord:
    store, source, pictures = maker.store, maker.source, inputs.pictures
    damaged, hashes = damaged_files(store.folder, record), dict(record.sha256)
    restored = {saved.image: p.image for saved, p in zip(record.references, pictures, strict=True)}
    changes: dict[str, object] = {"sha256": hashes}
    if record.keyframe in damaged and not isinstance(source, Footage):
        as_rendered = inputs.for_retry(record.black_retries)
        render = partial(call_generator, source, store.manifest.generator, as_rendered)
        is_streaming = isinstance(source, StreamingGenerator)
        keyframe = None if is_streaming else maker.render_queue.render(render, 0).keyframe
        if keyframe and _hash_image(keyframe) == hashes[record.keyframe]:
            restored[record.keyframe] = keyframe
        else:
            del hashes[record.keyframe]
            changes |= {"keyframe": None, "flags": [*record.flags, NO_KEYFRAME]}
    for name in damaged:
        path: Path = store.folder / name
        if path.exists():
            set_aside(store.folder, f"{name} was damaged", moved=[path])
        if name in restored:
            hashes[name] = _hash_image(restored[name])
            save_png(path, restored[name])
        outcome = "is made again" if name in restored else "did not come out the same"
        warn(f"{path} was missing or damaged, and {outcome}. Its clip is kept.")
    return record.model_copy(update=changes)


def _hash_image(image: Image.Image) -> str:
    return hashlib.sha256(encode_png(image)).hexdigest()
