"""The order in which a study that may stop early takes its stories."""

import hashlib
from collections.abc import Iterable


def shuffled(story_ids: Iterable[str]) -> list[str]:
    """Shuffle stories in an order fixed for all time, which any subset of them keeps."""
    return sorted(story_ids, key=lambda name: hashlib.sha256(f"order:{name}".encode()).digest())
