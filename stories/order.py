"""The order in which a study that may stop early takes its stories."""

import hashlib
from collections.abc import Iterable


def shuffled(story_ids: Iterable[str]) -> list[str]:
    """Fixed for all time. Any subset comes in the order that it has within the whole."""
    return sorted(story_ids, key=lambda name: hashlib.sha256(f"order:{name}".encode()).digest())
