"""Read a saved run: its manifest, story, records and clips.

A study is untrusted input, so every path in it is checked to stay inside the study.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import count, takewhile
from pathlib import Path

from PIL import Image
from pydantic import ValidationError

from memreel.common.command import user_path
from memreel.common.errors import MemreelError
from memreel.common.user_files import validated
from stories.camera.route import Route
from stories.gold import SAVED, Gold
from stories.story import GivenPicture, Prompt, Story
from testbed.disk.files import FORMAT, check_format, hash_file, read_json, read_lines
from testbed.disk.set_aside import SET_ASIDE
from testbed.migration import migrate_manifest
from testbed.store.records import Manifest, ShotRecord
from testbed.video.decode import VIDEO_SUFFIXES, Clip
from testbed.video.photos import read_photo
from testbed.video.pictures import read_picture

MANIFEST = "manifest.json"
MANIFEST_COPY = "shots/manifest.copy.json"
SHOTS = "shots.jsonl"
FAILURES = "failures.jsonl"
PROMPTS = "prompts.json"
GOLD = "gold.json"
FILM = "film.mp4"
GIVEN = "given"
#: In a study: its runs in the revisit suites' layouts, and those suites' results.
REVISIT = "_revisit"
_NAME = r"(?!\.\.?/)[^/\0]+"
_RUN_FILE = rf"shots/\d+/(?!\.){_NAME}"
# A run's own file; a parent's, seen from its branch; or footage, which conditions share.
_ALLOWED_FILE = re.compile(
    rf"{_RUN_FILE}|(\.\./){{6}}{_NAME}/{_NAME}/seed_\d+/{_RUN_FILE}"
    r"|(\.\./){3}_segments/([0-9a-f]+-\d+/-?[\d.]+--?[\d.]+\.mp4|replayed/[0-9a-f]+\.\w+)"
)


class Run:
    """One condition, story and seed, as saved in `folder`. Reading never changes it."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = user_path(folder)
        self.manifest = read_manifest(self.folder)

    def __repr__(self) -> str:
        name = f"{self.manifest.condition}/{self.manifest.story}/seed_{self.manifest.seed}"
        branch = self.manifest.branch
        return f"{name}/shot_{branch.shot}/{branch.variant}" if branch else name

    @cached_property
    def records(self) -> list[ShotRecord]:
        check_links(self.folder)
        return read_records(self.folder)

    @property
    def own_records(self) -> list[ShotRecord]:
        """The records, excluding those that a branch shares with its parent."""
        return self.records[self.manifest.branch.shot if self.manifest.branch else 0 :]

    @cached_property
    def story(self) -> Story:
        return read_story(self.folder)

    @property
    def was_generated(self) -> bool:
        """Whether its clips were rendered from its references."""
        manifest = self.manifest
        return not (self.story.is_film or manifest.imported or manifest.declared.is_open_loop)

    @property
    def finished(self) -> bool:
        return len(self.records) >= self.manifest.shots_planned

    @property
    def missing_clips(self) -> list[int]:
        """The shots that have a record but no clip. Empty for a shared copy."""
        if self.manifest.is_copy:
            return []
        return [r.shot for r in self.records if r.clip in missing_files(self.folder, r)]

    @property
    def damaged_clips(self) -> list[int]:
        """The shots whose clip is missing or has a hash mismatch. Reads every clip."""
        return [r.shot for r in self.records if r.clip in damaged_files(self.folder, r)]

    def takes_references(self, shot: int) -> bool:
        """Return False for a shot that was animated from the last frame and its prompt alone."""
        is_continued = self.records[shot].continues_from is not None
        return not (is_continued and self.manifest.declared.continues_without_references)

    def require_pixels(self) -> None:
        if self.manifest.is_copy:
            raise MemreelError(
                f"{self.folder} is a shared copy, without clips. Use the study that it came from."
            )

    def clip(self, shot: int) -> Clip:
        """Return a shot's clip. A negative index is a given picture, as in a reference."""
        if shot < 0 and shot in self.story.given:
            return given_clips(self.folder, self.story)[shot]
        return clip_of(self.folder, self.records[shot])

    def reference_images(self, shot: int) -> list[Image.Image]:
        """Return the pictures that the generator received for this shot, in order."""
        references = self.records[shot].references
        return [read_picture(self.folder / ref.image).convert("RGB") for ref in references]


def read_manifest(folder: Path, name: str = MANIFEST) -> Manifest:
    document = read_json(folder / name)
    if document["format"] < FORMAT:
        document = migrate_manifest(document, folder)
    return validated(Manifest, document, folder / name)


