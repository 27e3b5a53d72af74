"""Hashes that detect edits to a film's frozen gold."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

CONTENT_HASH, FILM_PATH = "content_hash", "film_path"


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def layout_hash(spans: Iterable[Sequence[float]], entity_ids: Iterable[str]) -> str:
    """Compute the benchmark's hash, which covers neither the prompts nor the casts."""
    chunks = [[float(start), float(end)] for start, end in spans]
    return _hash({"chunks": chunks, "entities": sorted(entity_ids)})[:16]


def content_hash(index: Mapping[str, Any], *others: Mapping[str, Any]) -> str:
    """Hash the three files, except for the film's path and the content hash itself."""
    return _hash([{k: v for k, v in index.items() if k not in (CONTENT_HASH, FILM_PATH)}, *others])
