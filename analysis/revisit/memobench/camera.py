"""How closely the generated camera's rotation follows the reference camera's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from analysis.revisit.compute import Values
from analysis.revisit.memobench.case import ClipCase
from memreel.common.errors import MemreelError
from stories.camera.poses import (
    Floats,
    angle,
    camera_matrices,
    read_array,
    read_trajectory,
)

_MIN_TURN_DEGREES = 10.0
_MIN_RMS_DEGREES = 5.0


def camera(case: ClipCase, estimator: Any) -> Values:
    if not case.files.reference_poses.is_file():
        raise MemreelError("The reference's poses are missing from --data.")
    reference = read_trajectory(case.files.reference_poses).every_frame()
    frames, path = case.phases.frames, case.files.poses
    if path is None:
        return camera_scores(reference, estimator.track([*map(case.image, range(frames))])[0])
    estimate = read_trajectory(path)
    poses, numbers = estimate.poses, estimate.frame_numbers
    if numbers is None:
        note = f"{len(poses)} poses without frame numbers were spread evenly over {frames} frames."
        scores = camera_scores(reference, poses)
    elif numbers[-1] < frames:
        note = f"The camera is scored on the {len(poses)} of {frames} frames that have a pose."
        scores = camera_scores(reference, poses, (numbers.tolist(), frames))
    else:
        raise MemreelError(f"{path} has a pose for frame {numbers[-1]} of {frames}. Check --poses.")
    return scores | ({"note": note} if len(poses) != frames else {})


def intrinsics(case: ClipCase) -> Values:
    """Read the reference's focal lengths, in its first frame."""
    path = case.files.reference_intrinsics
    if not path.is_file():
        return {}
    first = camera_matrices(read_array(path, ("intrinsic",)), path)[0]
    return {"fx": round(float(first[0, 0]), 2), "fy": round(float(first[1, 1]), 2)}


def camera_scores(
    reference: Floats, estimate: Floats, solved: tuple[Sequence[int], int] | None = None
) -> Values:
    """Score a camera track. `solved` is (frames that have an estimate, total frame count)."""
    if len(estimate) < 2:
        raise MemreelError("A camera track needs two poses or more.")
    numbers, frames = solved or (range(len(estimate)), len(estimate))
    target = reference[[round(i * (len(reference) - 1) / (frames - 1)) for i in numbers], :3, :3]
    predicted = estimate[:, :3, :3]
    error = _rms(angle(target[0] @ predicted[0].T @ predicted, target))
    total = float(angle(reference[0], reference[-1]))
    frozen_error = _rms(angle(target[0], target))
    # Against a camera that barely turns, rotation cannot tell a good model from a frozen one.
    tracking = max(0, 1 - error / frozen_error) if frozen_error >= _MIN_RMS_DEGREES else None
    return {
        "CameraControllability": max(0.0, 1 - error / max(total, _MIN_TURN_DEGREES)),
        "ATE_RotDeg": round(error, 3),
        "TotalGT_RotDeg": round(total, 3),
        "MeanRotErrorDeg": round(
            float(angle(_relative_rotations(target), _relative_rotations(predicted)).mean()), 3
        ),
        "CameraTracking": None if tracking is None else 100.0 * tracking,
    }


def _rms(degrees: Floats) -> float:
    return float(np.sqrt(np.mean(degrees**2)))


def _relative_rotations(rotations: Floats) -> Floats:
    return rotations[:-1].transpose(0, 2, 1) @ rotations[1:]
