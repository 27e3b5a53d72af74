"""How closely the generated camera turns as the reference camera did."""

from typing import Any

import numpy as np

from analysis.revisit.measuring import Values
from analysis.revisit.memobench.case import ClipCase
from analysis.revisit.poses import Floats, angle, read_poses
from stories.errors import MemreelError

_LEAST_TURN_DEGREES = 10.0
_LEAST_RMS_DEGREES = 5.0


def camera(case: ClipCase, estimator: Any) -> Values:
    if not case.files.reference_poses.is_file():
        raise MemreelError("The reference's poses are missing from --data.")
    reference = read_poses(case.files.reference_poses)
    if case.files.poses:
        return camera_scores(reference, read_poses(case.files.poses))
    poses, (fx, fy) = estimator.track([case.image(i) for i in range(case.phases.frames)])
    return camera_scores(reference, poses) | {"fx": fx, "fy": fy}


def camera_scores(reference: Floats, estimate: Floats) -> Values:
    if len(estimate) < 2:
        raise MemreelError("A camera track needs two poses or more.")
    last, steps = len(reference) - 1, len(estimate) - 1
    wanted = reference[[round(i * last / steps) for i in range(steps + 1)], :3, :3]
    made = estimate[:, :3, :3]
    error = _rms(angle(wanted[0] @ made[0].T @ made, wanted))
    total = float(angle(wanted[0], wanted[-1]))
    frozen_error = _rms(angle(wanted[0], wanted))
    # Against a camera that barely turns, rotation cannot tell a good model from a frozen one.
    tracking = max(0, 1 - error / frozen_error) if frozen_error >= _LEAST_RMS_DEGREES else None
    return {
        "CameraControllability": max(0.0, 1 - error / max(total, _LEAST_TURN_DEGREES)),
        "ATE_RotDeg": round(error, 3),
        "TotalGT_RotDeg": round(total, 3),
        "MeanRotErrorDeg": round(float(angle(_turns(wanted), _turns(made)).mean()), 3),
        "CameraTracking": None if tracking is None else 100.0 * tracking,
    }


def _rms(degrees: Floats) -> float:
    return float(np.sqrt(np.mean(degrees**2)))


def _turns(rotations: Floats) -> Floats:
    return rotations[:-1].transpose(0, 2, 1) @ rotations[1:]
