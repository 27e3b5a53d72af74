"""One MemoBench clip, with its reference."""

from functools import cached_property
from typing import Any

from PIL import Image

from analysis.revisit.compute import Values
from analysis.revisit.frames import Frames, Pixels, hash_files
from analysis.revisit.image_series import is_out_of_text_order
from analysis.revisit.memobench.layout import Files
from analysis.revisit.memobench.phases import Phases
from analysis.revisit.memobench.reference import ReferenceVideo
from analysis.revisit.pixels import downscale, resize_frame
from memreel.common.errors import MemreelError
from stories.camera.poses import read_array
from testbed.disk.files import hash_json

LONGEST_SIDE = 640
#: A reference's frames and its rows of intrinsics may differ a little in number.
_MIN_TRACK_COVERAGE = 0.9


class ClipCase:
    def __init__(self, files: Files, longest_side: int = LONGEST_SIDE) -> None:
        self.files, self._longest_side = files, longest_side
        self.id = files.id
        self.group = files.scene if files.split == "synthetic" else files.id
        self._reference = ReferenceVideo(files.reference)
        self._downscaled: dict[int, Pixels] = {}
        #: A cache of intermediate results that several metrics need.
        self.shared: dict[str, Any] = {}

    @cached_property
    def native(self) -> Frames:
        if self.files.generated is None:
            raise MemreelError("No generated clip was found.")
        return Frames(self.files.generated)

    @cached_property
    def phases(self) -> Phases:
        if isinstance(self.files.boundaries, str):
            raise MemreelError(self.files.boundaries)
        frames, count, track = len(self.native), self._reference.count, self.files.ors_length
        leaves, returns = self.files.boundaries
        if returns >= count:
            raise MemreelError(
                f"The object comes back at frame {returns}, but {self.files.reference} has "
                f"{count} frames. Copy it again, or correct the workbook."
            )
        if track.is_file() and count < _MIN_TRACK_COVERAGE * (rows := len(read_array(track))):
            raise MemreelError(
                f"{self.files.reference} has {count} frames, but {track.name} describes {rows}. "
                "Copy it again."
            )
        return Phases(leaves, returns, count, frames)

    def frame(self, index: int) -> Pixels:
        if index not in self._downscaled:
            self._downscaled[index] = downscale(self.native[index], self._longest_side)
        return self._downscaled[index]

    def image(self, index: int) -> Image.Image:
        return Image.fromarray(self.frame(index))

    def full_references(self, indices: list[int]) -> list[Pixels]:
        by_index = dict(self._reference.frames(set(indices)))
        return [by_index[index] for index in indices]

    @cached_property
    def _references(self) -> dict[int, Pixels]:
        """The reference frames paired with a generated frame, resized directly to its size."""
        indices = {index for _, index in self.phases.pairs}
        height, width = self.frame(0).shape[:2]
        return {i: resize_frame(full, width, height) for i, full in self._reference.frames(indices)}

    def pair(self, index: int, reference_index: int) -> tuple[Pixels, Pixels]:
        return self.frame(index), self._references[reference_index]

    @cached_property
    def content_hash(self) -> str:
        files = self.files
        return hash_json([hash_files(files.generated, files.reference), files.boundaries])

    def overview(self) -> tuple[Values, dict[str, Pixels]]:
        phases, files = self.phases, self.files
        facts: Values = {
            "num_frames": phases.frames,
            "h_start": phases.hidden_from,
            "r_start": phases.back_from,
            "gt_frames": phases.reference_frames,
        }
        if any(path and is_out_of_text_order(path) for path in (files.generated, files.reference)):
            facts["note"] = (
                "Frames were taken in the order of their numbers. MemoBench sorts their names as "
                "text, with 10 before 2, and would give other scores."
            )
        last, reference = self.pair(*phases.matched("R")[-1])
        return facts, {"First view": self.frame(0), "Revisit": last, "Reference": reference}
