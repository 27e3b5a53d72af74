"""A run's clips, joined into `film.mp4`."""

from pathlib import Path

from testbed.store.run import FILM, Run
from testbed.video.encoding import join_clips


def join_film(run: Run) -> Path | None:
    """None unless all of its clips are intact, and are of one size and length."""
    run.require_pixels()
    made = [record for record in run.records if not record.is_refused]
    is_alike = len({(record.size, record.frame_count) for record in made}) == 1
    if run.damaged_clips or not is_alike:
        return None
    join_clips(run.folder / FILM, [run.clip(record.shot).path for record in made])
    return run.folder / FILM
