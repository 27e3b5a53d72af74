"""A camera story's first frame, and its poses split into shots."""

import hashlib
import itertools
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from stories.camera.paths import split_evenly
from stories.camera.poses import Floats


@dataclass(frozen=True)
class Route:
    #: The hash of the first frame's file, as the user gave it.
    picture: str
    first_frame: Path = field(compare=False)
    #: For each frame, the upper three rows of its camera-to-world matrix.
    rows: tuple[tuple[float, ...], ...] = field(repr=False)
    #: fx and fy as fractions of the width and height. If fy is None, it equals fx in pixels.
    focal: tuple[float, float | None]
    fps: float
    #: The frame on which each shot ends, and the next begins.
    ends: tuple[int, ...]
    #: A MemoBench clip's path in that benchmark's output layout, such as `Real/001`.
    memobench: str | None = None

    @classmethod
    def through(cls, poses: Floats, shots: int, **fields: Any) -> Self:
        """Cut the poses into shots of equal length."""
        # Rounded, so that the hash does not depend on a machine's trigonometric functions.
        rows = (poses[:, :3].reshape(-1, 12).round(9) + 0.0).tolist()
        ends = itertools.accumulate(split_evenly(len(poses) - 1, min(shots, len(poses) - 1)))
        return cls(rows=tuple(map(tuple, rows)), ends=tuple(ends), **fields)

    @classmethod
    def from_document(cls, stored: dict[str, Any], first_frame: Path) -> Self:
        rows = tuple(tuple(map(float, row.split())) for row in stored["rows"])
        values = {key: tuple(v) if isinstance(v, list) else v for key, v in stored.items()}
        fields: dict[str, Any] = values | {"rows": rows}
        return cls(first_frame=first_frame, **fields)

    def document(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in ("picture", "focal", "fps", "ends")}
        rows = [" ".join(map(repr, row)) for row in self.rows]
        return fields | {"memobench": self.memobench, "rows": rows}

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.document()).encode()).hexdigest()[:16]

    def poses_of(self, shot: int) -> Floats:
        rows = self.rows[self.ends[shot - 1] if shot else 0 : self.ends[shot] + 1]
        return np.array([(*row, 0, 0, 0, 1) for row in rows], float).reshape(-1, 4, 4)

    def seconds_of(self, shot: int) -> float:
        return round((len(self.poses_of(shot)) - 1) / self.fps, 3)

    def intrinsics(self, width: int, height: int) -> Floats:
        """Return the camera matrix for the first frame at this size."""
        fx = self.focal[0] * width
        fy = fx if self.focal[1] is None else self.focal[1] * height
        return np.array([[fx, 0, width / 2], [0, fy, height / 2], [0, 0, 1]])
