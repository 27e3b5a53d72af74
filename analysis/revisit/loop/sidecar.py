"""ViPE's output as WorldAtlas exports it: a folder of arrays beside the video."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memreel.common.errors import MemreelError
from stories.camera.poses import (
    UNNAMED,
    Floats,
    Numbers,
    camera_matrices,
    checked_frame_numbers,
    read_array,
    read_trajectory,
)

_COMPANION_FILES = (
    "intrinsics.npy",
    "depth_metric.npy",
    "depth_valid_mask.npz",
    "frame_indices.npy",
)


class Sidecar:
    def __init__(self, poses: Path, is_loose: bool) -> None:
        """Find the files next to a pose file. A loose one, in a shared folder, has none."""
        self._poses = poses
        self._intrinsics, self._depth, self._mask, self._indices = map(
            poses.with_name, _COMPANION_FILES
        )
        companions = (
            [] if is_loose else [*filter(Path.is_file, map(poses.with_name, _COMPANION_FILES))]
        )
        self.files: list[Path | None] = [poses, *companions]
        self.has_intrinsics, self.has_depth = (
            self._intrinsics in companions,
            self._depth in companions,
        )

    @classmethod
    def of(cls, video: Path) -> "Sidecar | None":
        parent, stem = video.parent, video.stem
        folders = (parent / "annotations_vipe" / f"{stem}_vipe_ann", parent / f"{stem}_vipe_ann")
        names = ("poses_c2w.npy", "poses.npy", "camera_poses.npy")
        candidates = [folder / name for folder in folders for name in names]
        candidates += [parent / f"{stem}_poses_c2w.npy", parent / f"{stem}_poses.npy"]
        return next(
            (cls(path, path.parent == parent) for path in candidates if path.is_file()), None
        )

    def poses(self) -> Floats:
        return read_trajectory(self._poses).poses

    @cached_property
    def frame_numbers(self) -> Numbers:
        count = len(self.poses())
        if self._indices not in self.files:
            return np.arange(count)
        return checked_frame_numbers(read_array(self._indices), count, self._indices)

    def intrinsics(self) -> Floats:
        count, path = len(self.frame_numbers), self._intrinsics
        matrices = camera_matrices(read_array(path), path)
        if len(matrices) not in (1, count):
            raise MemreelError(f"{path} must hold one camera, or one for each of {count} poses.")
        return np.broadcast_to(matrices, (count, 3, 3))

    @cached_property
    def _maps(self) -> tuple[NDArray[Any], NDArray[Any]]:
        count, depth = len(self.frame_numbers), read_array(self._depth)
        is_masked = self._mask in self.files
        valid = (
            read_array(self._mask, ("mask", UNNAMED))
            if is_masked
            else np.broadcast_to(True, depth.shape)
        )
        if depth.ndim != 3 or len(depth) != count or valid.shape != depth.shape:
            raise MemreelError(
                f"{self._depth} and its mask must hold one map for each of {count} poses."
            )
        return depth, valid

    def depth(self, index: int) -> NDArray[Any]:
        depth, valid = self._maps
        return np.where(valid[index], depth[index], 0)
