"""Find the given pictures of a story's entities."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from memreel.common.errors import MemreelError, short_list
from stories.gold import Entity, Gold
from stories.names import mentions, name_key, normalized
from stories.skeletons.schema import Skeleton
from stories.story import GivenPicture, Story

_SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".heic", ".heif", ".bmp", ".tif", ".tiff",
    ".gif",
)  # fmt: skip
#: What file managers and archivers leave in a folder, besides hidden files.
_JUNK_FILES = ("thumbs.db", "desktop.ini", "__macosx", "icon\r")
_MAX_MIB = 128


def pictures_of(entity: Entity | str, paths: Iterable[Path]) -> list[GivenPicture]:
    """Make given pictures of an entity's first look. Without gold, only its name is known."""
    if isinstance(entity, str):
        return [GivenPicture(entity, "", None, hash_picture(path), path) for path in paths]
    return [
        GivenPicture(entity.name, entity.first_look, entity.kind, hash_picture(p), p) for p in paths
    ]


def declared_pictures(skeleton: Skeleton, gold: Gold, path: Path) -> tuple[GivenPicture, ...]:
    """Return a skeleton's pictures, whose paths are relative to its own file."""
    return tuple(
        picture
        for eid, entity in skeleton.entities.items()
        for picture in pictures_of(gold.entities[eid], (path.parent / p for p in entity.pictures))
    )


def picture_files(folder: Path, pattern: str | None = None) -> list[Path]:
    """List the pictures that match `pattern`. Without one, all files must be pictures."""
    if pattern:
        return [p for p in sorted(folder.glob(pattern)) if _is_picture(p) and not _is_junk(p)]
    files = list(_walk_files(folder)) if folder.is_dir() else []
    if others := [path for path in files if not _is_picture(path)]:
        raise MemreelError(
            f"Cannot use {short_list(others)} as a picture. Save it as JPEG, PNG, WebP or HEIC, "
            f"or move it out of {folder}."
        )
    return files


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def _is_junk(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in _JUNK_FILES


def _walk_files(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield a folder's files recursively, in order. Unlike `glob`, it follows symlinks."""
    if folder.resolve() in ancestors:
        raise MemreelError(f"{folder} links to a folder that holds it. Remove the link.")
    try:
        paths = sorted(path for path in folder.iterdir() if not _is_junk(path))
    except OSError as error:
        raise MemreelError(f"Cannot read {folder}: {error.strerror}.") from error
    for path in paths:
        if not path.exists():
            raise MemreelError(f"{path} is a link to nothing. Correct it, or remove it.")
        yield from _walk_files(path, (*ancestors, folder.resolve())) if path.is_dir() else [path]


def with_pictures_from(
    folder: Path, stories: Sequence[Story], other_ids: Collection[str] = ()
) -> list[Story]:
    """Attach `NAME.jpg`, or all of `NAME/`, to each story that has an entity of that name.

    A subfolder named after a story's id holds that story's pictures, which override common pictures
    of the same name. Subfolders named in `other_ids` belong to unselected stories, and are ignored.
    """
    common = pictures_by_name(folder)
    if not common:
        raise MemreelError(f"pictures={folder} must be false, or a folder with a picture by name.")
    ids = {normalized(story.id) for story in stories}
    subfolders = {normalized(p.name): p for p in folder.iterdir() if p.is_dir()}
    by_story = {name: pictures_by_name(path) for name, path in subfolders.items() if name in ids}
    for name in by_story.keys() & common.keys():
        common[name] = [path for path in common[name] if path.parent == folder]
    common = {name: paths for name, paths in common.items() if paths}
    updated, unused = [], {n: p for n, p in common.items() if n not in {*other_ids} - ids}
    for story in stories:
        pictures, story_specific = list(story.pictures), by_story.get(normalized(story.id), {})
        overridden = set(map(_file_key, story_specific))
        shared = {
            name: paths for name, paths in common.items() if _file_key(name) not in overridden
        }
        for name, paths in (story_specific | shared).items():
            if entity := _find_entity(name, story):
                pictures += pictures_of(entity, paths)
                if name in shared:
                    unused.pop(name, None)
            elif name in story_specific:
                raise MemreelError(
                    f"Story {story.id} has no entity named {name}. Rename {paths[0]}."
                )
        updated.append(replace(story, pictures=tuple(dict.fromkeys(pictures))))
    if unused:
        remedy = "Name each picture, or its folder, as the prompts name the entity"
        if by_story:
            example = folder / min(by_story)
            remedy += f"; or move it away, or give one story's alone, as pictures={example}"
        raise MemreelError(
            f"No story uses the pictures of {short_list(unused)} in {folder}. {remedy}."
        )
    return updated


def pictures_by_name(folder: Path) -> dict[str, list[Path]]:
    """Group a folder's pictures by file stem, or by subfolder name."""
    groups: dict[str, list[Path]] = {}
    for path in picture_files(folder):
        first, *deeper = path.relative_to(folder).parts
        groups.setdefault(normalized(first if deeper else path.stem), []).append(path)
    return groups


def _file_key(name: str) -> str:
    return name_key(name).replace("_", " ")


def _find_entity(file_name: str, story: Story) -> Entity | str | None:
    """Find the entity that a file names, in any case and with `_` for a space."""
    if story.gold:
        candidates = [
            e for e in story.gold.entities.values() if _file_key(e.name) == _file_key(file_name)
        ]
        matches = [
            entity for entity in candidates if normalized(entity.name) == file_name
        ] or candidates
        if matches[1:]:
            raise MemreelError(
                f"Story {story.id} has several entities called {file_name}. Rename one, or list "
                "each one's `pictures` in the skeleton."
            )
        return next(iter(matches), None)
    for prompt in story.prompts:
        text = prompt.text
        if spans := mentions(file_name, text) + mentions(file_name.replace("_", " "), text):
            return text[slice(*min(spans))]
    return None


def hash_picture(path: Path) -> str:
    if not path.is_file():
        raise MemreelError(f"The picture {path} does not exist. Check its path.")
    if path.stat().st_size > _MAX_MIB * 2**20:
        raise MemreelError(f"{path} is over the limit of {_MAX_MIB} MiB. Scale it down.")
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
