"""A branch is a run that shares its first shots with a parent, and then gets other references."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from memreel.common.errors import MemreelError
from testbed.contracts import Generator, Selection
from testbed.disk.files import hash_json
from testbed.disk.lock import FolderLock
from testbed.disk.set_aside import set_aside
from testbed.loop.references import validate_references
from testbed.loop.rollout import worker_fields
from testbed.loop.shots import ShotMaker
from testbed.loop.stopwatch import Stopwatch
from testbed.store.records import BranchPoint, Manifest, ShotRecord
from testbed.store.resume import ResumePolicy, contents, plan_resume
from testbed.store.run import MANIFEST, Run, check_inside, is_intact, open_clips
from testbed.store.writer import RunStore, open_run

BRANCHES = "_branches"
#: The variant that leaves the references as they were.
SAME = "same"


def study_of(run: Run) -> Path:
    return Path(os.path.abspath(run.folder / ".." / ".." / ".."))  # noqa: PTH100 (links must stay)


def _branches_root(parent: Run) -> Path:
    manifest = parent.manifest
    return (
        study_of(parent) / BRANCHES / manifest.condition / manifest.story / f"seed_{manifest.seed}"
    )


def _hash_clips_until(parent: Run, shot: int) -> str:
    return hash_json([record.sha256[record.clip] for record in parent.records[: shot + 1]])[:16]


def find_branches(parent: Run) -> list[Run]:
    """Return the branches that still start from the parent's clips, with the control first."""
    check_inside(study_of(parent), _branches_root(parent))
    runs = (Run(path.parent) for path in _branches_root(parent).glob(f"shot_*/*/{MANIFEST}"))
    points = [(run.manifest.branch, run) for run in runs if run.manifest.branch]
    points.sort(key=lambda pair: (pair[0].shot, not is_control(pair[0].variant), pair[0].variant))
    return [
        run for point, run in points if point.parent_clips == _hash_clips_until(parent, point.shot)
    ]


def check_history(parent: Run, until: int) -> None:
    parent.require_pixels()
    for record in parent.records[: until + 1]:
        if not is_intact(parent.folder, record):
            raise MemreelError(f"{parent}, shot {record.shot} is damaged. Repeat its rollout.")


def black_retries(parent: Manifest) -> int:
    """Return how many other seeds a black clip got in the parent, and so gets in its branches."""
    return int(parent.config.get("retries", ShotMaker.retries))


def is_control(variant: str) -> bool:
    return bool(re.fullmatch(rf"{SAME}(-\d+)?", variant))


def branch_folder(parent: Run, shot: int, variant: str) -> Path:
    folder = _branches_root(parent) / f"shot_{shot:04d}" / variant
    check_inside(study_of(parent), folder)
    return folder


def repeats(control: Run, parent: Run) -> bool:
    shots = (record.shot for record in control.own_records)
    return all(control.clip(shot).sha256 == parent.clip(shot).sha256 for shot in shots)


def set_aside_redundant_control(parent: Run, shot: int) -> None:
    """Set aside a control that reproduced the parent, unless a branch refers to it."""
    points = {
        run: p for run in find_branches(parent) if (p := run.manifest.branch) and p.shot == shot
    }
    control = next((run for run, point in points.items() if point.variant == SAME), None)
    if (
        control
        and repeats(control, parent)
        and not {None, SAME} & {p.control for p in points.values()}
    ):
        with FolderLock(control.folder):
            set_aside(control.folder, "the control was made again", moved=contents(control.folder))


@dataclass(frozen=True)
class Branch:
    parent: Run
    shot: int
    variant: str
    selection: Selection
    onward: int = 0
    control: str = ""

    @property
    def folder(self) -> Path:
        return branch_folder(self.parent, self.shot, self.variant)

    def is_complete(self, overwrite: bool) -> bool:
        plan = plan_resume(
            self.folder, self._manifest(), self.parent.story, ResumePolicy(overwrite)
        )
        branch_records = plan.saved.records[self.shot :]
        return not plan.shots_to_make() and all(
            is_intact(self.folder, record) for record in branch_records
        )

    @contextmanager
    def opened(self, source: Generator, device: str, overwrite: bool) -> Iterator[RunStore]:
        """Render the shot again, unless that is done. The store is ready to play onward."""
        parent, shot, folder, manifest = self.parent, self.shot, self.folder, self._manifest()
        saved_point = Run(folder).manifest.branch if (folder / MANIFEST).is_file() else None
        if saved_point and (saved_point.control or "") != self.control:
            with FolderLock(folder):
                set_aside(folder, "it was begun beside another control", moved=contents(folder))
        with open_run(folder, manifest, parent.story, ResumePolicy(overwrite)) as store:
            if len(store.records) < shot:
                store.init_from_parent(
                    [_inherit_record(parent, index, shot, folder) for index in range(shot)]
                )
            if len(store.records) == shot or not is_intact(folder, store.records[shot]):
                past, stopwatch = (
                    open_clips(folder, parent.story, store.records[:shot]),
                    Stopwatch(),
                )
                maker = ShotMaker(store, source, retries=black_retries(parent.manifest))
                inputs = maker.cut_inputs(shot, self._validated(), past, stopwatch)
                record = maker.save(inputs, maker.generate(inputs, stopwatch), stopwatch)
                store.commit(
                    record.model_copy(update={"timings": stopwatch.seconds} | worker_fields(device))
                )
            yield store

    def _validated(self) -> Selection:
        """References to given pictures come from a memory, and are validated already."""
        past, name = [self.parent.clip(index) for index in range(self.shot)], f"pick {self.variant}"
        references = [
            r if r.shot < 0 else validate_references([r], past, 1, name)[0] for r in self.selection
        ]
        return Selection(references, self.selection.text)

    def _manifest(self) -> Manifest:
        parent, clips_hash = self.parent, _hash_clips_until(self.parent, self.shot)
        pointers = [(r.shot, r.seconds, r.box, r.caption, *r.hide) for r in self._validated()]
        identity = {"parent": clips_hash, "references": hash_json(pointers)[:16]}
        identity |= {"text": self.selection.text} if self.selection.text else {}
        point = {"shot": self.shot, "variant": self.variant, "control": self.control}
        changes = {
            "branch": BranchPoint.model_validate(point | {"parent_clips": clips_hash}),
            "identity": parent.manifest.identity | identity,
            "shots_planned": min(self.shot + 1 + self.onward, len(parent.records)),
        }
        return parent.manifest.model_copy(update=changes)


def _inherit_record(parent: Run, index: int, branch_shot: int, folder: Path) -> ShotRecord:
    """Return the parent's record, pointing to the parent's files."""

    def relocate(name: str) -> str:
        return Path(os.path.relpath(parent.folder / name, folder)).as_posix()

    record = parent.records[index]
    return record.model_copy(
        update={
            "clip": relocate(record.clip),
            "keyframe": record.keyframe and relocate(record.keyframe),
            "references": [
                r.model_copy(update={"image": relocate(r.image)}) for r in record.references
            ],
            "sha256": {relocate(name): file_hash for name, file_hash in record.sha256.items()},
            # Only the last state is ever restored.
            "memory_state": record.memory_state if index == branch_shot - 1 else None,
        }
    )
