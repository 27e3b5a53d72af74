"""Keeping a saved clip instead of making it again.

A generator has no state, so a clip stays right as long as its prompt, seed and references do.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image

from stories.errors import MemreelError
from stories.notices import warn
from testbed.contracts import Footage, Reference, ReferenceImage, StreamingGenerator
from testbed.records import NO_KEYFRAME, RECOVERED, ShotRecord
from testbed.references import cut, without_repeats
from testbed.run import clip_of, damaged_files
from testbed.set_aside import set_aside
from testbed.shot_files import ShotMaker, png_of, record_of, rendered, save_png, shot_of, shot_seed
from testbed.store import RunStore
from testbed.video import Clip

_POINTER = ("shot", "seconds", "box", "score", "hide")


def mend(maker: ShotMaker, index: int) -> bool:
    """Make a committed shot's pictures again from its record. False if that is not enough."""
    store, record = maker.store, maker.store.records[index]
    if not (damaged := damaged_files(store.folder, record)):
        return True
    if record.clip in damaged or any(r.derived and r.image in damaged for r in record.references):
        return False
    references = saved_references(store.folder, record)
    past = [clip_of(store.folder, earlier) for earlier in store.records[:index]]
    store.commit(_with_pictures(maker, record, cut(references, past)))
    return True


def saved_references(folder: Path, record: ShotRecord) -> list[Reference]:
    return [
        Reference(r.shot, r.seconds, r.box, r.score, r.caption, image, r.hide)
        for r in record.references
        for image in [Image.open(folder / r.image) if r.derived else None]
    ]


def kept_shot(
    maker: ShotMaker, index: int, selection: Sequence[Reference], past: Sequence[Clip]
) -> ShotRecord | None:
    """The record of the clip in this shot's folder, if it was made from these very references."""
    store, source = maker.store, maker.source
    record, references = store.saved.candidate(index), without_repeats(selection)
    if record is None and index in store.saved.spares and not isinstance(source, Footage):
        record = _recovered(store, index, references)
    if record is None or record.clip in (damaged := damaged_files(store.folder, record)):
        return None
    asked = shot_of(store.story, index).prompt, [reference.caption for reference in references]
    if (record.prompt, [saved.caption for saved in record.references]) != asked:
        return None
    pictures = cut(references, past)
    for saved, picture in zip(record.references, pictures, strict=True):
        if saved.image in damaged:
            is_same = _digest(picture.image) == record.sha256[saved.image]
        else:
            is_same = _digest(picture.image) == _digest(Image.open(store.folder / saved.image))
        if not is_same:
            return None
    pointers = [
        saved.model_copy(update={key: getattr(now, key) for key in _POINTER})
        for saved, now in zip(record.references, references, strict=True)
    ]
    return _with_pictures(maker, record.model_copy(update={"references": pointers}), pictures)


def _recovered(store: RunStore, index: int, references: Sequence[Reference]) -> ShotRecord | None:
    """A record for files that have none. What the generator reported is lost."""
    folder = store.shot_folder(index)
    images = [folder / f"reference_{rank}.png" for rank in range(len(references))]
    if set(images) == set(folder.glob("reference_*.png")):
        with suppress(MemreelError, OSError):
            keyframe = next(folder.glob("keyframe.png"), None)
            for path in filter(None, [*images, keyframe]):
                Image.open(path).load()
            clip = Clip.open(folder / "clip.mp4")
            record = record_of(store, index, references, images, clip, keyframe)
            return record.model_copy(update={"flags": [RECOVERED]})
    return None


def _with_pictures(
    maker: ShotMaker, record: ShotRecord, pictures: Sequence[ReferenceImage]
) -> ShotRecord:
    store, source = maker.store, maker.source
    damaged, digests = damaged_files(store.folder, record), dict(record.sha256)
    again = {saved.image: p.image for saved, p in zip(record.references, pictures, strict=True)}
    changes: dict[str, object] = {"sha256": digests}
    if record.keyframe in damaged and not isinstance(source, Footage):
        seed = shot_seed(store.manifest.seed, record.shot)
        render = partial(rendered, source, store.manifest.generator, record.prompt, pictures, seed)
        is_streaming = isinstance(source, StreamingGenerator)
        keyframe = None if is_streaming else maker.turns.render(render, 0).keyframe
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
    return hashlib.sha256(png_of(image)).hexdigest()
