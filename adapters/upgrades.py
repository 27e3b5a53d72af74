"""Digests as earlier releases took them. They are an identity's aliases, so stored runs match."""

import hashlib
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from testbed.disk.files import file_digest, json_digest
from testbed.errors import PACKAGES


def sampled_digest(path: Path) -> str:
    """Digest a large file as 86d06c9 did: by its length and 64 evenly spaced blocks."""
    size, block = path.stat().st_size, 2**16
    if size <= 64 * block:
        return file_digest(path)
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for step in range(64):
            file.seek((size - block) * step // 63)
            digest.update(file.read(block))
    return digest.hexdigest()


def earlier_code_digest(component: Any) -> str:
    """Digest a class as 53e0df6 did: by its file, and those beside it that it has objects of."""
    first = sys.modules[component.__module__]
    folder = Path(first.__file__ or "").parent
    seen: set[Path] = set()
    pending: list[ModuleType | None] = [first]
    while pending:
        module = pending.pop()
        if not module or module.__name__.partition(".")[0] in PACKAGES:
            continue
        path = Path(getattr(module, "__file__", None) or "/")
        is_near = (
            path.is_relative_to(folder) and "site-packages" not in path.relative_to(folder).parts
        )
        if is_near and path not in seen:
            seen.add(path)
            pending += [inspect.getmodule(value) for value in vars(module).values()]
    return json_digest(sorted(map(file_digest, seen)))[:16]
