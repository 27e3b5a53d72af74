"""Finding the pictures that a story's entities are given."""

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
_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "icon\r")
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


def picture_files(folder: Path, pattern: str | None = None) -> list[Path]:
    """List the pictures that match a pattern, or else all of a folder, which may hold no other."""
    if pattern:
        return [p for p in sorted(folder.glob(pattern)) if _is_picture(p) and not _is_litter(p)]
    files = list(_files_under(folder)) if folder.is_dir() else []
    if others := [path for path in files if not _is_picture(path)]:
        raise MemreelError(
            f"Cannot use {short_list(others)} as a picture. Save it as JPEG, PNG, WebP or HEIC, "
            f"or move it out of {folder}."
        )
    return files


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def _is_litter(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in _LITTER


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield a folder's files in order, through links too, which `glob` does not follow."""
    if folder.resolve() in above:
        raise MemreelError(f"{folder} links to a folder that holds it. Remove the link.")
    try:
        paths = sorted(path for path in folder.iterdir() if not _is_litter(path))
    except OSError as error:
        raise MemreelError(f"Cannot read {folder}: {error.strerror}.") from error
    for path in paths:
        if not path.exists():
            raise MemreelError(f"{path} is a link to nothing. Correct it, or remove it.")
        yield from _files_under(path, (*above, folder.resolve())) if path.is_dir() else [path]


def with_pictures_from(
    folder: Path, stories: Sequence[Story], other_ids: Collection[str] = ()
) -> list[Story]:
    """Give each story `NAME.jpg`, or all of `NAME/`, for the names that it has.

    A subfolder that bears a story's id holds that story's own, which replace the common pictures
    of the same name. One that bears any of `other_ids` is for a story that is not played.
    """
    common = pictures_by_name(folder)
    if not common:
        raise MemreelError(f"pictures={folder} must be false, or a folder with a picture by name.")
    ids = {normalized(story.id) for story in stories}
    subfolders = {normalized(p.name): p for p in folder.iterdir() if p.is_dir()}
    own = {name: pictures_by_name(path) for name, path in subfolders.items() if name in ids}
    for name in own.keys() & common.keys():
        common[name] = [path for path in common[name] if path.parent == folder]
    common = {name: paths for name, paths in common.items() if paths}
    given, unused = [], {n: p for n, p in common.items() if n not in {*other_ids} - ids}
    for story in stories:
        pictures, its_own = list(story.pictures), own.get(normalized(story.id), {})
        replaced = set(map(_file_key, its_own))
        shared = {name: paths for name, paths in common.items() if _file_key(name) not in replaced}
        for name, paths in (its_own | shared).items():
            if entity := _entity_called(name, story):
                pictures += pictures_of(entity, paths)
                if name in shared:
                    unused.pop(name, None)
            elif name in its_own:
                raise MemreelError(f"Story {story.id} has nobody called {name}. Rename {paths[0]}.")
        given.append(replace(story, pictures=tuple(dict.fromkeys(pictures))))
    if unused:
        remedy = "Name each picture, or its folder, as the prompts name the entity"
        if own:
            remedy += (
                f"; or move it away, or give one story's alone, as pictures={folder / min(own)}"
            )
        raise MemreelError(
            f"No story takes the pictures of {short_list(unused)} in {folder}. {remedy}."
        )
    return given


def pictures_by_name(folder: Path) -> dict[str, list[Path]]:
    """Group a folder's pictures by their own names, or by those of their subfolders."""
    found: dict[str, list[Path]] = {}
    for path in picture_files(folder):
        first, *deeper = path.relative_to(folder).parts
        found.setdefault(normalized(first if deeper else path.stem), []).append(path)
    return found


def _file_key(name: str) -> str:
    return name_key(name).replace("_", " ")


def _entity_called(file_name: str, story: Story) -> Entity | str | None:
    """Find the entity that a file names, in any case and with `_` for a space."""
    if story.gold:
        alike = [
            e for e in story.gold.entities.values() if _file_key(e.name) == _file_key(file_name)
        ]
        fitting = [entity for entity in alike if normalized(entity.name) == file_name] or alike
        if fitting[1:]:
            raise MemreelError(
                f"Story {story.id} has several entities called {file_name}. Rename one, or list "
                "each one's `pictures` in the skeleton."
            )
        return next(iter(fitting), None)
    for prompt in story.prompts:
        text = prompt.text
        if spans := mentions(file_name, text) + mentions(file_name.replace("_", " "), text):
            return text[slice(*min(spans))]
    return None


def picture_digest(path: Path) -> str:
    if not path.is_file():
        raise MemreelError(f"The picture {path} does not exist. Check its path.")
    if path.stat().st_size > _MAX_MIB * 2**20:
        raise MemreelError(f"{path} is over the limit of {_MAX_MIB} MiB. Scale it down.")
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
