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
_TIMESTAMP = re.compile(r"\d{8}T\d{12}")


def set_aside(
    root: Path, reason: str, moved: Iterable[Path] = (), copied: Iterable[Path] = ()
) -> Path:
    """Copy, then move in order, these paths to a timestamped folder under `root`. Return it."""
    if (root / SET_ASIDE).is_symlink():
        raise MemreelError(f"{root / SET_ASIDE} is a link. Replace it by a folder.")
    destination = root / SET_ASIDE / datetime.now(UTC).strftime("%Y%m%dT%H%M%S%f")
    files.write_json(destination / _REASON, {"format": files.FORMAT, "reason": reason})
    for path in filter(Path.is_file, copied):
        with files.atomic_write(destination / path.name) as temp_path:
            shutil.copyfile(path, temp_path)
    for path in filter(os.path.lexists, moved):
        path.replace(destination / path.name)
    files.sync(destination)
    return destination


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
    """Yield what was set aside below a folder. Symlinks lead elsewhere, and are skipped."""
    for parent, children, _ in os.walk(folder):
        children.sort()
        if Path(parent).name == SET_ASIDE:
            entries = [Path(parent, child) for child in children if _TIMESTAMP.fullmatch(child)]
            yield from (_read_entry(entry) for entry in entries if not entry.is_symlink())
            children[:] = [child for child in children if not _TIMESTAMP.fullmatch(child)]


def _read_entry(folder: Path) -> SetAsideEntry:
    reason = "replaced"
    with suppress(OSError, ValueError, LookupError, TypeError):
        reason = str(json.loads((folder / _REASON).read_bytes())["reason"])
    paths = [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
    clips = sum(path.stem == "clip" for path in paths)
    return SetAsideEntry(folder, reason, clips, sum(path.lstat().st_size for path in paths))
