"""A run's clips, joined into `film.mp4`."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL.Image import Image

from testbed.store.run import FILM, Run
from testbed.video.encoding import join_clips, write_timed
from testbed.video.reading import decode


def join_film(run: Run, path: Path | None = None) -> Path | None:
    """None unless all of its clips are intact and of one size. Cuts need one length too."""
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
    """Of a camera's run, in which each clip repeats the last frame of the one before."""
    for record in run.records:
        frames = decode(run.clip(record.shot).path)
        yield from (frame.image() for frame in itertools.islice(frames, bool(record.shot), None))
