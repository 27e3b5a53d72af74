"""Write a run: open or resume its folder, commit its shots, and join its clips into a film.

Commits are atomic: a shot exists only once its record is on disk.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from traceback import format_exception
from typing import Any

import numpy as np
from PIL.Image import Image

from memreel.common.errors import MemreelError, pluralise
from memreel.common.log import warn
from memreel.common.secrets import redact
from stories.story import Story
from testbed.disk import files
from testbed.disk.lock import FolderLock
from testbed.disk.set_aside import set_aside
from testbed.migration import is_same_but_for_format
from testbed.store.records import Manifest, ShotRecord
from testbed.store.resume import Mismatch, ResumePlan, ResumePolicy, contents, plan_resume
from testbed.store.run import (
    FAILURES,
    FILM,
    GIVEN,
    GOLD,
    MANIFEST,
    MANIFEST_COPY,
    PROMPTS,
    SHOTS,
    Run,
    read_manifest,
    read_records,
    shot_folder,
)
from testbed.store.saved_shots import SavedShots
from testbed.video.decode import decode
from testbed.video.encode import join_clips, write_timed
from testbed.video.photos import photo_files, read_photo
from testbed.video.pictures import encode_png


class RunStore:
    """Exclusive write access to a run. Get it from `open_run`."""

    def __init__(self, manifest: Manifest, saved: SavedShots, lock: FolderLock) -> None:
        self.folder, self.story = saved.folder, saved.story
        self.manifest, self.saved = manifest, saved
        self._lock = lock
        self._saved_sources: set[str] = set()

    @property
    def records(self) -> list[ShotRecord]:
        return self.saved.records

    def shot_folder(self, index: int) -> Path:
        return shot_folder(self.folder, index)

    def reset_shot_folder(self, index: int) -> Path:
        """Return an empty folder for a shot's files, setting aside what an earlier attempt left."""
        self._lock.check()
        folder = self.shot_folder(index)
        _remove_temp_files(folder)
        if any(folder.glob("*")):
            set_aside(self.folder, f"shot {index} was made again", moved=[folder])
        folder.mkdir(parents=True, exist_ok=True)
        files.sync(folder.parent)
        return folder

    def commit(self, record: ShotRecord) -> None:
        """Add the next shot, or replace an earlier one.

        If its clip differs from the earlier one, the shots after it become unverified.
        """
        self._lock.check()
        saved, index = self.saved, record.shot
        if changes := [change.what for change in self.manifest.changes if change.shot == index]:
            record = record.model_copy(update={"changes": changes})
        previous = saved.records[index] if index < len(saved.records) else None
        if previous and previous.sha256[previous.clip] == record.sha256[record.clip]:
            saved.write_backup(record, saved.context(index))
            saved.records[index] = record
            self._write_records()
            return
        if previous:
            set_aside(self.folder, f"shot {index} came out differently", copied=[self._log])
            saved.invalidate_from(index)
            self._write_records()
        saved.write_backup(record, saved.context())
        files.append_line(self._log, record.model_dump())
        saved.append(record)
        if saved.promote_unverified():
            self._write_records()

    def set_aside_from(self, index: int, reason: str) -> int:
        """Set aside this shot and all after it, and return how many there were."""
        self._lock.check()
        folders = [self.shot_folder(i) for i in range(index, self.saved.count)]
        if folders := [folder for folder in reversed(folders) if folder.exists()]:
            set_aside(self.folder, f"shots from {index} on: {reason}", folders, copied=[self._log])
        self.saved.forget_from(index)
        self._write_records()
        return len(folders)

    def init_from_parent(self, records: list[ShotRecord]) -> None:
        """Start a branch from its parent's records."""
        self.saved.invalidate_from(0)
        for record in records:
            self.saved.append(record)
        self.saved.promote_unverified()
        self._write_records()

    def record_sources(self, late_imports: Mapping[str, str], sources: Mapping[str, bytes]) -> None:
        """Record the modules that a user's code has imported since the run was opened."""
        if not late_imports.keys() <= self.manifest.identity.keys():
            self._lock.check()
            identity = {**late_imports, **self.manifest.identity}
            self.manifest = self.manifest.model_copy(update={"identity": identity})
            self.write_manifest()
        unsaved = {name: text for name, text in sources.items() if name not in self._saved_sources}
        _save_inputs(self.folder, {f"source/{name}": text for name, text in unsaved.items()})
        self._saved_sources |= unsaved.keys()

    def write_manifest(self) -> None:
        for name in (MANIFEST, MANIFEST_COPY):
            files.write_json(self.folder / name, self.manifest.model_dump())

    def note_failure(self, shot: int, error: BaseException) -> None:
        failure = {
            "format": files.FORMAT,
            "shot": shot,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "error": f"{type(error).__name__}: {error}",
            "traceback": "".join(format_exception(error)),
        }
        # The failure itself may be a full disk.
        with suppress(OSError):
            files.drop_torn_line(self.folder / FAILURES)
            files.append_line(self.folder / FAILURES, redact(failure))

    def repair_records(self, announce: bool) -> None:
        """Rebuild `shots.jsonl` from the backups in the shots' folders, if they disagree."""
        files.drop_torn_line(self._log)
        logged = read_records(self.folder)
        if logged == self.records and len(files.read_lines(self._log)) == len(logged):
            return
        self.saved.back_up_unverified()
        if self._log.exists():
            set_aside(self.folder, f"{SHOTS} was rewritten", copied=[self._log])
        self._write_records()
        if announce:
            warn(f"{self._log} was incomplete or damaged, and is rebuilt from the shots' folders.")

    @property
    def _log(self) -> Path:
        return self.folder / SHOTS

    def _write_records(self) -> None:
        files.write_text(self._log, "".join(files.json_line(r.model_dump()) for r in self.records))


