"""MemoBench's metrics, with the corrected ones beside them."""

from analysis.revisit.measuring import Metric
from analysis.revisit.memobench import appearance, camera, motion, reappearance, vqa
from analysis.revisit.memobench.case import ClipCase

PHASES = ("O", "H", "R", "ALL")
CAMERA = ("CameraControllability", "ATE_RotDeg", "TotalGT_RotDeg", "MeanRotErrorDeg", "fx", "fy")


def _by_phase(name: str) -> tuple[str, ...]:
    return tuple(f"GT_{phase}_{name}" for phase in PHASES)


METRICS: list[Metric[ClipCase]] = [
    Metric("aesthetic", ("AestheticScore",), appearance.aesthetic, ("aesthetic",)),
    Metric("image_quality", ("ImageQuality",), appearance.image_quality, ("clipiqa",)),
    Metric("laplacian", ("ImageQualityLaplacian",), appearance.sharpness),
    Metric("motion", ("TemporalScore",), motion.smoothness, ("raft",)),
    Metric("motion_aligned", ("MotionSmoothnessAligned",), motion.aligned_smoothness, ("raft",)),
    Metric("identity", ("ObjIdentityMean", "ObjIdentityMin"), appearance.identity, ("dino",)),
    Metric(
        "geometry", ("GeoConsistencyMean", "GeoConsistencyMin"), appearance.geometry, ("depth",)
    ),
    Metric("camera", (*CAMERA, "CameraTracking"), camera.camera, ("poses",)),
    Metric("image_reward", ("ImageRewardScore",), appearance.image_reward, ("reward",)),
    Metric("revisit_sim", ("GTRevisitSim",), appearance.revisit_similarity, ("clip",)),
    Metric("psnr", _by_phase("PSNR"), appearance.psnr),
    Metric("ssim", _by_phase("SSIM"), appearance.ssim),
    Metric("lpips", _by_phase("LPIPS"), appearance.lpips, ("lpips",)),
    Metric("ors", ("ORS",), reappearance.ors, ("sam",)),
    Metric("ors_same_object", ("ORS_SameObject",), reappearance.same_object, ("sam", "dino")),
    Metric("vqa", tuple(vqa.DIMENSIONS.values()), vqa.vqa, ("vlm",)),
]
#: The leaderboard's names for the metrics behind its composite columns.
ALIASES = {
    "visualquality": ("aesthetic", "image_quality"),
    "motionsmoothness": ("motion",),
    "objidentityconsistency": ("identity",),
    "geo3dconsistency": ("geometry",),
}
