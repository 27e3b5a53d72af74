"""The generator contract as a set of checks, in about ten renders."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from testbed.checks.memory_contract import PROMPTS, CheckFailedError, run_checks, turning_camera
from testbed.checks.process_state import check_global_state_unchanged
from testbed.contracts import (
    Generator,
    ReferenceImage,
    Rendering,
    Shot,
    StreamingGenerator,
    WorldModel,
)
from testbed.loop.inputs import ShotInputs
from testbed.loop.shots import call_generator

_SEED = 7
#: For each shot, the sizes of its references: none, a still and a tall crop, and a still.
_REFERENCE_SIZES = ((), ((512, 288), (70, 150)), ((512, 288),))

_RAMP = Image.linear_gradient("L").convert("RGB").resize((512, 288))


class _Checks:
    def __init__(self, new_generator: Callable[[], Generator]) -> None:
        self._new_generator = new_generator
        self._generator: Any = None
        self._baseline: list[tuple[Any, ...]] = []

    def shapes(self) -> None:
        self._baseline = self._render_shots(range(3), fresh=True)
        if len(shapes := {shot[:2] for shot in self._baseline}) > 1:
            raise CheckFailedError(f"its size or frame rate changed with its inputs: {shapes}")

    def repeatability(self) -> None:
        if self._render_shots([0], fresh=True) != self._baseline[:1]:
            raise CheckFailedError(
                "two fresh copies rendered one shot differently; draw all randomness from `seed`, "
                "and share no state between instances"
            )

    def state(self) -> None:
        if isinstance(self._generator, StreamingGenerator):
            if self._render_shots(range(3)) != self._baseline:
                raise CheckFailedError("start() did not make it forget the last story")
        elif self._render_shots([2, 1, 0]) != self._baseline[::-1]:
            raise CheckFailedError(
                "a shot depends on the calls before it; keep no state, or subclass "
                "memreel.StreamingGenerator"
            )

    def first_frame(self) -> None:
        for first, other in itertools.permutations((_RAMP, ImageOps.invert(_RAMP))):
            frame = self._render_from_frame(0, [], first=first).frames[0].astype(float)
            error, other_error = (
                np.abs(frame - p.resize(frame.shape[1::-1])).mean() for p in (first, other)
            )
            if error >= other_error / 2:
                raise CheckFailedError("its clip does not begin with `first_frame`")

    def camera(self) -> None:
        right, left = (self._render_from_frame(0, [], turn).frames for turn in (1, -1))
        if np.array_equal(right, left):
            raise CheckFailedError("turning left gave the same clip as turning right")

    def overlap(self) -> None:
        with check_global_state_unchanged():
            self._render_shots([1])

    def _render_shots(self, shots: Iterable[int], fresh: bool = False) -> list[tuple[Any, ...]]:
        if fresh:
            getattr(self._generator, "close", lambda: None)()
            # Two copies' weights may not fit at once.
            self._generator = None
            self._generator = self._new_generator()
        if isinstance(self._generator, StreamingGenerator):
            self._generator.start(_SEED)
        return [self._render_signature(shot) for shot in shots]

    def _render_signature(self, shot: int) -> tuple[Any, ...]:
        gradient = Image.radial_gradient("L").convert("RGB")
        pictures = [ReferenceImage(gradient.resize(size)) for size in _REFERENCE_SIZES[shot]]
        if isinstance(self._generator, WorldModel):
            clip = self._render_from_frame(shot, [replace(p, pose=np.eye(4)) for p in pictures])
        else:
            inputs = ShotInputs(Shot(shot, PROMPTS[shot]), _SEED + shot, pictures)
            clip = call_generator(self._generator, "under test", inputs)
        return clip.frames.shape[1:], clip.fps, hashlib.sha256(clip.frames.tobytes()).digest()

    def _render_from_frame(
        self, shot: int, pictures: list[ReferenceImage], turn: int = 1, first: Image.Image = _RAMP
    ) -> Rendering:
        camera_shot = Shot(shot, PROMPTS[shot], camera=turning_camera(shot, turn))
        inputs = ShotInputs(camera_shot, _SEED + shot, pictures, first_frame=first)
        return call_generator(self._generator, "under test", inputs)


def check_generator(
    new_generator: Callable[[], Generator], overlaps: bool, follows_camera: bool = False
) -> Iterator[tuple[str, str | None]]:
    """Yield each check's name, with its failure or None, up to the first failure."""
    checks = _Checks(new_generator)
    for name, failure in run_checks(
        {
            "shapes": checks.shapes,
            "repeatability": checks.repeatability,
            "undeclared state": checks.state,
        }
        | ({"first frame": checks.first_frame, "camera": checks.camera} if follows_camera else {})
        | ({"overlap": checks.overlap} if overlaps else {})
    ):
        yield name, failure
        if failure:
            return
