"""Finding the pictures that a story's entities are given."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from stories.errors import MemreelError, short_list
from stories.gold import Entity, Gold
from stories.names import is_named
from stories.skeletons.schema import Skeleton
from stories.story import GivenPicture, Story

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".heic", ".heif", ".bmp", ".tif", ".tiff", ".gif")
_MAX_MIB = 128


def pictures_of(entity: Entity | str, paths: Iterable[Path]) -> list[GivenPicture]:
    """Make given pictures of an entity's first look. Without gold, only its name is known."""
    if isinstance(entity, str):
        return [GivenPicture(entity, "", None, picture_digest(path), path) for path in paths]
    return [
        GivenPicture(entity.name, entity.first_look, entity.kind, picture_digest(p), p)
        for p in paths
    ]


def declared_pictures(skeleton: Skeleton, gold: Gold, path: Path) -> tuple[GivenPicture, ...]:
    """Return a skeleton's pictures, whose paths are relative to its own file."""
    return tuple(
        picture
        for eid, entity in skeleton.entities.items()
        for picture in pictures_of(gold.entities[eid], (path.parent / p for p in entity.pictures))
    )


def picture_files(folder: Path, pattern: str = "**/*") -> list[Path]:
    """List a folder's pictures, by default at any depth, and never hidden ones."""
    found = (path for path in sorted(folder.glob(pattern)) if path.suffix.lower() in _SUFFIXES)
    return [p for p in found if not any(part[0] == "." for part in p.relative_to(folder).parts)]


def with_pictures_from(folder: Path, stories: Sequence[Story]) -> list[Story]:
    """Give each story `NAME.jpg`, or all of `NAME/`, for the names that it has.

    A subfolder that bears a story's id holds that story's own.
    """
    if not picture_files(folder):
        raise MemreelError(f"pictures={folder} must be false, or a folder with a picture by name.")
    own = {story.id: _by_name(folder / story.id) for story in stories}
    common = {name: paths for name, paths in _by_name(folder).items() if not own.get(name)}
    given, used = [], set()
    for story in stories:
        pictures = list(story.pictures)
        for name, paths in (own[story.id] or common).items():
            if entity := _entity_called(name, story):
                pictures += pictures_of(entity, paths)
                used.add(name)
            elif own[story.id]:
                raise MemreelError(f"Story {story.id} has nobody called {name}. Rename {paths[0]}.")
        given.append(replace(story, pictures=tuple(dict.fromkeys(pictures))))
    if not any(own.values()) and (unused := sorted(common.keys() - used)):
        raise MemreelError(
            f"No story has anyone called {short_list(unused)}. Name each picture in {folder}, or "
            "its folder, as the prompts name the entity."
        )
    return given


def _by_name(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in picture_files(folder):
        first, *deeper = path.relative_to(folder).parts
        found.setdefault(unicodedata.normalize("NFC", first if deeper else path.stem), []).append(
            path
        )
    return found


def _entity_called(file_name: str, story: Story) -> Entity | str | None:
    """Find the entity that a file names, in any case and with `_` for a space."""
    spelt = re.compile("[ _]".join(map(re.escape, re.split("[ _]", file_name))), re.IGNORECASE)
    if story.gold:
        return next((e for e in story.gold.entities.values() if spelt.fullmatch(e.name)), None)
    found = (
        match[0]
        for p in story.prompts
        for match in spelt.finditer(p.text)
        if is_named(match[0], p.text)
    )
    return next(found, None)


def picture_digest(path: Path) -> str:
    if not path.is_file():
        raise MemreelError(f"The picture {path} does not exist. Check its path.")
    if path.stat().st_size > _MAX_MIB * 2**20:
        raise MemreelError(f"{path} is over the limit of {_MAX_MIB} MiB. Scale it down.")
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
