"""A branch is a run that shares its first shots with a parent, and then gets other references."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from stories.errors import MemreelError
from testbed.contracts import Generator, Reference
from testbed.files import json_digest
from testbed.identity import Identity
from testbed.records import BranchPoint, ShotRecord
from testbed.references import checked
from testbed.run import MANIFEST, Run, is_intact
from testbed.store import RunStore, open_run
from testbed.takes import Stopwatch, shot_of, take_shot

BRANCHES = "_branches"
#: The variant that leaves the references as they were.
SAME = "same"


def study_of(run: Run) -> Path:
    return Path(os.path.abspath(run.folder / ".." / ".." / ".."))  # noqa: PTH100 (links must stay)


def _home(parent: Run) -> Path:
    manifest = parent.manifest
    return (
        study_of(parent) / BRANCHES / manifest.condition / manifest.story / f"seed_{manifest.seed}"
    )


def _clips_until(parent: Run, shot: int) -> str:
    return json_digest([record.sha256[record.clip] for record in parent.records[: shot + 1]])[:16]


def find_branches(parent: Run) -> list[Run]:
    """Those that still start from the parent's clips as they are now, with the control first."""
    found = (Run(path.parent) for path in _home(parent).glob(f"shot_*/*/{MANIFEST}"))
    points = [(run.manifest.branch, run) for run in found if run.manifest.branch]
    points.sort(key=lambda pair: (pair[0].shot, pair[0].variant != SAME, pair[0].variant))
    return [run for point, run in points if point.parent_clips == _clips_until(parent, point.shot)]


def check_history(parent: Run, until: int) -> None:
    for record in parent.records[: until + 1]:
        if not is_intact(parent.folder, record):
            raise MemreelError(f"{parent}, shot {record.shot} is damaged. Repeat its rollout.")


@contextmanager
def open_branch(
    parent: Run,
    shot: int,
    variant: str,
    references: Sequence[Reference],
    source: Generator,
    onward: int = 0,
    overwrite: bool = False,
) -> Iterator[RunStore]:
    """Render the shot again, unless that is done. The store is ready to play `onward` more."""
    past = [parent.clip(index) for index in range(shot)]
    references = checked(references, past, len(references), f"pick {variant}")
    point = BranchPoint(shot=shot, variant=variant, parent_clips=_clips_until(parent, shot))
    pointers = [(r.shot, r.seconds, r.box, r.caption) for r in references]
    identity = {"parent": point.parent_clips, "references": json_digest(pointers)[:16]}
    identity = parent.manifest.identity | identity
    planned = min(shot + 1 + onward, len(parent.records))
    changes = {"branch": point, "identity": identity, "shots_planned": planned}
    manifest = parent.manifest.model_copy(update=changes)
    folder = _home(parent) / f"shot_{shot:04d}" / variant
    with open_run(folder, manifest, Identity(identity), parent.story, overwrite) as store:
        if len(store.records) < shot:
            store.rewrite_records([_shared(parent, index, shot, folder) for index in range(shot)])
        if len(store.records) == shot or not is_intact(folder, store.records[shot]):
            asked, watch = shot_of(parent.story, shot), Stopwatch()
            record = take_shot(store, source, asked, references, past, watch)
            store.commit(record.model_copy(update={"timings": watch.seconds}))
        yield store


def _shared(parent: Run, index: int, branching_at: int, folder: Path) -> ShotRecord:
    """The parent's record, pointing to the parent's files."""

    def moved(name: str) -> str:
        return Path(os.path.relpath(parent.folder / name, folder)).as_posix()

    record = parent.records[index]
    return record.model_copy(
        update={
            "clip": moved(record.clip),
            "keyframe": record.keyframe and moved(record.keyframe),
            "references": [
                r.model_copy(update={"image": moved(r.image)}) for r in record.references
            ],
            "sha256": {moved(name): digest for name, digest in record.sha256.items()},
            # Only the last state is ever restored.
            "memory_state": record.memory_state if index == branching_at - 1 else None,
        }
    )
