"""Visual similarity of a revisit to the first view, and its decay over time."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import cv2
import numpy as np
from PIL import Image

from analysis.revisit.compute import NotApplicableError, Values
from analysis.revisit.frames import Pixels
from analysis.revisit.loop.case import LoopCase
from analysis.revisit.pixels import clamp, ssim
from stories.camera.poses import Floats

_FULL_SCORE_SECONDS = 60
_GRID_SIZE = 41


def similarity(dino: Any, first: Pixels, second: Pixels) -> float:
    """Return the DINOv2 cosine similarity, rescaled to 0..1."""
    a, b = dino.embed_images([Image.fromarray(first), Image.fromarray(second)])
    return (float(a @ b) + 1) / 2


def _pair_fidelities(case: LoopCase, dino: Any) -> list[float]:
    if "fidelity" not in case.shared:
        views = map(case.views, case.scored_pairs())
        scores = (0.7 * similarity(dino, *pair) + 0.3 * clamp(ssim(*pair)) for pair in views)
        case.shared["fidelity"] = list(map(clamp, scores))
    return list(case.shared["fidelity"])


def revisit_fidelity(case: LoopCase, dino: Any) -> Values:
    return {"memory_revisit_fidelity": fmean(_pair_fidelities(case, dino))}


def half_life(case: LoopCase, dino: Any) -> Values:
    gaps = [pair.gap for pair in case.scored_pairs()]
    seconds = fitted_half_life(gaps, _pair_fidelities(case, dino))
    if seconds is None:
        raise NotApplicableError("Fidelity shows no reliable decay with the gap.")
    return {"memory_half_life": clamp(seconds / _FULL_SCORE_SECONDS), "seconds": seconds}


def fitted_half_life(gaps: Sequence[float], fidelities: Sequence[float]) -> float | None:
    """Fit `A·exp(-gap/τ) + c` by a grid search over c and a log-linear regression."""
    times, values = np.subtract(gaps, min(gaps)), np.array(fidelities)
    if len(values) < 5 or not times.max() or np.ptp(values) < 0.02:
        return None
    max_floor = max(values.min() - 1e-6, 0)

    def best_between(low: float, high: float) -> tuple[float, float, float]:
        floors = np.linspace(max(low, 0), min(high, max_floor), _GRID_SIZE).tolist()
        return max(((*_fit_decay(times, values, c), c) for c in floors), key=lambda fit: fit[0])

    coarse = best_between(0, max_floor)
    step = max_floor / (_GRID_SIZE - 1)
    fine = best_between(coarse[2] - step, coarse[2] + step) if coarse[0] > -math.inf else coarse
    r_squared, decay, _ = fine if fine[0] > coarse[0] else coarse
    return decay * math.log(2) if r_squared >= 0.3 else None


def _fit_decay(times: Floats, values: Floats, floor: float) -> tuple[float, float]:
    """Fit the decay above a floor, and return R² on the values themselves, and τ."""
    if (values - floor).min() <= 1e-9:
        return -math.inf, 0
    slope, intercept = np.polyfit(times, np.log(values - floor), 1)
    if slope >= 0 or -1 / slope > 10 * times.max():
        return -math.inf, 0
    residuals = values - (np.exp(intercept + slope * times) + floor)
    return 1 - float(np.mean(residuals**2) / values.var()), float(-1 / slope)


def _colour_terms(first: Pixels, second: Pixels) -> list[float]:
    a, b = (cv2.cvtColor(f, cv2.COLOR_RGB2LAB).mean(axis=(0, 1)) for f in (first, second))
    return [math.exp(-abs(a[0] - b[0]) * 100 / 255 / 6), math.exp(-math.dist(a[1:], b[1:]) / 8)]


def colour_recovery(case: LoopCase) -> Values:
    views = map(case.views, case.scored_pairs())
    return {"memory_colour_recovery": fmean(fmean(_colour_terms(*pair)) for pair in views)}


def rendering_recovery(case: LoopCase, vgg: Any) -> Values:
    scores = (
        fmean([*_colour_terms(*pair), math.exp(-vgg.style_distance(*pair) / 0.002)])
        for pair in map(case.views, case.scored_pairs())
    )
    return {"memory_rendering_recovery": fmean(scores)}
