"""A study may come from anyone, so nothing in it may lead to a file outside it."""

import os
import re
from pathlib import Path

from stories.errors import MemreelError
from testbed.disk.set_aside import SET_ASIDE
from testbed.store.records import ShotRecord
from testbed.video.reading import VIDEO_SUFFIXES

_NAME = r"(?!\.\.?/)[^/\0]+"
_OWN = rf"shots/\d+/(?!\.){_NAME}"
# A run's own file; a parent's, seen from its branch; or footage, which conditions share.
_FILE = re.compile(
    rf"{_OWN}|(\.\./){{6}}{_NAME}/{_NAME}/seed_\d+/{_OWN}"
    r"|(\.\./){3}_segments/([0-9a-f]+-\d+/-?[\d.]+--?[\d.]+\.mp4|replayed/[0-9a-f]+\.\w+)"
)


def check_paths(folder: Path, record: ShotRecord) -> None:
    for name in {*record.files, *record.sha256}:
        is_shared_link = (
            name.startswith("..") and Path(os.path.normpath(folder / name)).is_symlink()
        )
        if not _FILE.fullmatch(name) or is_shared_link:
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
    """Refuse a link inside a run that leads further than another run of its study."""
    pending, real = [folder] if folder.is_dir() else [], folder.resolve()
    while pending:
        for entry in os.scandir(pending.pop()):
            if entry.is_symlink():
                target = Path(os.path.realpath(entry))
                inside = os.path.relpath(target, real / ".." / ".." / "..")
                if not (target.is_relative_to(real) or re.match(rf"({_NAME}/){{2}}seed_", inside)):
                    raise outward(Path(entry))
            elif entry.is_dir() and entry.name != SET_ASIDE:
                pending.append(Path(entry))


def check_inside(study: Path, path: Path) -> None:
    if not path.resolve().is_relative_to(study.resolve()):
        raise outward(path)


def outward(path: Path) -> MemreelError:
    return MemreelError(f"{path} leads out of the study through a link. Remove the link.")