def read_story(folder: Path, with_gold: bool = True) -> Story:
    document, gold = read_json(folder / PROMPTS), read_gold(folder) if with_gold else None
    try:
        prompts = (
            Prompt(
                s["segment_id"],
                s["prompt"],
                s["duration_sec"],
                s.get("start_sec"),
                tuple(s["cast"]) if "cast" in s else None,
                s.get("cut", True),
                s.get("scene"),
            )
            for s in document["segments"]
        )
        pictures = (
            GivenPicture(**p, path=_given_path(folder, p["digest"]))
            for p in document.get("pictures", ())
        )
        if route := document.get("route"):
            route = Route.from_document(route, _given_path(folder, route["picture"]))
        return Story(
            document["story_id"],
            tuple(prompts),
            gold,
            document["title"],
            pictures=tuple(pictures),
            withholds_pictures=document.get("withholds_pictures", False),
            cuts_only=document.get("cuts_only", False),
            route=route,
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise MemreelError(f"{folder / PROMPTS} is damaged. Repeat its rollout.") from error


def read_gold(folder: Path) -> Gold | None:
    if not (folder / GOLD).exists():
        return None
    document = read_json(folder / GOLD)
    del document["format"]
    return validated(Gold, document, folder / GOLD, SAVED)


def read_first_frame(folder: Path, route: Route) -> Image.Image:
    """Read the run's copy of its first frame, or the user's file if the copy is missing."""
    copy = _given_path(folder, route.picture)
    return _read_photo_cached(copy if copy.is_file() else route.first_frame, route.picture)


@lru_cache(maxsize=8)
def _read_photo_cached(path: Path, _cache_key: str) -> Image.Image:
    return read_photo(path)


def _given_path(folder: Path, file_hash: str) -> Path:
    return folder / GIVEN / f"{int(file_hash, 16):016x}.png"


def read_records(folder: Path) -> list[ShotRecord]:
    """Return the records before the first one that is missing or unreadable."""
    records = read_valid_records(folder)
    return [records[index] for index in takewhile(records.__contains__, count())]


def read_valid_records(folder: Path) -> dict[int, ShotRecord]:
    records: dict[int, ShotRecord] = {}
    for document in read_lines(folder / SHOTS):
        if isinstance(document, dict) and isinstance(document.get("format"), int):
            check_format(document, folder / SHOTS)
            with suppress(ValidationError):
                record = ShotRecord.model_validate(document)
                check_paths(folder, record)
                records.setdefault(record.shot, record)
    return records


def shot_folder(folder: Path, index: int) -> Path:
    return folder / "shots" / f"{index:04d}"


def open_clips(folder: Path, story: Story, records: Sequence[ShotRecord]) -> dict[int, Clip]:
    """Return every clip that the next shot can reference, by shot index."""
    return given_clips(folder, story) | {r.shot: clip_of(folder, r) for r in records}


def clip_of(folder: Path, record: ShotRecord) -> Clip:
    # Segments shared between runs are reached through `..`, which must not follow a link.
    path = Path(os.path.normpath(folder / record.clip))
    return Clip(path, record.duration, record.frame_count, record.size, record.sha256[record.clip])


def given_clips(folder: Path, story: Story) -> dict[int, Clip]:
    """Open the given pictures' clips, keyed by their negative shot indices."""
    return {shot: Clip.open(folder / GIVEN / f"{p.digest}.mp4") for shot, p in story.given.items()}


def is_intact(folder: Path, record: ShotRecord) -> bool:
    return not damaged_files(folder, record)


def damaged_files(folder: Path, record: ShotRecord) -> list[str]:
    """List a shot's files that are missing or changed."""
    missing = missing_files(folder, record)
    return [
        name
        for name, file_hash in record.sha256.items()
        if name in missing or hash_file(Path(os.path.normpath(folder / name))) != file_hash
    ]


def missing_files(folder: Path, record: ShotRecord) -> list[str]:
    return [name for name in record.files if not Path(os.path.normpath(folder / name)).is_file()]


def check_paths(folder: Path, record: ShotRecord) -> None:
    for name in {*record.files, *record.sha256}:
        is_shared_link = (
            name.startswith("..") and Path(os.path.normpath(folder / name)).is_symlink()
        )
        if not _ALLOWED_FILE.fullmatch(name) or is_shared_link:
            raise MemreelError(
                f"{folder}: shot {record.shot} names {name}, which is outside the run. "
                "Ask for a copy of the study that holds its own files."
            )
    if Path(record.clip).suffix.lower() not in VIDEO_SUFFIXES:
        raise MemreelError(
            f"{folder}: the clip of shot {record.shot}, {record.clip}, is not a plain video file. "
            "Ask for a copy of the study that holds its own files."
        )


def check_links(folder: Path) -> None:
    """Reject a symlink in a run unless it points into that run or another run of its study."""
    pending, resolved = [folder] if folder.is_dir() else [], folder.resolve()
    while pending:
        for entry in os.scandir(pending.pop()):
            if entry.is_symlink():
                target = Path(os.path.realpath(entry))
                relative = os.path.relpath(target, resolved / ".." / ".." / "..")
                if not (
                    target.is_relative_to(resolved) or re.match(rf"({_NAME}/){{2}}seed_", relative)
                ):
                    raise _link_error(Path(entry))
            elif entry.is_dir() and entry.name != SET_ASIDE:
                pending.append(Path(entry))


def check_inside(study: Path, path: Path) -> None:
    if not path.resolve().is_relative_to(study.resolve()):
        raise _link_error(path)


def _link_error(path: Path) -> MemreelError:
    return MemreelError(f"{path} leads out of the study through a link. Remove the link.")
