"""Writes a run. A shot exists once its record is on disk, and not before."""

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
    """The one process that may write a run holds this. Get it from `open_run`."""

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

    def fresh_shot_folder(self, index: int) -> Path:
        """Return an empty folder for a shot's files, setting aside what an earlier attempt left."""
        self._lock.check()
        folder = self.shot_folder(index)
        _drop_scratch(folder)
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
        earlier = saved.records[index] if index < len(saved.records) else None
        if earlier and earlier.sha256[earlier.clip] == record.sha256[record.clip]:
            saved.write_copy(record, saved.context(index))
            saved.records[index] = record
            self._write_records()
            return
        if earlier:
            set_aside(self.folder, f"shot {index} came out differently", copied=[self._log])
            saved.break_at(index)
            self._write_records()
        saved.write_copy(record, saved.context())
        files.append_line(self._log, record.model_dump())
        saved.append(record)
        if saved.take_followers():
            self._write_records()

    def set_aside_from(self, index: int, why: str) -> int:
        """Set aside this shot and all after it, and return how many there were."""
        self._lock.check()
        later = [self.shot_folder(i) for i in range(index, self.saved.count)]
        if later := [folder for folder in reversed(later) if folder.exists()]:
            set_aside(self.folder, f"shots from {index} on: {why}", later, copied=[self._log])
        self.saved.forget_from(index)
        self._write_records()
        return len(later)

    def begin_with(self, records: list[ShotRecord]) -> None:
        """Start a branch from its parent's records."""
        self.saved.break_at(0)
        for record in records:
            self.saved.append(record)
        self.saved.take_followers()
        self._write_records()

    def record_sources(self, late_imports: Mapping[str, str], sources: Mapping[str, bytes]) -> None:
        """Add the helpers that a user's code has loaded since the run was opened."""
        if not late_imports.keys() <= self.manifest.identity.keys():
            self._lock.check()
            identity = {**late_imports, **self.manifest.identity}
            self.manifest = self.manifest.model_copy(update={"identity": identity})
            self.write_manifest()
        new = {name: text for name, text in sources.items() if name not in self._saved_sources}
        _save_inputs(self.folder, {f"source/{name}": text for name, text in new.items()})
        self._saved_sources |= new.keys()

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
        """Rebuild `shots.jsonl` from the copies in the shots' folders, if they disagree."""
        files.drop_torn_line(self._log)
        listed = read_records(self.folder)
        if listed == self.records and len(files.read_lines(self._log)) == len(listed):
            return
        self.saved.keep_unverified()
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
    # First, since its pictures may lie in the very run that is about to be set aside.
    inputs = _story_files(story)
    with FolderLock(folder) as lock:
        plan = plan_resume(folder, manifest, story, resume_policy, mismatches)
        _drop_scratch(folder)
        _set_aside_replaced(plan)
        store = RunStore(plan.manifest, plan.saved, lock)
        store.repair_records(announce=not plan.stale)
        store.write_manifest()
        _save_inputs(folder, inputs)
        store.record_sources({}, sources or {})
        yield store


def _set_aside_replaced(plan: ResumePlan) -> None:
    folder = plan.saved.folder
    about = [folder / name for name in (MANIFEST, PROMPTS, SHOTS)]
    if plan.replacing:
        # The manifest goes last, so that an interruption cannot leave its shots to another run.
        everything = sorted(contents(folder), key=lambda p: (p.name != SHOTS, p.name == MANIFEST))
        had_shots = any(folder.glob("shots/[0-9]*"))
        place = set_aside(folder, plan.replacing, moved=everything, copied=about)
        if had_shots:
            warn(f"{folder} held another run, which is now in {place}: {plan.replacing}.")
    if plan.stale:
        stale = [shot_folder(folder, index) for index in plan.stale]
        place = set_aside(folder, "the story changed", moved=stale, copied=about)
        warn(f"Moved {pluralise(len(stale), 'shot')} to {place}.")
    if not plan.replacing and (folder / MANIFEST_COPY).exists() and not _has_manifest(folder):
        warn(f"{folder / MANIFEST} was missing or damaged, and is restored from its copy.")
    for note in plan.notes:
        warn(f"{folder}: {note}.")


def _has_manifest(folder: Path) -> bool:
    with suppress(MemreelError):
        return bool(read_manifest(folder))
    return False


def _drop_scratch(folder: Path) -> None:
    for leftover in folder.glob(f"{files.PARTIAL}*"):
        leftover.unlink()


def _story_files(story: Story) -> dict[str, bytes]:
    segments = [
        {"segment_id": p.segment_id, "duration_sec": p.duration, "prompt": p.text}
        | ({} if p.start is None else {"start_sec": p.start})
        | ({} if p.cast is None else {"cast": p.cast})
        for p in story.prompts
    ]
    documents: dict[str, dict[str, Any]] = {
        PROMPTS: {"story_id": story.id, "title": story.title, "segments": segments}
    }
    if story.gold:
        documents[GOLD] = story.gold.document()
    if story.pictures:
        listed = [{k: v for k, v in vars(p).items() if k != "path"} for p in story.pictures]
        documents[PROMPTS] |= {"pictures": listed, "withholds_pictures": story.withholds_pictures}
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
        with files.replacing(path) as scratch:
            scratch.write_bytes(content)


def join_film(run: Run, path: Path | None = None) -> Path | None:
    """Join the clips, or return None if any is damaged or of another size or length."""
    run.require_pixels()
    path, made = path or run.folder / FILM, [r for r in run.records if not r.is_refused]
    shapes = {(r.size, run.story.route is None and r.frame_count) for r in made}
    if run.damaged_clips or len(shapes) != 1:
        return None
    if not run.story.route:
        join_clips(path, [run.clip(record.shot).path for record in made])
        return path
    first = next(decode(run.clip(0).path))
    step = first.end - first.start
    frames = enumerate(map(np.asarray, unbroken_frames(run)))
    # Scores are taken from it, so it must lose little.
    write_timed(path, ((f, i * step, (i + 1) * step) for i, f in frames), 1 / step, {"crf": "8"})
    return path


def unbroken_frames(run: Run) -> Iterator[Image]:
    """Yield a camera run's frames, without the one that each clip repeats from the last."""
    for record in run.records:
        frames = decode(run.clip(record.shot).path)
        yield from (frame.image() for frame in itertools.islice(frames, bool(record.shot), None))
