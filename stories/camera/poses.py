"""Camera-to-world poses, and the array files that hold them."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stories.errors import MemreelError
from stories.sheets import read_sheet

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]

MAX_POSES = 20_000
_FRAME_KEYS = ("inds", "frame_indices")
_ENGINE_COLUMNS = ("loc_x", "loc_y", "loc_z", "rot_x", "rot_y", "rot_z")


def angle(first: Floats, second: Floats) -> Floats:
    """Return the degrees between the rotations of poses, which broadcast."""
    trace = np.einsum("...ij,...ij->...", first[..., :3, :3], second[..., :3, :3])
    degrees: Floats = np.degrees(np.arccos(np.clip((trace - 1) / 2, -1, 1)))
    return degrees


def read_array(path: Path, keys: Sequence[str] = (), or_first: bool = True) -> NDArray[Any]:
    """Map an `.npy` file, or read the first of these keys in an `.npz`. Pickles are refused."""
    try:
        if path.suffix.lower() == ".npy":
            array: NDArray[Any] = np.load(path, mmap_mode="r", allow_pickle=False)
        else:
            with np.load(path, allow_pickle=False) as archive:
                names = [key for key in keys if key in archive] + archive.files * or_first
                array = archive[names[0]]
    except (OSError, ValueError, EOFError, IndexError, TypeError, zipfile.BadZipFile) as error:
        wanted = f" with the key {keys[0]}" if keys and path.suffix == ".npz" else ""
        raise MemreelError(f"{path} is not a NumPy file of numbers{wanted}. Replace it.") from error
    if array.dtype.kind not in "fiub":
        raise MemreelError(f"{path} holds {array.dtype}, not numbers. Replace it.")
    return array


def read_poses(path: Path) -> Floats:
    if path.suffix.lower() == ".csv":
        return engine_poses(path)
    poses = read_array(path, ("cam_c2w", "poses_c2w", "poses", "data"))
    if (
        poses.ndim != 3
        or poses.shape[1:] not in ((4, 4), (3, 4))
        or not 0 < len(poses) <= MAX_POSES
    ):
        raise MemreelError(
            f"{path} has shape {poses.shape}. Give 1 to {MAX_POSES:,} camera-to-world 4x4 matrices."
        )
    whole = np.tile(np.eye(4), (len(poses), 1, 1))
    whole[:, :3] = poses[:, :3]
    rotations = whole[:, :3, :3]
    is_rigid = np.allclose(rotations @ rotations.transpose(0, 2, 1), np.eye(3), atol=0.05)
    if not (np.isfinite(whole).all() and is_rigid):
        raise MemreelError(
            f"{path} holds poses that are not finite and rigid. Estimate them again."
        )
    return whole


def checked_frame_numbers(numbers: NDArray[Any], count: int, path: Path) -> Numbers:
    is_whole = numbers.shape == (count,) and np.isfinite(numbers).all() and not (numbers % 1).any()
    if not is_whole or numbers[0] < 0 or (numbers[1:] <= numbers[:-1]).any():
        raise MemreelError(f"{path} must give a rising frame number for each of {count} entries.")
    return numbers.astype(np.int64)


def stored_frame_numbers(path: Path, count: int) -> Numbers | None:
    """Read the frames that an archive's entries belong to. ViPE omits those it cannot solve."""
    if path.suffix.lower() != ".npz":
        return None
    with zipfile.ZipFile(path) as archive:
        keys = [key for key in _FRAME_KEYS if f"{key}.npy" in archive.namelist()]
    return checked_frame_numbers(read_array(path, keys), count, path) if keys else None


def camera_matrices(values: NDArray[Any], path: Path) -> Floats:
    """Convert 3x3 matrices or rows of fx, fy, cx, cy to matrices: one, or one per frame."""
    if values.size and values.shape[-2:] == (3, 3):
        matrices = values.reshape(-1, 3, 3).astype(np.float64)
    elif values.size and values.shape[-1:] == (4,) and values.ndim <= 2:
        matrices = np.tile(np.eye(3), (values.size // 4, 1, 1))
        matrices[:, [0, 1, 0, 1], [0, 1, 2, 2]] = values
    else:
        raise MemreelError(f"{path} has shape {values.shape}. Give a pinhole camera's intrinsics.")
    if not (np.isfinite(matrices).all() and matrices[:, [0, 1], [0, 1]].all()):
        raise MemreelError(f"{path} holds no usable focal lengths. Estimate them again.")
    return matrices


def engine_poses(path: Path) -> Floats:
    """Read poses from the camera track that MemoBench's renderer exports."""
    from scipy.spatial.transform import Rotation

    rows = read_sheet(path, _ENGINE_COLUMNS)
    if not rows:
        raise MemreelError(f"{path} has a header and no rows. Replace it.")
    track = np.array([[row.number(column) for column in _ENGINE_COLUMNS] for row in rows])
    poses = np.tile(np.eye(4), (len(track), 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("xyz", -track[:, 3:]).as_matrix() @ np.diag([1, -1, -1])
    poses[:, :3, 3] = track[:, :3]
    return poses
