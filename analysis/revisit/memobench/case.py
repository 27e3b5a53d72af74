"""One MemoBench clip, with its reference."""

from functools import cached_property
from typing import Any

from PIL import Image

from analysis.revisit.frames import Frames, Pixels, content_digest
from analysis.revisit.measuring import Values
from analysis.revisit.memobench.layout import Files
from analysis.revisit.memobench.phases import Phases
from analysis.revisit.pixels import resized, shrunk
from stories.errors import MemreelError
from testbed.files import json_digest

LONGEST_SIDE = 640


class ClipCase:
    def __init__(self, files: Files, longest_side: int = LONGEST_SIDE) -> None:
        self.files, self._longest_side = files, longest_side
        self.id = files.id
        self.group = files.scene if files.split == "synthetic" else files.id
        self._reference = Frames(files.reference)
        #: Work that several metrics need.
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
        frames = len(self.native)
        return Phases(*self.files.boundaries, len(self._reference), frames)

    def frame(self, index: int) -> Pixels:
        return shrunk(self.native[index], self._longest_side)

    def image(self, index: int) -> Image.Image:
        return Image.fromarray(self.frame(index))

    def reference(self, index: int) -> Pixels:
        return shrunk(self._reference[index], self._longest_side)

    def pair(self, index: int, reference_index: int) -> tuple[Pixels, Pixels]:
        """A generated frame, and a reference frame at its size."""
        frame = self.frame(index)
        return frame, resized(self.reference(reference_index), frame.shape[1], frame.shape[0])

    @cached_property
    def digest(self) -> str:
        files = self.files
        return json_digest([content_digest(files.generated, files.reference), files.boundaries])

    def overview(self) -> tuple[Values, dict[str, Pixels]]:
        phases = self.phases
        facts = {
            "num_frames": phases.frames,
            "h_start": phases.hidden_from,
            "r_start": phases.back_from,
            "gt_frames": phases.reference_frames,
        }
        last, reference = self.pair(*phases.matched("R")[-1])
        return facts, {"First view": self.frame(0), "Revisit": last, "Reference": reference}
