"""A video's poses and depth, from the files that ViPE wrote."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.revisit.compute import NotApplicableError
from analysis.revisit.loop.sidecar import Sidecar
from analysis.revisit.loop.vipe import VipeFiles
from stories.camera.poses import Floats, Numbers
from testbed.video.decode import evenly_spaced

_FRAMES_PER_CLOUD = 8
_POINTS_PER_FRAME = 4096


class Track:
    """A video's poses, intrinsics and depth, each read when a metric first needs it."""

    def __init__(self, video: Path) -> None:
        self._reader = Sidecar.of(video) or VipeFiles.of(video)

    @property
    def files(self) -> list[Path | None]:
        return self._reader.files if self._reader else []

    @property
    def _source(self) -> Sidecar | VipeFiles:
        if self._reader is None:
            raise NotApplicableError(
                "No poses were found. Run ViPE on the video, and put its folders pose, intrinsics "
                "and depth beside it."
            )
        return self._reader

    @cached_property
    def poses(self) -> Floats:
        return self._source.poses()

    @property
    def frame_numbers(self) -> Numbers:
        return self._source.frame_numbers

    @cached_property
    def intrinsics(self) -> Floats:
        if not self._source.has_intrinsics:
            raise NotApplicableError("The video has poses, but no intrinsics beside them.")
        return self._source.intrinsics()

    def _sample_depth(self, index: int) -> tuple[NDArray[Any], NDArray[Any], Floats]:
        """Return the rows, columns and depths of a subsample of one frame's valid pixels."""
        if not self._source.has_depth:
            raise NotApplicableError("The video has poses, but no depth maps beside them.")
        depth = self._source.depth(index)
        rows, columns = np.nonzero(np.isfinite(depth) & (depth > 0))
        sample = evenly_spaced(len(rows), _POINTS_PER_FRAME) if len(rows) else []
        return (
            rows[sample],
            columns[sample],
            depth[rows[sample], columns[sample]].astype(np.float64),
        )

    def typical_depth(self) -> float | None:
        if not self._source.has_depth:
            return None
        samples = [
            self._sample_depth(i)[2] for i in evenly_spaced(len(self.poses), _FRAMES_PER_CLOUD)
        ]
        return float(np.median(depths)) if len(depths := np.concatenate(samples)) else None

    def cloud(self, first: int, last: int) -> Floats:
        """Return the world-space point cloud seen from poses `first` to `last`."""
        points = []
        for index in (first + step for step in evenly_spaced(last - first + 1, _FRAMES_PER_CLOUD)):
            rows, columns, depths = self._sample_depth(index)
            (fx, _, cx), (_, fy, cy), _ = self.intrinsics[index]
            local = np.stack([(columns - cx) * depths / fx, (rows - cy) * depths / fy, depths], 1)
            points.append(local @ self.poses[index, :3, :3].T + self.poses[index, :3, 3])
        return np.concatenate(points)
