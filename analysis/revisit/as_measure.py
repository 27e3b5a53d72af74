"""Save a run's suite results as an ordinary measure, which `memreel analyze` then reads."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from analysis.journal import Journal
from analysis.measure_files import input_hashes, measure_path
from analysis.measures.base import numbers_in
from analysis.revisit.definitions import definition
from analysis.revisit.results import ClipResult
from testbed import Run
from testbed.disk.lock import FolderLock
from testbed.video.pictures import read_picture, small_webp

#: The measures' names, by suite.
MEASURES = {"loop": "worldatlas", "memobench": "memobench"}
_VIEW_SIDE = 320


def save_as_measure(
    run: Run, suite: str, clip: ClipResult, folder: Path, settings: Mapping[str, Any]
) -> None:
    """Save a whole run's scores with its last shot. `folder` has the pictures."""
    metrics = list(filter(None, map(definition, clip.values)))
    scores = {metric.key: clip.values[metric.key] for metric in metrics}
    pictures = {caption: read_picture(folder / path) for caption, path in clip.pictures.items()}
    values = {
        "scores": scores,
        "views": [(caption, small_webp(view, _VIEW_SIDE)) for caption, view in pictures.items()],
        "missing": {"all scores": clip.error} if clip.error else clip.failed | clip.missing,
    }
    header = {
        "name": (name := MEASURES[suite]),
        "settings": dict(settings),
        "metrics": [asdict(metric) for metric in metrics],
        "of_whole_runs": True,
    }
    entries = [
        {"shot": shot, "inputs": inputs, "values": {}, "counts": {}}
        for shot, inputs in enumerate(input_hashes(run))
    ]
    entries[-1] |= {"values": values, "counts": numbers_in(scores)}
    with FolderLock((path := measure_path(run, name)).parent, f".{name}.lock"):
        Journal(path).rewrite(header, entries)
