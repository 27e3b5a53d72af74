"""A run's clips, joined into `film.mp4`."""

from pathlib import Path

from testbed.store.run import FILM, Run
from testbed.video.encoding import join_clips


def join_film(run: Run) -> Path | None:
    """None unless all of its clips are intact, and are of one size and length."""
    run.require_pixels()
    is_alike = len({(record.size, record.frame_count) for record in run.records}) == 1
    if run.damaged_clips or not is_alike:
        return None
    join_clips(run.folder / FILM, [run.clip(record.shot).path for record in run.records])
    return run.folder / FILM
