"""The object revisit score (ORS): whether a segmenter finds the object after it comes back."""

import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from PIL import Image

from adapters.scorers.backbones import Mask
from analysis.revisit.compute import NotApplicableError, Values
from analysis.revisit.frames import Frames
from analysis.revisit.image_series import images_in
from analysis.revisit.memobench.case import ClipCase
from analysis.revisit.memobench.phases import spaced_indices
from analysis.revisit.pixels import clamp
from memreel.common.errors import MemreelError
from stories.camera.poses import read_array
from testbed.loop.references import crop

_MIN_MASK_AREA = 0.0005
_MAX_MASK_AREAS = (0.5, 0.7)


def synthetic_phrase(prompt: str) -> str | None:
    match = re.search(r"sees (.*?\(subject\)[^,.]*)", prompt, re.DOTALL)
    return match[1].strip() if match else None


def detection(masks: Sequence[Mask]) -> Mask | None:
    for max_area in _MAX_MASK_AREAS:
        if candidates := [mask for mask in masks if _MIN_MASK_AREA <= mask.share <= max_area]:
            return max(candidates, key=lambda mask: mask.score)
    return None


def ors_values(detections: Sequence[Mask | None]) -> Values:
    scores = [mask.score for mask in detections if mask]
    rate, confidence = len(scores) / len(detections), fmean(scores or [0])
    return {
        "ors": rate * confidence,
        "detection_rate": rate,
        "mean_confidence": confidence,
        "n_r_frames": len(detections),
        "n_detected": len(scores),
    }


class Search:
    """One clip's detections, shared by the published and the corrected score."""

    def __init__(self, case: ClipCase, segmenter: Any) -> None:
        files = case.files
        self._segmenter = segmenter
        self._query = (
            files.split == "synthetic" and synthetic_phrase(files.story)
        ) or files.subject
        if not self._query:
            raise MemreelError("sam3_metadata names no subject for this clip. Check --data.")
        images = files.generated_images
        self.frames = Frames(images) if images and images != files.generated else case.native
        path = files.ors_length
        length = len(read_array(path) if path.is_file() else images_in(path))
        length = length or case.phases.reference_frames
        self.phases = replace(case.phases, reference_frames=length, frames=len(self.frames))
        self.returned = range(self.phases.back_from, len(self.frames))
        self._detections: dict[int, Mask | None] = {}

    def image(self, index: int) -> Image.Image:
        return Image.fromarray(self.frames[index])

    def at(self, index: int) -> Mask | None:
        if index not in self._detections:
            self._detections[index] = detection(
                self._segmenter.masks(self.image(index), self._query)
            )
        return self._detections[index]


def _search(case: ClipCase, segmenter: Any) -> Search:
    if "search" not in case.shared:
        case.shared["search"] = Search(case, segmenter)
    search: Search = case.shared["search"]
    return search


def ors(case: ClipCase, segmenter: Any) -> Values:
    search = _search(case, segmenter)
    values = ors_values([search.at(index) for index in search.returned])
    frame_info = {"n_gen": len(search.frames), "r_start": search.phases.back_from}
    return {"ORS": 100 * round(values["ors"], 4), **values, **frame_info}


def same_object(case: ClipCase, segmenter: Any, dino: Any) -> Values:
    """Weight each detection by how much it resembles the object before it left."""
    search = _search(case, segmenter)

    def embed(index: int, mask: Mask) -> Any:
        return dino.embed_images([crop(search.image(index), mask.box)])[0]

    before = [(i, m) for i in spaced_indices(*search.phases.spans["O"], 3) if (m := search.at(i))]
    if not before:
        raise NotApplicableError("The object was not found before it left.")
    original = embed(*max(before, key=lambda pair: pair[1].score))
    scores = [
        mask.score * clamp(original @ embed(index, mask)) if (mask := search.at(index)) else 0
        for index in search.returned
    ]
    return {"ORS_SameObject": 100 * fmean(scores)}
