"""Paths as users type them."""

import os
from pathlib import Path


def user_path(given: str | Path) -> Path:
    """Expand a leading `~` as a shell does, which leaves it alone if it names no user."""
    return Path(os.path.expanduser(given))  # noqa: PTH111  Path.expanduser raises there.
