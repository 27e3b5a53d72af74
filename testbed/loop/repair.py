"""Keeping a saved clip instead of making it again.

A generator has no state, so a clip stays right as long as its prompt, seed and references do.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image

from memreel.common.errors import MemreelError, pluralise
from memreel.common.log import warn
from testbed.contracts import Footage, Reference, Rendering, StreamingGenerator
from testbed.disk.set_aside import set_aside
from testbed.loop.inputs import ShotInputs, saved_key
from testbed.loop.shots import ShotMaker, call_generator, hash_rendering, record_of, save_png
from testbed.loop.stopwatch import Stopwatch
from testbed.store.records import NO_KEYFRAME, RECOVERED, ShotRecord
from testbed.store.run import clips_of, damaged_files
from testbed.store.saved_shots import SavedShots
from testbed.store.writer import RunStore
from testbed.video.decode import Clip
from testbed.video.pictures import encode_png, read_picture

_POINTER = ("shot", "seconds", "box", "score", "hide")


def repair_pictures(maker: ShotMaker, index: int) -> bool:
    """Make a committed shot's pictures again from its record. False if that is not enough."""
    store, record = maker.store, maker.store.records[index]
    if not (damaged := damaged_files(store.folder, record)):
        return True
    if record.clip in damaged or any(r.derived and r.image in damaged for r in record.references):
        return False
    store.commit(_with_pictures(maker, record, saved_inputs(store.saved, index)))
    return True


def saved_inputs(saved: SavedShots, index: int) -> ShotInputs:
    """Cut a saved shot's inputs again, from the clips before it."""
    folder, story, record = saved.folder, saved.story, saved.records[index]
    references, past = (
        saved_references(folder, record),
        clips_of(folder, story, saved.records[:index]),
    )
    return ShotInputs.cut(folder, story, index, record.seed - index, references, past)


def saved_references(folder: Path, record: ShotRecord) -> list[Reference]:
    return [
        Reference(r.shot, r.seconds, r.box, r.score, r.caption, image, r.hide)
        for r in record.references
        for image in [read_picture(folder / r.image) if r.derived else None]
    ]


def recover_shot(
    maker: ShotMaker, inputs: ShotInputs, watch: Stopwatch
) -> tuple[ShotRecord | None, Rendering | None]:
    """Decide on a shot that the folder holds something of, or has held later ones than.

    Returns its record if the clip can stay, and otherwise any rendering that deciding took.
    """
    saved, index = maker.store.saved, inputs.shot.index
    if isinstance(maker.source, StreamingGenerator):
        return _played_again(maker, inputs, watch)
    kept, shot = _kept_if_equal(maker, inputs), f"{maker.store.folder}: shot {index}"
    if kept and RECOVERED in kept.flags:
        warn(f"{shot} is kept, but its record was lost.")
    elif not kept and index in saved.unverified:
        warn(f"{shot} is made again, since its references changed.")
    elif not kept and saved.candidate(index):
        warn(f"{shot} is made again, since its files are damaged.")
    return kept, None


def _played_again(
    maker: ShotMaker, inputs: ShotInputs, watch: Stopwatch
) -> tuple[ShotRecord | None, Rendering | None]:
    """Render a streaming generator's shot again, and keep it only if it comes out the same."""
    store, index = maker.store, inputs.shot.index
    rendering = maker.generate(inputs, watch)
    assert isinstance(rendering, Rendering)
    digest, saved = hash_rendering(rendering), store.saved.candidate(index)
    kept = _kept_if_equal(maker, inputs)
    if kept and kept.sha256[kept.clip] == digest:
        return kept, None
    if (known := saved or kept) and known.sha256[known.clip] != digest:
        moved = store.set_aside_from(index, "the story came out differently")
        warn(
            f"{store.folder}: shot {index} came out differently when played again. "
            f"Set aside {pluralise(moved, 'shot')} from there on."
        )
    return None, rendering


def _kept_if_equal(maker: ShotMaker, inputs: ShotInputs) -> ShotRecord | None:
    """Return the record of the clip in this shot's folder, if it was made from these inputs."""
    store, index = maker.store, inputs.shot.index
    record = store.saved.candidate(index)
    if not record and index in store.saved.unverified and not isinstance(maker.source, Footage):
        record = _recovered(store, index, inputs.references)
    if record is None or record.clip in (damaged := damaged_files(store.folder, record)):
        return None
    # Another version of the PNG library may have written the same pixels otherwise.
    intact = (saved.image for saved in record.references if saved.image not in damaged)
    digests = record.sha256 | {name: _digest(read_picture(store.folder / name)) for name in intact}
    if saved_key(record, digests) != inputs.key:
        return None
    pointers = [
        saved.model_copy(update={key: getattr(now, key) for key in _POINTER})
        for saved, now in zip(record.references, inputs.references, strict=True)
    ]
    record = record.model_copy(update={"references": pointers})
    return _with_pictures(maker, record, inputs)


def _recovered(store: RunStore, index: int, references: Sequence[Reference]) -> ShotRecord | None:
    """Make a record for files that have none. What the generator reported is lost."""
    folder = store.shot_folder(index)
    images = [folder / f"reference_{rank}.png" for rank in range(len(references))]
    if set(images) == set(folder.glob("reference_*.png")):
        with suppress(MemreelError, OSError):
            keyframe = next(folder.glob("keyframe.png"), None)
            for path in filter(None, [*images, keyframe]):
                read_picture(path)
            clip = Clip.open(folder / "clip.mp4")
            record = record_of(store, index, references, images, clip, keyframe)
            return record.model_copy(update={"flags": [RECOVERED]})
    return None


def _with_pictures(maker: ShotMaker, record: ShotRecord, inputs: ShotInputs) -> ShotRecord:
    store, source, pictures = maker.store, maker.source, inputs.pictures
    damaged, digests = damaged_files(store.folder, record), dict(record.sha256)
    again = {saved.image: p.image for saved, p in zip(record.references, pictures, strict=True)}
    changes: dict[str, object] = {"sha256": digests}
    if record.keyframe in damaged and not isinstance(source, Footage):
        as_rendered = inputs.for_retry(record.black_retries)
        render = partial(call_generator, source, store.manifest.generator, as_rendered)
        is_streaming = isinstance(source, StreamingGenerator)
        keyframe = None if is_streaming else maker.render_queue.render(render, 0).keyframe
        if keyframe and _digest(keyframe) == digests[record.keyframe]:
            again[record.keyframe] = keyframe
        else:
            del digests[record.keyframe]
            changes |= {"keyframe": None, "flags": [*record.flags, NO_KEYFRAME]}
    for name in damaged:
        path: Path = store.folder / name
        if path.exists():
            set_aside(store.folder, f"{name} was damaged", moved=[path])
        if name in again:
            digests[name] = _digest(again[name])
            save_png(path, again[name])
        fate = "is made again" if name in again else "did not come out the same"
        warn(f"{path} was missing or damaged, and {fate}. Its clip is kept.")
    return record.model_copy(update=changes)


def _digest(image: Image.Image) -> str:
    return hashlib.sha256(encode_png(image)).hexdigest()
