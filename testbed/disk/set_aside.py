"""Nothing is deleted. What is replaced moves aside, and only `memreel clean` removes it."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from memreel.common.errors import MemreelError
from testbed.disk import files

SET_ASIDE = "set_aside"
_REASON = "reason.json"
_STAMP = re.compile(r"\d{8}T\d{12}")


def set_aside(
    home: Path, reason: str, moved: Iterable[Path] = (), copied: Iterable[Path] = ()
) -> Path:
    """Keep these under `home`, each by its own name. Copies are made first, then moves in order."""
    if (home / SET_ASIDE).is_symlink():
        raise MemreelError(f"{home / SET_ASIDE} is a link. Replace it by a folder.")
    place = home / SET_ASIDE / datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")
    files.write_json(place / _REASON, {"format": files.FORMAT, "reason": reason})
    for path in filter(Path.is_file, copied):
        with files.replacing(place / path.name) as scratch:
            shutil.copyfile(path, scratch)
    for path in filter(os.path.lexists, moved):
        path.replace(place / path.name)
    files.sync(place)
    return place


@dataclass(frozen=True)
class SetAsideEntry:
    folder: Path
    reason: str
    clips: int
    size: int

    def remove(self) -> None:
        shutil.rmtree(self.folder)
        with suppress(OSError):
            self.folder.parent.rmdir()


def find_set_aside(folder: Path) -> Iterator[SetAsideEntry]:
    """Yield what was set aside below a folder. Links lead to others' files, and are skipped."""
    for parent, children, _ in os.walk(folder):
        children.sort()
        if Path(parent).name == SET_ASIDE:
            places = [Path(parent, child) for child in children if _STAMP.fullmatch(child)]
            yield from (_described(place) for place in places if not place.is_symlink())
            children[:] = [child for child in children if not _STAMP.fullmatch(child)]


def _described(place: Path) -> SetAsideEntry:
    reason = "replaced"
    with suppress(OSError, ValueError, LookupError, TypeError):
        reason = str(json.loads((place / _REASON).read_bytes())["reason"])
    held = [Path(parent, name) for parent, _, names in os.walk(place) for name in names]
    clips = sum(path.stem == "clip" for path in held)
    return SetAsideEntry(place, reason, clips, sum(path.lstat().st_size for path in held))
