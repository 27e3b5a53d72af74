"""MemoBench's metrics, with the corrected ones beside them."""

from analysis.revisit.compute import RevisitMetric
from analysis.revisit.frames import hash_files
from analysis.revisit.memobench import appearance, camera, motion, reappearance, vqa
from analysis.revisit.memobench.case import ClipCase

PHASES = ("O", "H", "R", "ALL")
CAMERA = ("CameraControllability", "ATE_RotDeg", "TotalGT_RotDeg", "MeanRotErrorDeg")


def _by_phase(name: str) -> tuple[str, ...]:
    return tuple(f"GT_{phase}_{name}" for phase in PHASES)


def _pose_files(case: ClipCase) -> object:
    return hash_files(case.files.reference_poses, case.files.poses)


def _intrinsics_file(case: ClipCase) -> object:
    return hash_files(case.files.reference_intrinsics)


def _prompt(case: ClipCase) -> object:
    return case.files.prompt


def _ors_inputs(case: ClipCase) -> object:
    files = case.files
    return files.subject, files.story, hash_files(files.generated_images, files.ors_length)


def _question_files(case: ClipCase) -> object:
    return hash_files(case.files.questions, case.files.answers)


#: The reference's focal lengths, which every row includes whichever metrics are requested.
INTRINSICS = RevisitMetric(
    "intrinsics", ("fx", "fy"), camera.intrinsics, extra_inputs=_intrinsics_file
)
METRICS: list[RevisitMetric[ClipCase]] = [
    RevisitMetric(
        "aesthetic", ("AestheticScore",), appearance.aesthetic, ("aesthetic_gelu",), revision=2
    ),
    RevisitMetric("image_quality", ("ImageQuality",), appearance.image_quality, ("clipiqa",)),
    RevisitMetric("laplacian", ("ImageQualityLaplacian",), appearance.sharpness),
    RevisitMetric("motion", ("TemporalScore",), motion.smoothness, ("raft",)),
    RevisitMetric(
        "motion_aligned", ("MotionSmoothnessAligned",), motion.aligned_smoothness, ("raft",)
    ),
    RevisitMetric(
        "identity", ("ObjIdentityMean", "ObjIdentityMin"), appearance.identity, ("dino",)
    ),
    RevisitMetric(
        "geometry",
        ("GeoConsistencyMean", "GeoConsistencyMin"),
        appearance.geometry,
        ("depth",),
        revision=2,
    ),
    RevisitMetric(
        "camera", (*CAMERA, "CameraTracking"), camera.camera, ("poses",), _pose_files, revision=2
    ),
    INTRINSICS,
    RevisitMetric(
        "image_reward", ("ImageRewardScore",), appearance.image_reward, ("reward",), _prompt
    ),
    RevisitMetric(
        "revisit_sim", ("GTRevisitSim",), appearance.revisit_similarity, ("clip",), revision=2
    ),
    RevisitMetric("psnr", _by_phase("PSNR"), appearance.psnr, revision=2),
    RevisitMetric("ssim", _by_phase("SSIM"), appearance.ssim, revision=2),
    RevisitMetric("lpips", _by_phase("LPIPS"), appearance.lpips, ("lpips",), revision=2),
    RevisitMetric("ors", ("ORS",), reappearance.ors, ("sam",), _ors_inputs),
    RevisitMetric(
        "ors_same_object",
        ("ORS_SameObject",),
        reappearance.same_object,
        ("sam", "dino"),
        _ors_inputs,
    ),
    RevisitMetric("vqa", tuple(vqa.DIMENSIONS.values()), vqa.vqa, ("vlm",), _question_files),
]
#: The leaderboard's names for the metrics behind its composite columns.
ALIASES = {
    "visualquality": ("aesthetic", "image_quality"),
    "motionsmoothness": ("motion",),
    "objidentityconsistency": ("identity",),
    "geo3dconsistency": ("geometry",),
}
