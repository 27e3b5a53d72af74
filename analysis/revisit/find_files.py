"""The files below a folder. People link large folders in, so links are followed."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from memreel.common.errors import MemreelError
from testbed.video.decode import VIDEO_SUFFIXES

#: A broken link of these kinds, or to a folder, would leave a video or a model out of the results.
_WANTED = (*VIDEO_SUFFIXES, ".json")


def files_below(folder: Path, is_skipped: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield the files, entering each folder once, and no hidden one or link to one above."""
    entered = {*folder.resolve().parents}
    for parent, children, files in os.walk(folder, followlinks=True):
        home = Path(parent)
        if home.resolve() in entered:
            children.clear()
            continue
        entered.add(home.resolve())
        children[:] = sorted(c for c in children if c[0] != "." and not is_skipped(home / c))
        for path in (home / name for name in sorted(files) if name[0] != "."):
            if path.exists():
                yield path
            elif path.suffix.lower() in _WANTED or not path.suffix[1:].isalpha():
                raise MemreelError(f"{path} links to nothing. Mend the link, or remove it.")
