"""Recover a run's shot records from its folder, even if some files are damaged.

Each shot's folder has a backup of its record, with a checksum and a hash of the preceding history.
So a shot survives the loss of `shots.jsonl`, and the hash shows whether its history has changed.
"""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from stories.story import Story
from testbed.disk import files
from testbed.disk.set_aside import SET_ASIDE
from testbed.store.records import ShotRecord
from testbed.store.run import check_paths, read_valid_records, shot_folder

_BACKUP = "record.json"


@dataclass
class SavedShots:
    folder: Path
    story: Story
    #: Consecutive shots from shot 0, each with a verified history hash.
    records: list[ShotRecord] = field(default_factory=list)
    #: Later shots, which are kept if they would be made from the same references again.
    #: None stands for a clip whose record is lost.
    unverified: dict[int, ShotRecord | None] = field(default_factory=dict)
    _history_hashes: list[str] = field(default_factory=lambda: [""])

    @classmethod
    def read(cls, folder: Path, story: Story, stale: Collection[int] = ()) -> "SavedShots":
        saved, logged = cls(folder, story), read_valid_records(folder)
        shot_folders = (path for path in folder.glob("shots/*") if path.name.isdigit())
        for index in sorted({*logged, *(int(path.name) for path in shot_folders)} - {*stale}):
            backup, context = _read_backup(folder, index)
            record = backup or logged.get(index)
            if index >= len(story.prompts):
                break
            # A line with no backup is from the first release, which kept only consecutive shots.
            if (
                record
                and index == len(saved.records)
                and (not backup or context == saved.context())
            ):
                saved.append(record)
            elif record or (shot_folder(folder, index) / "clip.mp4").is_file():
                saved.unverified[index] = record
        if saved.unverified == {len(saved.records): None}:
            # An attempt that was interrupted, perhaps before all of its files were written.
            saved.unverified.clear()
        return saved

    @property
    def count(self) -> int:
        return max([len(self.records), *(index + 1 for index in self.unverified)])

    def candidate(self, index: int) -> ShotRecord | None:
        return self.records[index] if index < len(self.records) else self.unverified.get(index)

    def context(self, index: int | None = None) -> str:
        """Hash the history and prompt that the memory saw at this shot, by default the next."""
        index = len(self.records) if index is None else index
        prompt = self.story.prompts[index]
        # Stored shots hold this hash, so a new field of Prompt must not enter it.
        prompt_fields = prompt.segment_id, prompt.text, prompt.duration, prompt.start
        return files.hash_json([self._history_hashes[index], prompt_fields])[:16]

    def append(self, record: ShotRecord) -> None:
        self._history_hashes.append(self.context() + record.sha256[record.clip])
        self.records.append(record)
        self.unverified.pop(record.shot, None)

    def invalidate_from(self, index: int) -> None:
        """Mark the shots from `index` on as unverified."""
        for record in self.records[index:]:
            self.write_backup(record, self.context(record.shot))
            self.unverified[record.shot] = record
        del self.records[index:], self._history_hashes[index + 1 :]

    def forget_from(self, index: int) -> None:
        del self.records[index:], self._history_hashes[index + 1 :]
        self.unverified = {shot: record for shot, record in self.unverified.items() if shot < index}

    def promote_unverified(self) -> list[ShotRecord]:
        """Append the unverified shots whose history hash matches again, and return them."""
        promoted = []
        while (record := self.unverified.get(len(self.records))) and (
            _read_backup(self.folder, record.shot)[1] == self.context()
        ):
            self.append(record)
            promoted.append(record)
        return promoted

    def back_up_unverified(self) -> None:
        """Back up the records that exist only in `shots.jsonl`, before it is rewritten."""
        for index, record in self.unverified.items():
            if record and not _read_backup(self.folder, index)[0]:
                self.write_backup(record, "")

    def write_backup(self, record: ShotRecord, context: str) -> None:
        content = {"record": record.model_dump(mode="json"), "context": context}
        document = {"format": files.FORMAT, **content, "checksum": files.hash_json(content)}
        files.write_text(shot_folder(self.folder, record.shot) / _BACKUP, files.json_line(document))


def was_replaced(folder: Path, record: ShotRecord) -> bool:
    """Return whether the run has set aside a version of this shot with a different clip."""
    backups = folder.glob(f"{SET_ASIDE}/**/{shot_folder(folder, record.shot).name}/{_BACKUP}")
    return any(record.sha256[record.clip].encode() not in backup.read_bytes() for backup in backups)


def _read_backup(folder: Path, index: int) -> tuple[ShotRecord | None, str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        document = json.loads((shot_folder(folder, index) / _BACKUP).read_bytes())
        content = {key: document[key] for key in ("record", "context")}
        record = ShotRecord.model_validate(content["record"])
        if files.hash_json(content) == document["checksum"] and record.shot == index:
            check_paths(folder, record)
            return record, content["context"]
    return None, ""
