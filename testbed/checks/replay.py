"""Whether the code at hand gives a run's saved results. Nothing here changes the run."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from memreel.common.errors import MemreelError, reworded
from memreel.common.log import warn
from testbed.contracts import Generator, Memory, Reference
from testbed.loop.memory import MemoryRunner, closing_memory
from testbed.loop.references import without_repeats
from testbed.loop.repair import saved_inputs
from testbed.loop.shots import call_generator, clip_digest
from testbed.store.records import Manifest, ReferenceRecord, ShotRecord
from testbed.store.run import damaged_files, given_clips
from testbed.store.saved_shots import SavedShots
from testbed.video.pictures import png_of, without_transparency

#: Of a time in seconds, and of a box's sides. Other hardware rounds a detector's otherwise.
_TOLERANCE = 1e-3


class _Choice(NamedTuple):
    """What decides a reference's pixels. Its score does not."""

    numbers: tuple[float, ...]
    caption: str | None
    own_picture: str | None

    @classmethod
    def of(cls, reference: Reference | ReferenceRecord, own_picture: str | None) -> "_Choice":
        boxes = [reference.box or (-1, -1, -1, -1), *reference.hide]
        numbers = (reference.shot, reference.seconds, *itertools.chain(*boxes))
        return cls(numbers, reference.caption, own_picture)

    def is_like(self, other: "_Choice") -> bool:
        if (len(self.numbers), *self[1:]) != (len(other.numbers), *other[1:]):
            return False
        return np.allclose(self.numbers, other.numbers, rtol=0, atol=_TOLERANCE)


def memory_mismatch(
    new_memory: Callable[[], Memory], manifest: Manifest, saved: SavedShots, is_edited: bool
) -> str | None:
    """Play the saved shots to a new memory, and name the first whose references it changes."""
    records = _with_intact_clips(saved)
    if len(records) < 2:
        return None
    replayed = _choices(new_memory, manifest, saved, records)
    first = max((change.shot for change in manifest.changes if change.of_the_memory), default=0)
    differing = (r.shot for r in records[first:] if not _agree(_saved_choices(r), replayed[r.shot]))
    if (shot := next(differing, None)) is None:
        return None
    if all(map(_agree, replayed, _choices(new_memory, manifest, saved, records))):
        return f"the memory now picks other references, first for shot {shot}"
    if is_edited:
        return f"the memory was edited, and picks other references each time, first for shot {shot}"
    warn(
        f"Memory {manifest.memory} picks other references each time, so only its code vouches for "
        "its saved shots. Seed its randomness."
    )
    return None


def generator_mismatch(generator: Generator, manifest: Manifest, saved: SavedShots) -> str | None:
    """Render the last saved shot again, and say so if it comes out otherwise."""
    records = _with_intact_clips(saved)
    if not (whole := [r for r in records if not (r.flags or damaged_files(saved.folder, r))]):
        return None
    record = whole[-1]
    inputs = saved_inputs(saved, record.shot).for_retry(record.black_retries)
    again = call_generator(generator, manifest.generator, inputs)
    if clip_digest(again) == record.sha256[record.clip]:
        return None
    return f"Memreel's generator code has changed, and shot {record.shot} now comes out otherwise"


def _with_intact_clips(saved: SavedShots) -> list[ShotRecord]:
    def has_its_clip(record: ShotRecord) -> bool:
        return record.clip not in damaged_files(saved.folder, record)

    try:
        given_clips(saved.folder, saved.story)
    except MemreelError:
        return []
    return list(itertools.takewhile(has_its_clip, saved.records))


def _choices(
    new_memory: Callable[[], Memory],
    manifest: Manifest,
    saved: SavedShots,
    records: Sequence[ShotRecord],
) -> list[list[_Choice]]:
    found = []
    with closing_memory(new_memory()) as memory:
        player = MemoryRunner(memory, manifest, saved.folder, saved.story)
        try:
            for index in range(len(records)):
                if index:
                    player.observe(records[index - 1])
                chosen = without_repeats(player.select(index))
                found.append([_Choice.of(r, _picture_digest(r)) for r in chosen])
        except MemreelError:
            raise
        except Exception as error:
            message = f"Memory {manifest.memory} fails on the saved shots of {saved.folder}: {{}}."
            raise reworded(message, error) from error
    return found


def _picture_digest(reference: Reference) -> str | None:
    return (
        hashlib.sha256(png_of(without_transparency(reference.image))).hexdigest()
        if reference.image
        else None
    )


def _saved_choices(record: ShotRecord) -> list[_Choice]:
    return [_Choice.of(r, record.sha256[r.image] if r.derived else None) for r in record.references]


def _agree(first: Sequence[_Choice], second: Sequence[_Choice]) -> bool:
    return len(first) == len(second) and all(map(_Choice.is_like, first, second))
