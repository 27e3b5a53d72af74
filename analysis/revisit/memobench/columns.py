"""From raw scores to MemoBench's columns, with its rounding."""

from collections.abc import Iterable, Mapping

from analysis.revisit.memobench.metrics import CAMERA, INTRINSICS, PHASES
from analysis.revisit.memobench.vqa import DIMENSIONS

Numbers = dict[str, float | None]

_SCORES = (
    "TemporalScore", "AestheticScore", "ImageQuality", "ObjIdentityMean", "ObjIdentityMin",
    "GeoConsistencyMean", "GeoConsistencyMin", "ImageRewardScore", "GTRevisitSim",
)  # fmt: skip
_AS_PERCENT = (*_SCORES, "CameraControllability")
_OVERWRITTEN = ("ImageRewardScore", "GTRevisitSim", "CameraControllability")
_COMPOSITES = {
    "MotionSmoothness": {"TemporalScore": 1.0},
    "VisualQuality": {"AestheticScore": 0.5, "ImageQuality": 0.5},
    "Geo3DConsistency": {"GeoConsistencyMean": 0.7, "GeoConsistencyMin": 0.3},
    "ObjIdentityConsistency": {"ObjIdentityMean": 0.7, "ObjIdentityMin": 0.3},
}
FACTS = ("id", "scene", "data_type", "num_frames", "h_start", "r_start", "gt_frames")
#: The columns of its `eval_*.csv`, in order.
PUBLISHED = (
    *FACTS,
    *_SCORES,
    *(f"GT_{phase}_{name}" for phase in PHASES for name in ("PSNR", "SSIM", "LPIPS")),
    *CAMERA,
    *INTRINSICS.columns,
    "error",
    *(f"{name}_pct" for name in _AS_PERCENT),
    *_COMPOSITES,
)
LEADERBOARD = (
    "VisualQuality", "MotionSmoothness", "ObjIdentityConsistency", "Geo3DConsistency",
    "CameraControllability", "ImageRewardScore", "ORS", "GT_ALL_PSNR", "GT_ALL_SSIM",
    "GT_ALL_LPIPS", *DIMENSIONS.values(),
)  # fmt: skip
CORRECTED = ("CameraTracking", "MotionSmoothnessAligned", "ORS_SameObject")
#: What is measured on the reappeared phase alone.
REAPPEARED = (
    "GT_R_PSNR", "GT_R_SSIM", "GT_R_LPIPS", "GTRevisitSim", "ObjIdentityConsistency", "ORS",
    "ORS_SameObject",
)  # fmt: skip


def with_derived(raw: Mapping[str, float | None]) -> Numbers:
    """Add the `_pct` and composite columns. Each keeps the `@model` of what it is made from."""
    values = {column: None if v is None else round(v, 4) for column, v in raw.items()}
    percent: dict[str, tuple[str, float | None]] = {}
    for column, value in list(values.items()):
        name, suffix = split(column)
        if name in _AS_PERCENT:
            scale = 10 if name == "AestheticScore" else 100
            scaled = None if value is None else round(min(100, max(0, scale * value)), 1)
            percent[name], values[f"{name}_pct{suffix}"] = (suffix, scaled), scaled
            values[column] = scaled if name in _OVERWRITTEN else value
    for composite, weights in _COMPOSITES.items():
        if weights.keys() & percent.keys():
            suffixes, parts = zip(*(percent.get(name, ("", None)) for name in weights), strict=True)
            total = sum(w * (part or 0) for w, part in zip(weights.values(), parts, strict=True))
            column = composite + "".join(dict.fromkeys(suffixes))
            values[column] = None if None in parts else round(total, 2)
    return values


def split(column: str) -> tuple[str, str]:
    name, mark, model = column.partition("@")
    return name, mark + model


def ranked(columns: Iterable[str]) -> list[str]:
    order = (*LEADERBOARD, *CORRECTED)
    shown = {column for column in columns if split(column)[0] in order}
    return sorted(shown, key=lambda column: (order.index(split(column)[0]), column))
