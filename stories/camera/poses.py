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
_TO_WORLD = ("cam_c2w", "poses_c2w", "c2w", "c2ws", "cam2world", "cam_to_world", "camera_to_world")
_TO_CAMERA = ("cam_w2c", "poses_w2c", "w2c", "w2cs", "world2cam", "world_to_cam", "world_to_camera")
#: A pose is camera-to-world. `extrinsic` is not here, since VGGT and WBench mean opposites by it.
_PLAIN = ("poses", "pose", "camera_poses", "cam_poses", "trajectory", "data", UNNAMED)
_FRAME_KEYS = ("inds", "indices", "frame_indices", "frame_ids", "frame_idx", "frame_numbers")
#: Allows for bfloat16, and for two decimals.
_ROUNDING = 0.02
_HOW_TO_SAVE = "np.savez(FILE, c2w=...), or w2c=... for world-to-camera matrices"
_ENGINE_COLUMNS = ("loc_x", "loc_y", "loc_z", "rot_x", "rot_y", "rot_z")


def angle(first: Floats, second: Floats) -> Floats:
    """Return the degrees between the rotations of poses, which broadcast."""
    trace = np.einsum("...ij,...ij->...", first[..., :3, :3], second[..., :3, :3])
    degrees: Floats = np.degrees(np.arccos(np.clip((trace - 1) / 2, -1, 1)))
    return degrees


@dataclass(frozen=True)
class Trajectory:
    """The camera-to-world matrices of a file, and their frames where it names them."""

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
    """Read rigid transforms from `.npy`, from `.npz` by their name, or from MemoBench's CSV."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return Trajectory(path, engine_poses(path))
    if suffix == ".npy":
        return Trajectory(path, _rigid(read_array(path), str(path)))
    if suffix != ".npz":
        raise MemreelError(
            f"{path} is not an .npy or .npz file. Save its poses with {_HOW_TO_SAVE}. For "
            "RealEstate10K, that is w2c=np.loadtxt(TXT, skiprows=1)[:, 7:].reshape(-1, 3, 4)."
        )
    if not (key := _first_key(path, (*_TO_WORLD, *_TO_CAMERA, *_PLAIN))):
        raise MemreelError(
            f"{path} holds {_contents(path)}, and no name there says which way the poses map. "
            f"Save them with {_HOW_TO_SAVE}, such as VGGT's extrinsic."
        )
    poses = _rigid(read_array(path, [key]), f"{key} in {path}")
    poses = np.linalg.inv(poses).astype(np.float64) if key in _TO_CAMERA else poses
    return Trajectory(path, poses, stored_frame_numbers(path, len(poses)))


def refuse_inverse_by_name(path: Path) -> None:
    """Refuse a user's file whose own name is the only sign that it may be world-to-camera."""
    if re.search(r"w2c|world(2|to)cam|extrinsic|viewmat", _normalised(path.stem)) and not (
        path.suffix.lower() == ".npz" and _first_key(path, (*_TO_WORLD, *_TO_CAMERA))
    ):
        raise MemreelError(
            f"By its name, {path} may hold world-to-camera matrices. Say which way they map: "
            f"save them with {_HOW_TO_SAVE}."
        )


def _rigid(array: NDArray[Any], source: str) -> Floats:
    """Return 4x4 or 3x4 matrices as 4x4, if each is a rotation and a translation."""
    if array.shape[1:] not in ((4, 4), (3, 4)) or not 0 < len(array) <= MAX_POSES:
        raise MemreelError(
            f"{source} has shape {array.shape}. Give 1 to {MAX_POSES:,} matrices of 4x4 or 3x4."
        )
    poses = np.tile(np.eye(4), (len(array), 1, 1))
    poses[:, : array.shape[1]] = array

    def require(holds: NDArray[Any], fault: str) -> None:
        if not holds.all():
            pose = np.argwhere(~holds)[0, 0]
            raise MemreelError(f"{source}: pose {pose} is not a rigid transform, as {fault}.")

    require(np.isfinite(poses), "it is not finite. Estimate it again")
    require(
        np.abs(poses[:, 3] - (0, 0, 0, 1)) < 1e-4,
        "its last row is not 0, 0, 0, 1. If that is the position, transpose each matrix",
    )
    rotations = poses[:, :3, :3]
    require(
        np.abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)) < _ROUNDING,
        "it scales or shears. Take any scale or intrinsics out of its rotation",
    )
    require(
        np.linalg.det(rotations) > 0,
        "it mirrors. Convert it to right-handed axes: x right, y down, z ahead",
    )
    poses[:, 3] = (0, 0, 0, 1)
    return poses


def read_array(path: Path, keys: Sequence[str] = ()) -> NDArray[Any]:
    """Map an `.npy` file, or read the first of these keys in an `.npz`. Pickles are refused."""
    array: NDArray[Any]
    if path.suffix.lower() == ".npy":
        with _reading(path):
            array = np.lib.format.open_memmap(path, "r")
    elif key := _first_key(path, keys):
        with _reading(path), np.load(path, allow_pickle=False) as archive:
            array = np.asarray(archive[_keys(path)[_normalised(key)]])
    else:
        raise MemreelError(
            f"{path} holds {_contents(path)}, and no {' or '.join(keys)}. Save it under that name."
        )
    if array.dtype.kind not in "fiub":
        raise MemreelError(f"{path} holds {array.dtype}, not numbers. Replace it.")
    return array


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise MemreelError(f"{path} is not a NumPy file of numbers. Replace it.") from error


def _normalised(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _keys(path: Path) -> dict[str, str]:
    """Return the names of an archive's arrays, by their normalised form."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
    return {_normalised(name): name for name in names}


def _first_key(path: Path, keys: Sequence[str]) -> str | None:
    """Return the first of these that an archive has. Only a lone array needs no name."""
    present = _keys(path)
    usable = (key for key in keys if key != UNNAMED or len(present) == 1)
    return next((key for key in usable if _normalised(key) in present), None)


def _contents(path: Path) -> str:
    return short_list([*_keys(path).values()]) or "nothing"


def checked_frame_numbers(numbers: NDArray[Any], count: int, path: Path) -> Numbers:
    is_whole = numbers.shape == (count,) and np.isfinite(numbers).all() and not (numbers % 1).any()
    if not is_whole or numbers[0] < 0 or (numbers[1:] <= numbers[:-1]).any():
        raise MemreelError(f"{path} must give a rising frame number for each of {count} entries.")
    return numbers.astype(np.int64)


def stored_frame_numbers(path: Path, count: int) -> Numbers | None:
    """Read the frames that an archive's entries belong to. ViPE omits those it cannot solve."""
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
