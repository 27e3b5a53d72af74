"""Camera-to-world poses, and the array files that hold them."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memreel.common.errors import MemreelError, short_list
from memreel.common.sheets import read_sheet

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]

MAX_POSES = 20_000
#: What `np.savez` calls an array that was given no name.
UNNAMED = "arr_0"
_C2W_KEYS = ("cam_c2w", "poses_c2w", "c2w", "c2ws", "cam2world", "cam_to_world", "camera_to_world")
_W2C_KEYS = ("cam_w2c", "poses_w2c", "w2c", "w2cs", "world2cam", "world_to_cam", "world_to_camera")
#: Keys read as camera-to-world. `extrinsic` is excluded: VGGT and WBench use opposite conventions.
_GENERIC_KEYS = ("poses", "pose", "camera_poses", "cam_poses", "trajectory", "data", UNNAMED)
_FRAME_KEYS = ("inds", "indices", "frame_indices", "frame_ids", "frame_idx", "frame_numbers")
#: Tolerates rotations stored in bfloat16 or with two decimals.
_ROTATION_TOLERANCE = 0.02
_HOW_TO_SAVE = "np.savez(FILE, c2w=...), or w2c=... for world-to-camera matrices"
_ENGINE_COLUMNS = ("loc_x", "loc_y", "loc_z", "rot_x", "rot_y", "rot_z")


def angle(first: Floats, second: Floats) -> Floats:
    """Return the angle in degrees between the poses' rotations. The inputs broadcast."""
    trace = np.einsum("...ij,...ij->...", first[..., :3, :3], second[..., :3, :3])
    degrees: Floats = np.degrees(np.arccos(np.clip((trace - 1) / 2, -1, 1)))
    return degrees


@dataclass(frozen=True)
class Trajectory:
    """A file's camera-to-world matrices, with their frame numbers if it has any."""

    path: Path
    poses: Floats
    frame_numbers: Numbers | None = None

    def every_frame(self) -> Floats:
        """Return a pose for each frame from the first to the last, interpolated across gaps."""
        numbers = self.frame_numbers
        if numbers is None or (count := numbers[-1] - numbers[0] + 1) == len(numbers):
            return self.poses
        if count > MAX_POSES:
            raise MemreelError(f"{self.path} spans over {MAX_POSES:,} frames. Give a shorter path.")
        from scipy.spatial.transform import Rotation, Slerp

        frames, poses = numbers[0] + np.arange(count), np.tile(np.eye(4), (count, 1, 1))
        rotations = Slerp(numbers, Rotation.from_matrix(self.poses[:, :3, :3]))
        poses[:, :3, :3] = rotations(frames).as_matrix()
        for axis in range(3):
            poses[:, axis, 3] = np.interp(frames, numbers, self.poses[:, axis, 3])
        return poses


