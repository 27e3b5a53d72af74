"""Writing a run. A shot exists once its line is in `shots.jsonl`, and not before."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from traceback import format_exception

from stories.errors import MemreelError
from stories.story import Story
from testbed import files
from testbed.encoding import join_clips
from testbed.identity import Identity
from testbed.lock import LOCK, FolderLock
from testbed.records import Manifest, ShotRecord
from testbed.run import (
    FAILURES,
    FILM,
    GOLD,
    MANIFEST,
    PROMPTS,
    SHOTS,
    clip_of,
    read_manifest,
    read_records,
)


class RunStore:
    """The one process that may write a run holds this. Get it from `open_run`."""

    def __init__(self, folder: Path, manifest: Manifest, story: Story, lock: FolderLock) -> None:
        self.folder = folder
        self.manifest = manifest
        self.story = story
        self._lock = lock
        files.drop_torn_line(folder / SHOTS)
        self.records = read_records(folder)
        if len(files.read_lines(folder / SHOTS)) > len(self.records):
            self._set_aside_from(len(self.records))
            self.rewrite_records()

    def shot_folder(self, index: int) -> Path:
        return self.folder / "shots" / f"{index:04d}"

    def fresh_shot_folder(self, index: int) -> Path:
        """An empty folder for a shot's files, whatever an interrupted attempt left there."""
        self._lock.check()
        folder = self.shot_folder(index)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        files.sync(folder.parent)
        return folder

    def commit(self, record: ShotRecord) -> None:
        """Add the next shot, or replace an earlier one that was rendered again.

        Later shots stay if the new clip is the one that they were made from.
        """
        self._lock.check()
        if record.shot == len(self.records):
            files.append_line(self.folder / SHOTS, record.model_dump())
            self.records.append(record)
            return
        previous, later = self.records[record.shot], self.records[record.shot + 1 :]
        if previous.sha256[previous.clip] != record.sha256[record.clip]:
            self._set_aside_from(record.shot + 1)
            later = []
        self.rewrite_records([*self.records[: record.shot], record, *later])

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
            files.append_line(self.folder / FAILURES, failure)

    def join_film(self) -> None:
        """Clips of one size and length make a film. Footage from elsewhere is not copied again."""
        alike = len({(record.size, record.frame_count) for record in self.records}) == 1
        if alike and not (self.story.is_film or self.manifest.imported or self.manifest.branch):
            join_clips(self.folder / FILM, [clip_of(self.folder, r).path for r in self.records])

    def rewrite_records(self, records: list[ShotRecord] | None = None) -> None:
        records = self.records if records is None else records
        lines = "".join(files.json_line(record.model_dump()) for record in records)
        files.write_text(self.folder / SHOTS, lines)
        self.records = records

    def _set_aside_from(self, index: int) -> None:
        """Keep shots that can no longer be part of the run: they were expensive."""
        stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")
        aside = self.folder / "set_aside" / stamp
        aside.mkdir(parents=True)
        shutil.copyfile(self.folder / SHOTS, aside / SHOTS)
        for folder in sorted(self.folder.glob("shots/[0-9]*")):
            if folder.name.isdigit() and int(folder.name) >= index:
                folder.rename(aside / folder.name)


def conflict(folder: Path, identity: Identity) -> str | None:
    """Why a run with this identity may not continue in this folder, if it may not."""
    if not (folder / MANIFEST).exists():
        return "it holds files but no manifest" if _contents(folder) else None
    differences = identity.differences(read_manifest(folder).identity)
    more = f" (and {len(differences) - 1} more)" if len(differences) > 1 else ""
    return differences[0] + more if differences else None


def refusal(folder: Path, cause: str) -> MemreelError:
    return MemreelError(
        f"{folder} is another run: {cause}. Keep both with name=NEW, or replace it with "
        "overwrite=true."
    )


@contextmanager
def open_run(
    folder: Path, manifest: Manifest, identity: Identity, story: Story, overwrite: bool = False
) -> Iterator[RunStore]:
    """Lock a run's folder, and create the run or prepare to resume it."""
    with FolderLock(folder) as lock:
        if cause := conflict(folder, identity):
            if not overwrite:
                raise refusal(folder, cause)
            _empty(folder)
        for leftover in folder.glob(f"{files.PARTIAL}*"):
            leftover.unlink()
        planned = max(manifest.shots_planned, len(read_records(folder)))
        # The first manifest stands: it says what made the first shot.
        stored = read_manifest(folder) if (folder / MANIFEST).exists() else None
        manifest = (stored or manifest).model_copy(update={"shots_planned": planned})
        if manifest != stored:
            files.write_json(folder / MANIFEST, manifest.model_dump())
        _copy_story(folder, story)
        yield RunStore(folder, manifest, story, lock)


def _contents(folder: Path) -> list[Path]:
    return [p for p in folder.glob("*") if not p.name.startswith((LOCK, files.PARTIAL))]


def _empty(folder: Path) -> None:
    # Records go first and the manifest last, so an interruption leaves a run that still opens.
    for path in sorted(_contents(folder), key=lambda p: (p.name != SHOTS, p.name == MANIFEST)):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _copy_story(folder: Path, story: Story) -> None:
    segments = [
        {"segment_id": p.segment_id, "duration_sec": p.duration, "prompt": p.text}
        | ({} if p.start is None else {"start_sec": p.start})
        for p in story.prompts
    ]
    prompts = {"story_id": story.id, "title": story.title, "segments": segments}
    files.write_json(folder / PROMPTS, {"format": files.FORMAT, **prompts})
    if story.gold:
        files.write_json(folder / GOLD, {"format": files.FORMAT, **story.gold.document()})
