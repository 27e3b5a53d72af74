"""ViPE's own output: `pose/NAME.npz`, `intrinsics/NAME.npz` and EXR files in `depth/NAME.zip`."""

import io
import zipfile
import zlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memreel.common.errors import MemreelError
from stories.camera.poses import (
    Floats,
    Numbers,
    camera_matrices,
    read_array,
    read_trajectory,
    stored_frame_numbers,
)

_DEFAULT_OUTPUT = "vipe_results"
_MAX_DEPTH_MAP_MIB = 256


def is_by_product(video: Path, source: Path) -> bool:
    """Return whether this is ViPE's visualisation, or its copy of a video below `source`."""
    output, kind = video.parent.parent, video.parent.name
    if not (output / "pose").is_dir():
        return False
    folders = (output, output.parent) if output.name == _DEFAULT_OUTPUT else (output,)
    originals = (
        path for folder in folders if folder.is_relative_to(source) for path in folder.iterdir()
    )
    is_copy = kind == "rgb" and any(p.stem == video.stem and p.is_file() for p in originals)
    return is_copy or kind in ("vipe", "vipe_aux_vis")


class VipeFiles:
    """ViPE's files for one video. As in WorldAtlas, only frames present in all files count."""

    def __init__(self, output: Path, name: str) -> None:
        self._poses = output / "pose" / f"{name}.npz"
        self._intrinsics = output / "intrinsics" / f"{name}.npz"
        self._depth = output / "depth" / f"{name}.zip"
        self.files: list[Path | None] = [self._poses, self._intrinsics, self._depth]
        self.has_intrinsics, self.has_depth = self._intrinsics.is_file(), self._depth.is_file()

    @classmethod
    def of(cls, video: Path) -> "VipeFiles | None":
        parent = video.absolute().parent
        outputs = [
            parent,
            parent / _DEFAULT_OUTPUT,
            *([parent.parent] if parent.name == "rgb" else []),
        ]
        candidates = (cls(output, video.stem) for output in outputs)
        return next((candidate for candidate in candidates if candidate._poses.is_file()), None)

    @cached_property
    def _poses_by_frame(self) -> dict[int, Floats]:
        return _by_frame(self._poses, read_trajectory(self._poses).poses)

    @cached_property
    def _intrinsics_by_frame(self) -> dict[int, Floats]:
        path = self._intrinsics
        return _by_frame(path, camera_matrices(read_array(path, ("data",)), path))

    @cached_property
    def _depth_by_frame(self) -> dict[int, zipfile.ZipInfo]:
        try:
            with zipfile.ZipFile(self._depth) as archive:
                entries = {Path(entry.filename).stem: entry for entry in archive.infolist()}
        except (OSError, zipfile.BadZipFile) as error:
            raise MemreelError(f"{self._depth} is damaged. Copy it again.") from error
        return {int(name): entry for name, entry in entries.items() if name.isdecimal()}

    @cached_property
    def frame_numbers(self) -> Numbers:
        shared = set(self._poses_by_frame)
        shared &= set(self._intrinsics_by_frame) if self.has_intrinsics else shared
        shared &= set(self._depth_by_frame) if self.has_depth else shared
        if not shared:
            raise MemreelError(f"{self._poses} shares no frame with its intrinsics and depth.")
        return np.array(sorted(shared))

    def poses(self) -> Floats:
        return np.stack([self._poses_by_frame[number] for number in self.frame_numbers])

    def intrinsics(self) -> Floats:
        return np.stack([self._intrinsics_by_frame[number] for number in self.frame_numbers])

    def depth(self, index: int) -> NDArray[Any]:
        import OpenEXR

        entry = self._depth_by_frame[self.frame_numbers[index]]
        if entry.file_size > _MAX_DEPTH_MAP_MIB * 2**20:
            raise MemreelError(
                f"{entry.filename} in {self._depth} is over {_MAX_DEPTH_MAP_MIB} MiB."
            )
        try:
            with zipfile.ZipFile(self._depth) as archive:
                return np.asarray(
                    OpenEXR.File(io.BytesIO(archive.read(entry))).channels()["Z"].pixels
                )
        except (RuntimeError, ValueError, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise MemreelError(
                f"{entry.filename} in {self._depth} is damaged, or has no channel Z."
            ) from error


def _by_frame(path: Path, entries: Floats) -> dict[int, Floats]:
    numbers = stored_frame_numbers(path, len(entries))
    return dict(
        zip(range(len(entries)) if numbers is None else numbers.tolist(), entries, strict=True)
    )
