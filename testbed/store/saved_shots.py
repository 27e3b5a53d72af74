"""Everything that a run's folder still holds of its shots, whatever was damaged.

Each shot's folder has a copy of its record, with a checksum and a digest of all that came before
it. So a shot outlives `shots.jsonl`, and it is known whether it still follows the shots before it.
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
from testbed.store.run import check_paths, readable_records, shot_folder

COPY = "record.json"


@dataclass
class SavedShots:
    folder: Path
    story: Story
    #: An unbroken sequence from shot 0, each made after the very shots before it.
    records: list[ShotRecord] = field(default_factory=list)
    #: Later shots, which are kept if they would be made from the same references again.
    #: None stands for a clip whose record is lost.
    unverified: dict[int, ShotRecord | None] = field(default_factory=dict)
    _histories: list[str] = field(default_factory=lambda: [""])

    @classmethod
    def read(cls, folder: Path, story: Story, stale: Collection[int] = ()) -> "SavedShots":
        saved, lines = cls(folder, story), readable_records(folder)
        places = (path for path in folder.glob("shots/*") if path.name.isdigit())
        for index in sorted({*lines, *(int(path.name) for path in places)} - {*stale}):
            copy, context = _read_copy(folder, index)
            record = copy or lines.get(index)
            if index >= len(story.prompts):
                break
            # A line without a copy is from the first release, which kept only unbroken sequences.
            if record and index == len(saved.records) and (not copy or context == saved.context()):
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
        """Digest what the memory knew when it chose for this shot, by default the next."""
        index = len(self.records) if index is None else index
        prompt = self.story.prompts[index]
        # Stored shots hold this digest, so a new field of Prompt must not enter it.
        told = prompt.segment_id, prompt.text, prompt.duration, prompt.start
        return files.hash_json([self._histories[index], told])[:16]

    def append(self, record: ShotRecord) -> None:
        self._histories.append(self.context() + record.sha256[record.clip])
        self.records.append(record)
        self.unverified.pop(record.shot, None)

    def break_at(self, index: int) -> None:
        """Mark the shots from here on as no longer following the ones before them."""
        for record in self.records[index:]:
            self.write_copy(record, self.context(record.shot))
            self.unverified[record.shot] = record
        del self.records[index:], self._histories[index + 1 :]

    def forget_from(self, index: int) -> None:
        del self.records[index:], self._histories[index + 1 :]
        self.unverified = {shot: record for shot, record in self.unverified.items() if shot < index}

    def take_followers(self) -> list[ShotRecord]:
        """Append the unverified that were made after the very shots that are now before them."""
        followers = []
        while (record := self.unverified.get(len(self.records))) and (
            _read_copy(self.folder, record.shot)[1] == self.context()
        ):
            self.append(record)
            followers.append(record)
        return followers

    def keep_unverified(self) -> None:
        """Give a copy to those that only `shots.jsonl` knows, before it is rewritten."""
        for index, record in self.unverified.items():
            if record and not _read_copy(self.folder, index)[0]:
                self.write_copy(record, "")

    def write_copy(self, record: ShotRecord, context: str) -> None:
        content = {"record": record.model_dump(mode="json"), "context": context}
        document = {"format": files.FORMAT, **content, "checksum": files.hash_json(content)}
        files.write_text(shot_folder(self.folder, record.shot) / COPY, files.json_line(document))


def was_replaced(folder: Path, record: ShotRecord) -> bool:
    """Return whether a run has set aside a shot in this one's place that had another clip."""
    copies = folder.glob(f"{SET_ASIDE}/**/{shot_folder(folder, record.shot).name}/{COPY}")
    return any(record.sha256[record.clip].encode() not in copy.read_bytes() for copy in copies)


def _read_copy(folder: Path, index: int) -> tuple[ShotRecord | None, str]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        document = json.loads((shot_folder(folder, index) / COPY).read_bytes())
        content = {key: document[key] for key in ("record", "context")}
        record = ShotRecord.model_validate(content["record"])
        if files.hash_json(content) == document["checksum"] and record.shot == index:
            check_paths(folder, record)
            return record, content["context"]
    return None, ""
