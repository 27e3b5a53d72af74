"""Returns: an entity in this clip, paired with the latest earlier clip that casts it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from PIL.Image import Image

from stories.gold import Gold
from testbed import Clip, Run

#: Where in a clip its three frames are taken.
FRACTIONS = (0.15, 0.5, 0.85)
_LONG_GAP = 30


@dataclass(frozen=True)
class Return:
    eid: str
    earlier: int
    #: `changed` returns after a long gap in a new look, so high similarity means a stale look.
    unit: Literal["main", "gap0", "changed"]


def returns(run: Run, gold: Gold, shot: int) -> Iterator[Return]:
    for entry in gold.segments[shot].cast:
        if entry.gap is None:
            continue
        previous_shot = shot - entry.gap - 1
        if run.records[previous_shot].is_refused:
            continue
        if entry.op != "transform":
            yield Return(entry.eid, previous_shot, "main" if entry.gap else "gap0")
        elif entry.gap >= _LONG_GAP and gold.entities[entry.eid].kind == "character":
            yield Return(entry.eid, previous_shot, "changed")


def look_in(gold: Gold, shot: int, eid: str) -> str:
    entry = next(entry for entry in gold.segments[shot].cast if entry.eid == eid)
    return entry.state.appearance if entry.state else gold.entities[eid].first_look


def frames_at(clip: Clip, fractions: Sequence[float]) -> list[Image]:
    return clip.numbered_frames(round(f * (clip.frame_count - 1)) for f in fractions)