def read_trajectory(path: Path) -> Trajectory:
    """Read rigid transforms from `.npy`, from `.npz` by key, or from MemoBench's CSV."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return Trajectory(path, read_engine_poses(path))
    if suffix == ".npy":
        return Trajectory(path, _validate_rigid(read_array(path), str(path)))
    if suffix != ".npz":
        raise MemreelError(
            f"{path} is not an .npy or .npz file. Save its poses with {_HOW_TO_SAVE}. For "
            "RealEstate10K, that is w2c=np.loadtxt(TXT, skiprows=1)[:, 7:].reshape(-1, 3, 4)."
        )
    if not (key := _first_key(path, (*_C2W_KEYS, *_W2C_KEYS, *_GENERIC_KEYS))):
        raise MemreelError(
            f"{path} holds {_describe_contents(path)}, and no name says whether the poses are "
            f"c2w or w2c. Save them with {_HOW_TO_SAVE}, such as VGGT's extrinsic."
        )
    poses = _validate_rigid(read_array(path, [key]), f"{key} in {path}")
    poses = np.linalg.inv(poses).astype(np.float64) if key in _W2C_KEYS else poses
    return Trajectory(path, poses, stored_frame_numbers(path, len(poses)))


def check_pose_convention(path: Path) -> None:
    """Reject a file whose name suggests world-to-camera, unless its key gives the convention."""
    if re.search(r"w2c|world(2|to)cam|extrinsic|viewmat", _normalise_key(path.stem)) and not (
        path.suffix.lower() == ".npz" and _first_key(path, (*_C2W_KEYS, *_W2C_KEYS))
    ):
        raise MemreelError(
            f"The name of {path} suggests world-to-camera matrices. State the convention: "
            f"save them with {_HOW_TO_SAVE}."
        )


def _validate_rigid(array: NDArray[Any], source: str) -> Floats:
    """Return 4x4 or 3x4 matrices as 4x4, if each is a rotation and a translation."""
    if array.shape[1:] not in ((4, 4), (3, 4)) or not 0 < len(array) <= MAX_POSES:
        raise MemreelError(
            f"{source} has shape {array.shape}. Give 1 to {MAX_POSES:,} matrices of 4x4 or 3x4."
        )
    poses = np.tile(np.eye(4), (len(array), 1, 1))
    poses[:, : array.shape[1]] = array

    def require(is_valid: NDArray[Any], reason: str) -> None:
        if not is_valid.all():
            pose = np.argwhere(~is_valid)[0, 0]
            raise MemreelError(f"{source}: pose {pose} is not a rigid transform, as {reason}.")

    require(np.isfinite(poses), "it is not finite. Estimate it again")
    require(
        np.abs(poses[:, 3] - (0, 0, 0, 1)) < 1e-4,
        "its last row is not 0, 0, 0, 1. If that is the position, transpose each matrix",
    )
    rotations = poses[:, :3, :3]
    require(
        np.abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)) < _ROTATION_TOLERANCE,
        "it scales or shears. Take any scale or intrinsics out of its rotation",
    )
    require(
        np.linalg.det(rotations) > 0,
        "it mirrors. Convert it to right-handed axes: x right, y down, z ahead",
    )
    poses[:, 3] = (0, 0, 0, 1)
    return poses


def read_array(path: Path, keys: Sequence[str] = ()) -> NDArray[Any]:
    """Memory-map an `.npy`, or read the first of `keys` in an `.npz`. Pickles are rejected."""
    array: NDArray[Any]
    if path.suffix.lower() == ".npy":
        with _wrap_read_errors(path):
            array = np.lib.format.open_memmap(path, "r")
    elif key := _first_key(path, keys):
        with _wrap_read_errors(path), np.load(path, allow_pickle=False) as archive:
            array = np.asarray(archive[_archive_keys(path)[_normalise_key(key)]])
    else:
        raise MemreelError(
            f"{path} holds {_describe_contents(path)}, and no {' or '.join(keys)}. "
            "Save it under that name."
        )
    if array.dtype.kind not in "fiub":
        raise MemreelError(f"{path} holds {array.dtype}, not numbers. Replace it.")
    return array


@contextmanager
def _wrap_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise MemreelError(f"{path} is not a NumPy file of numbers. Replace it.") from error


def _normalise_key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _archive_keys(path: Path) -> dict[str, str]:
    """Return the names of an archive's arrays, by their normalised form."""
    with _wrap_read_errors(path), zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
    return {_normalise_key(name): name for name in names}


def _first_key(path: Path, keys: Sequence[str]) -> str | None:
    """Return the first of `keys` in an archive. `UNNAMED` matches only if it is the sole array."""
    present = _archive_keys(path)
    usable = (key for key in keys if key != UNNAMED or len(present) == 1)
    return next((key for key in usable if _normalise_key(key) in present), None)


def _describe_contents(path: Path) -> str:
    return short_list([*_archive_keys(path).values()]) or "nothing"


def checked_frame_numbers(numbers: NDArray[Any], count: int, path: Path) -> Numbers:
    is_whole = numbers.shape == (count,) and np.isfinite(numbers).all() and not (numbers % 1).any()
    if not is_whole or numbers[0] < 0 or (numbers[1:] <= numbers[:-1]).any():
        raise MemreelError(f"{path} must give a rising frame number for each of {count} entries.")
    return numbers.astype(np.int64)


def stored_frame_numbers(path: Path, count: int) -> Numbers | None:
    """Read an archive's frame numbers, if any. ViPE omits the frames that it cannot solve."""
    key = _first_key(path, _FRAME_KEYS)
    return checked_frame_numbers(read_array(path, [key]), count, path) if key else None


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


def read_engine_poses(path: Path) -> Floats:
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
