"""The metrics of how the frames look: quality, identity, geometry and fidelity."""

import itertools
from collections.abc import Callable
from functools import lru_cache
from statistics import fmean
from typing import Any

import numpy as np
import scipy
from PIL import Image

from analysis.revisit import pixels
from analysis.revisit.compute import NotApplicableError, Values
from analysis.revisit.memobench.case import ClipCase
from analysis.revisit.memobench.phases import spaced_indices

SAMPLE_STEP = 4
SSIM_EPSILON = 1e-8
_TOP_PATCH_FRACTION = 0.4


def _sample_indices(case: ClipCase) -> range:
    return range(0, case.phases.frames, SAMPLE_STEP)


def aesthetic(case: ClipCase, scorer: Any) -> Values:
    return {
        "AestheticScore": 10 * scorer.mean_score([case.image(i) for i in _sample_indices(case)])
    }


def image_quality(case: ClipCase, scorer: Any) -> Values:
    return {"ImageQuality": scorer.mean_score([case.image(i) for i in _sample_indices(case)])}


def sharpness(case: ClipCase) -> Values:
    return {
        "ImageQualityLaplacian": fmean(
            pixels.sharpness(case.frame(i)) for i in _sample_indices(case)
        )
    }


def identity(case: ClipCase, dino: Any) -> Values:
    indices = [0, *spaced_indices(*case.phases.spans["R"], 9)]
    first, *later = dino.embed_patches([case.image(index) for index in indices])
    cosines = np.sort(np.clip((first * np.stack(later)).sum(axis=-1), 0, 1))
    best = cosines[:, -int(_TOP_PATCH_FRACTION * len(first)) :]
    return {"ObjIdentityMean": float(best.mean()), "ObjIdentityMin": float(best.min())}


def geometry(case: ClipCase, depth: Any) -> Values:
    def unit_map(index: int) -> Any:
        values = depth.relative_depth(case.image(index)).ravel()
        scaled = (values - values.min()) / (np.ptp(values) + 1e-8)
        return scaled / (np.linalg.norm(scaled) + 1e-8)

    def cosines(first: int, last: int) -> list[float]:
        maps = itertools.pairwise(map(unit_map, spaced_indices(first, last, 3)))
        return [pixels.clamp(a @ b) for a, b in maps] if first < last else [0.0]

    phases = [cosines(*case.phases.spans[phase]) for phase in "OR"]
    return {
        "GeoConsistencyMean": fmean(round(fmean(phase), 4) for phase in phases),
        "GeoConsistencyMin": min(map(min, phases)),
    }


def image_reward(case: ClipCase, model: Any) -> Values:
    if not case.files.prompt:
        raise NotApplicableError("The clip has no prompt. --prompts supplies them.")
    images = (case.image(index) for index in spaced_indices(*case.phases.spans["ALL"], 5))
    return {
        "ImageRewardScore": fmean(
            scipy.special.expit(model.reward(case.files.prompt, i)) for i in images
        )
    }


def revisit_similarity(case: ClipCase, clip: Any) -> Values:
    phases, last = case.phases, case.phases.reference_frames - 1
    generated_vectors = clip.embed_images(
        [case.image(index) for index in spaced_indices(*phases.spans["R"], 3)]
    )
    references = case.full_references(spaced_indices(phases.reenter, last, 3))
    reference_vectors = clip.embed_images([Image.fromarray(frame) for frame in references])
    return {
        "GTRevisitSim": fmean(
            map(pixels.clamp, (generated_vectors * reference_vectors).sum(axis=1))
        )
    }


def _mean_by_phase(case: ClipCase, name: str, score: Callable[[int, int], float]) -> Values:
    """Average `score` by phase. It takes the numbers of a generated and a reference frame."""
    phases = case.phases
    scores = {pair: score(*pair) for pair in phases.pairs}
    return {
        f"GT_{p}_{name}": fmean(map(scores.__getitem__, phases.matched(p))) for p in phases.spans
    }


def psnr(case: ClipCase) -> Values:
    return _mean_by_phase(case, "PSNR", lambda *pair: pixels.psnr(*case.pair(*pair)))


def ssim(case: ClipCase) -> Values:
    # A generated frame is paired with up to three consecutive reference frames.
    @lru_cache(maxsize=1)
    def generated(index: int) -> pixels.Moments:
        return pixels.Moments(pixels.grey(case.frame(index)))

    def score(index: int, reference_index: int) -> float:
        _, reference = case.pair(index, reference_index)
        return generated(index).ssim(pixels.Moments(pixels.grey(reference)), SSIM_EPSILON)

    return _mean_by_phase(case, "SSIM", score)


def lpips(case: ClipCase, model: Any) -> Values:
    def score(index: int, reference_index: int) -> float:
        return float(model.distance(*map(Image.fromarray, case.pair(index, reference_index))))

    return _mean_by_phase(case, "LPIPS", score)
