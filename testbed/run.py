"""Reading a saved run."""

import os
from functools import cached_property
from pathlib import Path

from PIL import Image
from pydantic import ValidationError

from stories.errors import MemreelError
from stories.gold import Gold
from stories.story import Prompt, Story
from stories.textfiles import read_document, validated
from testbed.files import check_format, file_digest, read_lines
from testbed.records import Manifest, ShotRecord
from testbed.video import Clip

MANIFEST = "manifest.json"
SHOTS = "shots.jsonl"
FAILURES = "failures.jsonl"
PROMPTS = "prompts.json"
GOLD = "gold.json"
FILM = "film.mp4"


class NoRunsError(MemreelError):
    pass


class Run:
    """One condition, story and seed, as saved in `folder`. Reading never changes it."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.manifest = read_manifest(self.folder)

    def __repr__(self) -> str:
        name = f"{self.manifest.condition}/{self.manifest.story}/seed_{self.manifest.seed}"
        branch = self.manifest.branch
        return f"{name}/shot_{branch.shot}/{branch.variant}" if branch else name

    @cached_property
    def records(self) -> list[ShotRecord]:
        return read_records(self.folder)

    @property
    def own_records(self) -> list[ShotRecord]:
        """Without those that a branch shares with its parent."""
        return self.records[self.manifest.branch.shot if self.manifest.branch else 0 :]

    @cached_property
    def story(self) -> Story:
        stored = read_document(self.folder / PROMPTS)
        check_format(stored, self.folder / PROMPTS)
        prompts = (
            Prompt(s["segment_id"], s["prompt"], s["duration_sec"], s.get("start_sec"))
            for s in stored["segments"]
        )
        return Story(stored["story_id"], tuple(prompts), read_gold(self.folder), stored["title"])

    @property
    def finished(self) -> bool:
        return len(self.records) >= self.manifest.shots_planned

    def clip(self, shot: int) -> Clip:
        return clip_of(self.folder, self.records[shot])

    def reference_images(self, shot: int) -> list[Image.Image]:
        """The pictures that the generator received for this shot, in order."""
        references = self.records[shot].references
        return [Image.open(self.folder / ref.image).convert("RGB") for ref in references]


def find_runs(folder: str | Path) -> list[Run]:
    """Every run at or below a folder, in a fixed order."""
    if not Path(folder).is_dir():
        raise MemreelError(
            f"{folder} is not a folder. Give the one that out= named in the rollout."
        )
    runs = []
    for parent, children, files in os.walk(folder, followlinks=True):
        if MANIFEST in files and Path(parent).absolute().name.startswith("seed_"):
            runs.append(Run(parent))
            children.clear()
        children[:] = sorted(child for child in children if not child.startswith("."))
    if not runs:
        raise NoRunsError(
            f"{folder} holds no runs. Give the folder that out= named in the rollout."
        )
    return runs


def read_manifest(folder: Path) -> Manifest:
    document = read_document(folder / MANIFEST)
    check_format(document, folder / MANIFEST)
    return validated(Manifest, document, folder / MANIFEST)


def read_gold(folder: Path) -> Gold | None:
    if not (folder / GOLD).exists():
        return None
    document = read_document(folder / GOLD)
    check_format(document, folder / GOLD)
    del document["format"]
    return validated(Gold, document, folder / GOLD)


def read_records(folder: Path) -> list[ShotRecord]:
    """The records before the first one that is torn, unreadable or out of order."""
    records: list[ShotRecord] = []
    for document in read_lines(folder / SHOTS):
        if not isinstance(document, dict) or "format" not in document:
            break
        check_format(document, folder / SHOTS)
        try:
            record = ShotRecord.model_validate(document)
        except ValidationError:
            break
        if record.shot != len(records):
            break
        records.append(record)
    return records


def clip_of(folder: Path, record: ShotRecord) -> Clip:
    # Segments shared between runs are reached through `..`, which must not follow a link.
    path = Path(os.path.normpath(folder / record.clip))
    return Clip(path, record.duration, record.frame_count, record.size, record.sha256[record.clip])


def is_intact(folder: Path, record: ShotRecord) -> bool:
    files = {Path(os.path.normpath(folder / name)): sha for name, sha in record.sha256.items()}
    return all(path.is_file() and file_digest(path) == sha for path, sha in files.items())
