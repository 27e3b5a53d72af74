"""The files below a folder. People link large folders in, so links are followed."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from stories.notices import warn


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
            else:
                warn(f"{path} links to nothing, and is left out")
