"""Digests as earlier releases took them. They are an identity's aliases, so stored runs match."""

import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from memreel.common.errors import PACKAGES
from testbed.disk.files import hash_file, hash_json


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
    return hash_json(sorted(map(hash_file, seen)))[:16]
