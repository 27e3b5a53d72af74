"""What the revisit suites' columns mean, for tables and the report."""

from dataclasses import replace

from analysis.rates.metrics import MEMOBENCH, WORLD_ATLAS, Metric
from analysis.revisit.memobench.vqa import DIMENSIONS

_PHASES = {
    "O": "while the object is first in view",
    "H": "while the object is out of view",
    "R": "once the object is back",
    "ALL": "over the whole clip",
}

# fmt: off
_LOOP_METRICS = [
    Metric("memory_revisit_fidelity", "Revisit fidelity",
           "How like its first view a revisit looks, by DINOv2 (0.7) and SSIM (0.3)"),
    Metric("memory_geometric_closure", "Geometric closure",
           "Whether features seen twice lie where the poses say, in the views that can be matched"),
    Metric("memory_geometric_closure_all", "Geometric closure (all)",
           "Whether features seen twice lie where the poses say; 0 for views that do not match"),
    Metric("memory_return_gate", "Return gate", "Videos whose camera leaves and comes back"),
    Metric("memory_return_gate_strict", "Return gate (strict)",
           "The same, with movement measured against the depth of the scene"),
    Metric("memory_scene_f1", "Scene F1",
           "The agreement of the surfaces seen on the way out and on the way back"),
    Metric("memory_scene_f1_ungated", "Scene F1 (ungated)", "The same, also without a return"),
    Metric("memory_rendering_recovery", "Rendering recovery",
           "How well a revisit has its first view's brightness, colour and VGG style"),
    Metric("memory_colour_recovery", "Colour recovery",
           "How well a revisit has its first view's brightness and colour"),
    Metric("memory_half_life", "Half-life",
           "The time in which revisit fidelity fades by half, as a share of a minute"),
    Metric("scene_memory_f1", "Scene F1 (older)", "Scene F1 by WorldAtlas's earlier protocol"),
    Metric("memory_revisit_consistency", "Revisit consistency",
           "The likeness of the first and the last view, by WorldAtlas's earlier protocol"),
    Metric("long_sequence_aesthetic_quality", "Aesthetic quality", "LAION's score, over 10"),
    Metric("long_sequence_imaging_quality", "Imaging quality", "MUSIQ, over 100"),
    Metric("long_sequence_motion_smoothness", "Motion smoothness",
           "How well a frame is predicted from its two neighbours"),
    Metric("long_sequence_dynamic_degree", "Dynamic degree",
           "Two-second chunks in which the picture moves", None),
]
_MEMOBENCH_METRICS = [
    Metric("ORS", "Object reappearance", "How often and how surely SAM 3 finds the object again"),
    Metric("ORS_SameObject", "Object reappearance (same object)",
           "The same, weighted by its DINOv2 likeness to the object before it left"),
    Metric("ObjIdentityConsistency", "Object identity",
           "The DINOv2 likeness of the frames after the return to the first frame"),
    Metric("GTRevisitSim", "Revisit similarity", "CLIP's likeness to the reference, once back"),
    Metric("VisualQuality", "Visual quality", "The mean of LAION's aesthetic score and CLIP-IQA"),
    Metric("MotionSmoothness", "Motion smoothness", "How well optical flow predicts a frame"),
    Metric("MotionSmoothnessAligned", "Motion smoothness (aligned)",
           "The same, with the flow applied to the right frame"),
    Metric("Geo3DConsistency", "Depth consistency", "The likeness of consecutive depth maps"),
    Metric("CameraControllability", "Camera control",
           "How closely the camera turns as the reference does, against its net turn"),
    Metric("CameraTracking", "Camera tracking", "The same, against the error of a frozen camera"),
    Metric("ImageRewardScore", "ImageReward", "How well the frames fit the prompt"),
    *(
        Metric(f"GT_{phase}_{name}", f"{name} ({phase})", f"{name} against the reference, {when}",
               "lower" if name == "LPIPS" else "higher")
        for phase, when in _PHASES.items()
        for name in ("PSNR", "SSIM", "LPIPS")
    ),
]
# fmt: on
_METRICS_BY_KEY = {
    m.key: replace(m, group=WORLD_ATLAS, is_share="return_gate" in m.key) for m in _LOOP_METRICS
}
_METRICS_BY_KEY |= {m.key: replace(m, group=MEMOBENCH, is_share=False) for m in _MEMOBENCH_METRICS}


def definition(column: str) -> Metric | None:
    """Return a column's definition, labelled with its model if that is not the published one."""
    name, _, model = column.partition("@")
    if name in DIMENSIONS.values():
        description = "The share of a VLM's answers on this that favour the clip, from 0 to 100"
        return Metric(column, column, description, is_share=False, group=MEMOBENCH)
    if not (metric := _METRICS_BY_KEY.get(name)):
        return None
    return replace(metric, key=column, label=f"{metric.label} ({model})" if model else metric.label)