@contextmanager
def open_run(
    folder: Path,
    manifest: Manifest,
    story: Story,
    resume_policy: ResumePolicy,
    sources: Mapping[str, bytes] | None = None,
    mismatches: Sequence[Mismatch] = (),
) -> Iterator[RunStore]:
    """Lock a run's folder, and create the run or prepare to resume it."""
    # Read these first: the story's pictures may be in the run that is about to be set aside.
    inputs = _story_files(story)
    with FolderLock(folder) as lock:
        plan = plan_resume(folder, manifest, story, resume_policy, mismatches)
        _remove_temp_files(folder)
        _set_aside_replaced(plan)
        store = RunStore(plan.manifest, plan.saved, lock)
        store.repair_records(announce=not plan.stale)
        store.write_manifest()
        _save_inputs(folder, inputs)
        store.record_sources({}, sources or {})
        yield store


def _set_aside_replaced(plan: ResumePlan) -> None:
    folder = plan.saved.folder
    metadata = [folder / name for name in (MANIFEST, PROMPTS, SHOTS)]
    if plan.replacing:
        # Move the manifest last, so that after an interruption no other run adopts these shots.
        paths = sorted(contents(folder), key=lambda p: (p.name != SHOTS, p.name == MANIFEST))
        had_shots = any(folder.glob("shots/[0-9]*"))
        destination = set_aside(folder, plan.replacing, moved=paths, copied=metadata)
        if had_shots:
            warn(f"{folder} held another run, which is now in {destination}: {plan.replacing}.")
    if plan.stale:
        stale = [shot_folder(folder, index) for index in plan.stale]
        destination = set_aside(folder, "the story changed", moved=stale, copied=metadata)
        warn(f"Moved {pluralise(len(stale), 'shot')} to {destination}.")
    if not plan.replacing and (folder / MANIFEST_COPY).exists() and not _has_manifest(folder):
        warn(f"{folder / MANIFEST} was missing or damaged, and is restored from its copy.")
    for note in plan.notes:
        warn(f"{folder}: {note}.")


def _has_manifest(folder: Path) -> bool:
    with suppress(MemreelError):
        return bool(read_manifest(folder))
    return False


def _remove_temp_files(folder: Path) -> None:
    for leftover in folder.glob(f"{files.PARTIAL}*"):
        leftover.unlink()


def _story_files(story: Story) -> dict[str, bytes]:
    segments = [
        {"segment_id": p.segment_id, "duration_sec": p.duration, "prompt": p.text}
        | ({} if p.start is None else {"start_sec": p.start})
        | ({} if p.cast is None else {"cast": p.cast})
        | ({} if p.cut else {"cut": False})
        | ({} if p.scene is None else {"scene": p.scene})
        for p in story.prompts
    ]
    documents: dict[str, dict[str, Any]] = {
        PROMPTS: {"story_id": story.id, "title": story.title, "segments": segments}
    }
    if story.cuts_only:
        documents[PROMPTS]["cuts_only"] = True
    if story.gold:
        documents[GOLD] = story.gold.document()
    if story.pictures:
        entries = [{k: v for k, v in vars(p).items() if k != "path"} for p in story.pictures]
        documents[PROMPTS] |= {"pictures": entries, "withholds_pictures": story.withholds_pictures}
    pictures = {
        f"{GIVEN}/{name}": content
        for picture in story.pictures
        for name, content in photo_files(picture.path, picture.digest).items()
    }
    if route := story.route:
        documents[PROMPTS]["route"] = route.document()
        pictures[f"{GIVEN}/{route.picture}.png"] = encode_png(read_photo(route.first_frame))
    return pictures | {
        name: files.json_text({"format": files.FORMAT, **document}).encode()
        for name, document in documents.items()
    }


def _save_inputs(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Save copies of a run's inputs. An earlier copy that differs is set aside."""
    for name, content in contents.items():
        path = folder / name
        if path.is_file() and path.read_bytes() == content:
            continue
        if path.exists() and not is_same_but_for_format(path.read_bytes(), content):
            set_aside(folder, f"{name} was replaced", copied=[path])
        with files.atomic_write(path) as temp_path:
            temp_path.write_bytes(content)


def join_film(run: Run, path: Path | None = None) -> Path | None:
    """Join the clips, or return None if any is damaged or of another size or length."""
    run.require_pixels()
    path, records = path or run.folder / FILM, [r for r in run.records if not r.is_refused]
    shapes = {(r.size, run.story.route is None and r.frame_count) for r in records}
    if run.damaged_clips or len(shapes) != 1:
        return None
    if not run.story.route:
        join_clips(path, [run.clip(record.shot).path for record in records])
        return path
    first = next(decode(run.clip(0).path))
    step = first.end - first.start
    frames = enumerate(map(np.asarray, unbroken_frames(run)))
    # Scores are computed from this file, so encode it nearly losslessly.
    write_timed(path, ((f, i * step, (i + 1) * step) for i, f in frames), 1 / step, {"crf": "8"})
    return path


def unbroken_frames(run: Run) -> Iterator[Image]:
    """Yield a camera run's frames, without the one that each clip repeats from the last."""
    for record in run.records:
        frames = decode(run.clip(record.shot).path)
        yield from (frame.image() for frame in itertools.islice(frames, bool(record.shot), None))
