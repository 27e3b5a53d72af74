"""List files recursively, following symlinks, since large folders are often linked in."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from memreel.common.errors import MemreelError
from testbed.video.decode import VIDEO_SUFFIXES

#: A broken link to such a file, or to a folder, would silently drop a video or a model.
_REQUIRED_SUFFIXES = (*VIDEO_SUFFIXES, ".json")


def files_below(folder: Path, is_skipped: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield files, visiting each folder once. Skip hidden entries and links to ancestors."""
    visited = {*folder.resolve().parents}
    for parent, children, files in os.walk(folder, followlinks=True):
        directory = Path(parent)
        if directory.resolve() in visited:
            children.clear()
            continue
        visited.add(directory.resolve())
        children[:] = sorted(c for c in children if c[0] != "." and not is_skipped(directory / c))
        for path in (directory / name for name in sorted(files) if name[0] != "."):
            if path.exists():
                yield path
            elif path.suffix.lower() in _REQUIRED_SUFFIXES or not path.suffix[1:].isalpha():
                raise MemreelError(f"{path} links to nothing. Fix the link, or remove it.")
