"""A video's poses and depth, from the files that ViPE wrote."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.revisit.measuring import NotApplicableError
from analysis.revisit.poses import Floats, read_array, read_poses
from stories.errors import MemreelError
from testbed.video import evenly_spaced

_FRAMES_PER_CLOUD = 8
_POINTS_PER_FRAME = 4096
_BESIDE_POSES = ("intrinsics.npy", "depth_metric.npy", "depth_valid_mask.npz", "frame_indices.npy")


@dataclass(frozen=True)
class Track:
    """Each part is read when a metric first needs it."""

    video: Path

    @cached_property
    def _pose_file(self) -> Path | None:
        home, stem = self.video.parent, self.video.stem
        folders = (home / "annotations_vipe" / f"{stem}_vipe_ann", home / f"{stem}_vipe_ann")
        names = ("poses_c2w.npy", "poses.npy", "camera_poses.npy")
        options = [folder / name for folder in folders for name in names]
        options += [home / f"{stem}_poses_c2w.npy", home / f"{stem}_poses.npy"]
        return next((path for path in options if path.is_file()), None)

    def _part(self, name: str) -> Path | None:
        folder = self._pose_file and self._pose_file.parent
        # Loose pose files share their folder with other videos.
        is_own = folder and folder != self.video.parent and (folder / name).is_file()
        return folder / name if folder and is_own else None

    @property
    def files(self) -> list[Path | None]:
        return [self._pose_file, *map(self._part, _BESIDE_POSES)]

    @property
    def has_depth(self) -> bool:
        return self._part("depth_metric.npy") is not None

    @cached_property
    def poses(self) -> Floats:
        if self._pose_file is None:
            raise NotApplicableError("The video has no poses. Run ViPE on it first.")
        return read_poses(self._pose_file)

    @cached_property
    def frame_numbers(self) -> NDArray[np.int64]:
        count, path = len(self.poses), self._part("frame_indices.npy")
        numbers = read_array(path).astype(np.int64) if path else np.arange(count)
        if numbers.shape != (count,) or numbers[0] < 0 or (np.diff(numbers) <= 0).any():
            raise MemreelError(f"{path} must give a rising frame number for each of {count} poses.")
        return numbers

    @cached_property
    def intrinsics(self) -> Floats:
        count, path = len(self.poses), self._part("intrinsics.npy")
        if path is None:
            raise NotApplicableError("The video has no intrinsics.npy. Run ViPE on it first.")
        matrices = read_array(path).astype(np.float64)
        if matrices.shape not in ((3, 3), (1, 3, 3), (count, 3, 3)):
            raise MemreelError(
                f"{path} must hold one 3x3 matrix, or one for each of {count} poses."
            )
        return np.broadcast_to(matrices, (count, 3, 3))

    @cached_property
    def _depth(self) -> tuple[NDArray[Any], NDArray[Any]]:
        count, path, masks = len(self.poses), *map(self._part, _BESIDE_POSES[1:3])
        if path is None:
            raise NotApplicableError("The video has no depth_metric.npy. Run ViPE on it first.")
        depth = read_array(path)
        valid = read_array(masks, ("mask",)) if masks else np.broadcast_to(True, depth.shape)
        if depth.ndim != 3 or len(depth) != count or valid.shape != depth.shape:
            raise MemreelError(f"{path} and its mask must hold one map for each of {count} poses.")
        return depth, valid

    def _seen(self, index: int) -> tuple[NDArray[Any], NDArray[Any], Floats]:
        """The rows, columns and depths of a thinned sample of one frame's valid pixels."""
        depth, valid = (part[index] for part in self._depth)
        rows, columns = np.nonzero(valid.astype(bool) & np.isfinite(depth) & (depth > 0))
        kept = evenly_spaced(len(rows), _POINTS_PER_FRAME) if len(rows) else []
        return rows[kept], columns[kept], depth[rows[kept], columns[kept]].astype(np.float64)

    def typical_depth(self) -> float | None:
        if not self.has_depth:
            return None
        samples = [self._seen(i)[2] for i in evenly_spaced(len(self.poses), _FRAMES_PER_CLOUD)]
        return float(np.median(depths)) if len(depths := np.concatenate(samples)) else None

    def cloud(self, first: int, last: int) -> Floats:
        """What the poses from `first` to `last` saw, as points in the world."""
        points = []
        for index in (first + step for step in evenly_spaced(last - first + 1, _FRAMES_PER_CLOUD)):
            rows, columns, depths = self._seen(index)
            (fx, _, cx), (_, fy, cy), _ = self.intrinsics[index]
            local = np.stack([(columns - cx) * depths / fx, (rows - cy) * depths / fy, depths], 1)
            points.append(local @ self.poses[index, :3, :3].T + self.poses[index, :3, 3])
        return np.concatenate(points)
