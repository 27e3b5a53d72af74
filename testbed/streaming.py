"""A streaming generator resumes by playing its story again. Shots that come out the same stay."""

from collections.abc import Sequence

from stories.errors import counted
from stories.notices import warn
from testbed.contracts import Reference, Shot
from testbed.records import ShotRecord
from testbed.references import cut, without_repeats
from testbed.repair import kept_shot
from testbed.shot_files import ShotMaker, clip_digest
from testbed.stopwatch import Stopwatch
from testbed.video import Clip


def streamed_shot(
    maker: ShotMaker,
    shot: Shot,
    references: Sequence[Reference],
    past: Sequence[Clip],
    watch: Stopwatch,
) -> tuple[ShotRecord, bool]:
    """Its record, and whether that is the saved one."""
    store = maker.store
    rendering = maker.render(shot, cut(without_repeats(references), past), watch)
    if shot.index < store.saved.count:
        digest = clip_digest(rendering)
        saved = store.saved.candidate(shot.index)
        kept = kept_shot(maker, shot.index, references, past)
        if kept and kept.sha256[kept.clip] == digest:
            return kept, True
        if (known := saved or kept) and known.sha256[known.clip] != digest:
            moved = store.set_aside_from(shot.index, "the story came out differently")
            warn(
                f"{store.folder}: shot {shot.index} came out differently when played again. "
                f"Set aside {counted(moved, 'shot')} from there on."
            )
    return maker.make(shot, references, past, watch, rendering), False
