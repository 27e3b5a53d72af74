"""Checks that the current code gives a run's saved results. Nothing here changes the run."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from memreel.common.errors import MemreelError, wrap_error
from memreel.common.log import warn
from testbed.contracts import Generator, Memory, Reference
from testbed.loop.memory import MemoryRunner, closing_memory
from testbed.loop.references import deduplicate
from testbed.loop.repair import saved_inputs
from testbed.loop.shots import call_generator, hash_rendering
from testbed.store.records import Manifest, ReferenceRecord, ShotRecord
from testbed.store.resume import Mismatch
from testbed.store.run import damaged_files, given_clips
from testbed.store.saved_shots import SavedShots
from testbed.video.pictures import encode_png, without_transparency

#: For a time in seconds, and a box's sides. A detector rounds differently on other hardware.
_TOLERANCE = 1e-3


class _Choice(NamedTuple):
    """What decides a reference's pixels. Its score does not."""

    numbers: tuple[float, ...]
    caption: str | None
    picture_hash: str | None

    @classmethod
    def of(cls, reference: Reference | ReferenceRecord, picture_hash: str | None) -> "_Choice":
        boxes = [reference.box or (-1, -1, -1, -1), *reference.hide]
        numbers = (reference.shot, reference.seconds, *itertools.chain(*boxes))
        return cls(numbers, reference.caption, picture_hash)

    def is_like(self, other: "_Choice") -> bool:
        if (len(self.numbers), *self[1:]) != (len(other.numbers), *other[1:]):
            return False
        return np.allclose(self.numbers, other.numbers, rtol=0, atol=_TOLERANCE)


class Selected(NamedTuple):
    choices: list[_Choice]
    text: str


def memory_mismatch(
    new_memory: Callable[[], Memory],
    manifest: Manifest,
    saved: SavedShots,
    may_be_edited: bool,
    depends_on_hash_seed: Callable[[], bool] = lambda: False,
) -> Mismatch | None:
    """Replay the saved shots to a new memory, and name the first whose references differ.

    A memory that selects differently each time can only be judged by whether its code changed.
    """
    records = _with_intact_clips(saved)
    if len(records) < 2 and not any(record.text for record in records):
        return None
    replayed = replay_selections(new_memory, manifest, saved)
    first = max((change.shot for change in manifest.changes if change.of_the_memory), default=0)
    differing = (r.shot for r in records[first:] if not _agree(_saved_choices(r), replayed[r.shot]))
    if (shot := next(differing, None)) is None:
        return None
    if not selections_agree(replayed, replay_selections(new_memory, manifest, saved)):
        when, remedy = "each time", "Seed its randomness"
    elif not may_be_edited and depends_on_hash_seed():
        when, remedy = "in each process", "Sort any set before you iterate over it"
    else:
        does = (
            "picks other references"
            if replayed[shot].text == records[shot].text
            else "adds other text"
        )
        return Mismatch("memory", f"the memory now {does}, first for shot {shot}")
    if may_be_edited:
        cause = f"the memory may have been edited, and picks other references {when}"
        return Mismatch("memory", f"{cause}, first for shot {shot}")
    warn(
        f"Memory {manifest.memory} picks other references {when}, so its saved shots are kept "
        f"only because its code is unchanged. {remedy}."
    )
    return None


def generator_mismatch(
    generator: Generator, manifest: Manifest, saved: SavedShots, change: str, must_repeat: bool
) -> Mismatch | None:
    """Render the last saved shot again after a change of code, and compare it.

    A generator that is not deterministic cannot be checked so. It goes on, unless it `must_repeat`.
    """
    records = _with_intact_clips(saved)
    if not (intact := [r for r in records if not (r.flags or damaged_files(saved.folder, r))]):
        return None
    record = intact[-1]
    inputs = saved_inputs(saved, record.shot).for_retry(record.black_retries)

    def render() -> str:
        return hash_rendering(call_generator(generator, manifest.generator, inputs))

    if (first := render()) == record.sha256[record.clip]:
        return None
    if must_repeat or render() == first:
        return Mismatch("generator", f"{change}, and shot {record.shot} now renders differently")
    return Mismatch("generator", change, is_blocking=False)


def selections_agree(first: Sequence[Selected], second: Sequence[Selected]) -> bool:
    return all(map(_agree, first, second))


def _with_intact_clips(saved: SavedShots) -> list[ShotRecord]:
    def has_its_clip(record: ShotRecord) -> bool:
        return record.clip not in damaged_files(saved.folder, record)

    try:
        given_clips(saved.folder, saved.story)
    except MemreelError:
        return []
    return list(itertools.takewhile(has_its_clip, saved.records))


def replay_selections(
    new_memory: Callable[[], Memory], manifest: Manifest, saved: SavedShots
) -> list[Selected]:
    """Return what a new memory selects for each saved shot."""
    records, selections = _with_intact_clips(saved), []
    with closing_memory(new_memory()) as memory:
        player = MemoryRunner(memory, manifest, saved.folder, saved.story)
        try:
            for index in range(len(records)):
                if index:
                    player.observe(records[index - 1])
                selection = player.select(index)
                choices = [_Choice.of(r, _hash_picture(r)) for r in deduplicate(selection)]
                selections.append(Selected(choices, selection.text))
        except MemreelError:
            raise
        except Exception as error:
            message = f"Memory {manifest.memory} fails on the saved shots of {saved.folder}: {{}}."
            raise wrap_error(message, error) from error
    return selections


def _hash_picture(reference: Reference) -> str | None:
    return (
        hashlib.sha256(encode_png(without_transparency(reference.image))).hexdigest()
        if reference.image
        else None
    )


def _saved_choices(record: ShotRecord) -> Selected:
    choices = [
        _Choice.of(r, record.sha256[r.image] if r.derived else None) for r in record.references
    ]
    return Selected(choices, record.text)


def _agree(first: Selected, second: Selected) -> bool:
    if (len(first.choices), first.text) != (len(second.choices), second.text):
        return False
    return all(map(_Choice.is_like, first.choices, second.choices))
