"""Writing a run. A shot exists once its record is on disk, and not before."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from traceback import format_exception
from typing import Any

from memreel.common.errors import MemreelError, pluralise
from memreel.common.log import warn
from memreel.common.secrets import redact
from stories.story import Story
from testbed.disk import files
from testbed.disk.lock import FolderLock
from testbed.disk.set_aside import set_aside
from testbed.store.records import Manifest, ShotRecord
from testbed.store.resume import Mismatch, ResumePlan, ResumePolicy, contents, plan_resume
from testbed.store.run import (
    FAILURES,
    GIVEN,
    GOLD,
    MANIFEST,
    MANIFEST_COPY,
    PROMPTS,
    SHOTS,
    read_manifest,
    read_records,
    shot_folder,
)
from testbed.store.saved_shots import SavedShots
from testbed.video.photos import photo_files, read_photo
from testbed.video.pictures import png_of


class RunStore:
    """The one process that may write a run holds this. Get it from `open_run`."""

    def __init__(self, manifest: Manifest, saved: SavedShots, lock: FolderLock) -> None:
        self.folder, self.story = saved.folder, saved.story
        self.manifest, self.saved = manifest, saved
        self._lock = lock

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

        If that one's clip is another, the shots after it must each earn their place again.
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

    def mend_records(self, announce: bool) -> None:
        """Make `shots.jsonl` say what the shots' own copies say."""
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
    objections: Sequence[Mismatch] = (),
) -> Iterator[RunStore]:
    """Lock a run's folder, and create the run or prepare to resume it."""
    # First, since its pictures may lie in the very run that is about to be set aside.
    inputs = _story_files(story) | {f"source/{n}": s for n, s in (sources or {}).items()}
    with FolderLock(folder) as lock:
        plan = plan_resume(folder, manifest, story, resume_policy, objections)
        _drop_scratch(folder)
        _clear_the_way(plan)
        store = RunStore(plan.manifest, plan.saved, lock)
        store.mend_records(announce=not plan.stale)
        for name in (MANIFEST, MANIFEST_COPY):
            files.write_json(folder / name, plan.manifest.model_dump())
        _keep(folder, inputs)
        yield store


def _clear_the_way(plan: ResumePlan) -> None:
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
        pictures[f"{GIVEN}/{route.picture}.png"] = png_of(read_photo(route.first_frame))
    return pictures | {
        name: files.json_text({"format": files.FORMAT, **document}).encode()
        for name, document in documents.items()
    }


def _keep(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Save copies of a run's inputs. An earlier copy that differs is set aside."""
    for name, content in contents.items():
        path = folder / name
        if path.is_file() and path.read_bytes() == content:
            continue
        if path.exists():
            set_aside(folder, f"{name} was replaced", copied=[path])
        with files.replacing(path) as scratch:
            scratch.write_bytes(content)
