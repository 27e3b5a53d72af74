"""A run's clips, joined into `film.mp4`."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL.Image import Image

from testbed.store.run import FILM, Run
from testbed.video.decode import decode
from testbed.video.encode import join_clips, write_timed


def join_film(run: Run, path: Path | None = None) -> Path | None:
    """Join the clips, or return None if any is damaged or of another size or length."""
    run.require_pixels()
    path, made = path or run.folder / FILM, [r for r in run.records if not r.is_refused]
    shapes = {(r.size, run.story.route is None and r.frame_count) for r in made}
    if run.damaged_clips or len(shapes) != 1:
        return None
    if not run.story.route:
        join_clips(path, [run.clip(record.shot).path for record in made])
        return path
    first = next(decode(run.clip(0).path))
    step = first.end - first.start
    frames = enumerate(map(np.asarray, unbroken_frames(run)))
    # Scores are taken from it, so it must lose little.
    write_timed(path, ((f, i * step, (i + 1) * step) for i, f in frames), 1 / step, {"crf": "8"})
    return path


def unbroken_frames(run: Run) -> Iterator[Image]:
    """Yield a camera run's frames, without the one that each clip repeats from the last."""
    for record in run.records:
        frames = decode(run.clip(record.shot).path)
        yield from (frame.image() for frame in itertools.islice(frames, bool(record.shot), None))
