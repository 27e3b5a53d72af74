"""What every table of causes says about where it comes from."""

from collections.abc import Collection

from analysis.pairing import generator_note
from analysis.stats.marks import FEWEST_STORIES
from testbed import Run


def provenance(runs: Collection[Run], judge: str) -> str:
    return f"{generator_note(runs)} Judge: {judge}."


def sample_note(stories: int) -> str:
    if stories == 1:
        return "One story gives no interval."
    narrow = f" Below {FEWEST_STORIES} they are too narrow." if stories < FEWEST_STORIES else ""
    return f"95% intervals over {stories} stories.{narrow}"
