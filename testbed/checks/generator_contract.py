"""The generator contract as a set of checks, in about ten renders."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from testbed.checks.memory_contract import PROMPTS, CheckFailedError, outcomes_of, turning_camera
from testbed.checks.process_state import left_alone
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
_REFERENCES = ((), ((512, 288), (70, 150)), ((512, 288),))

_RAMP = Image.linear_gradient("L").convert("RGB").resize((512, 288))


class _Checks:
    def __init__(self, new_generator: Callable[[], Generator]) -> None:
        self._new_generator = new_generator
        self._generator: Any = None
        self._first: list[tuple[Any, ...]] = []

    def shapes(self) -> None:
        self._first = self._played(range(3), fresh=True)
        if len(shapes := {shot[:2] for shot in self._first}) > 1:
            raise CheckFailedError(f"its size or frame rate changed with its inputs: {shapes}")

    def repeatability(self) -> None:
        if self._played([0], fresh=True) != self._first[:1]:
            raise CheckFailedError(
                "two fresh copies rendered one shot differently; draw all randomness from `seed`, "
                "and share no state between instances"
            )

    def state(self) -> None:
        if isinstance(self._generator, StreamingGenerator):
            if self._played(range(3)) != self._first:
                raise CheckFailedError("start() did not make it forget the last story")
        elif self._played([2, 1, 0]) != self._first[::-1]:
            raise CheckFailedError(
                "a shot depends on the calls before it; keep no state, or subclass "
                "memreel.StreamingGenerator"
            )

    def first_frame(self) -> None:
        for first, other in itertools.permutations((_RAMP, ImageOps.invert(_RAMP))):
            made = self._from_a_frame(0, [], first=first).frames[0].astype(float)
            ours, theirs = (
                np.abs(made - p.resize(made.shape[1::-1])).mean() for p in (first, other)
            )
            if ours >= theirs / 2:
                raise CheckFailedError("its clip does not begin with `first_frame`")

    def camera(self) -> None:
        right, left = (self._from_a_frame(0, [], turn).frames for turn in (1, -1))
        if np.array_equal(right, left):
            raise CheckFailedError("turning left gave the same clip as turning right")

    def overlap(self) -> None:
        with left_alone():
            self._played([1])

    def _played(self, shots: Iterable[int], fresh: bool = False) -> list[tuple[Any, ...]]:
        if fresh:
            getattr(self._generator, "close", lambda: None)()
            # Two copies' weights may not fit at once.
            self._generator = None
            self._generator = self._new_generator()
        if isinstance(self._generator, StreamingGenerator):
            self._generator.start(_SEED)
        return [self._shot(shot) for shot in shots]

    def _shot(self, shot: int) -> tuple[Any, ...]:
        gradient = Image.radial_gradient("L").convert("RGB")
        pictures = [ReferenceImage(gradient.resize(size)) for size in _REFERENCES[shot]]
        if isinstance(self._generator, WorldModel):
            clip = self._from_a_frame(shot, [replace(p, pose=np.eye(4)) for p in pictures])
        else:
            inputs = ShotInputs(Shot(shot, PROMPTS[shot]), _SEED + shot, pictures)
            clip = call_generator(self._generator, "under test", inputs)
        return clip.frames.shape[1:], clip.fps, hashlib.sha256(clip.frames.tobytes()).digest()

    def _from_a_frame(
        self, shot: int, pictures: list[ReferenceImage], turn: int = 1, first: Image.Image = _RAMP
    ) -> Rendering:
        told = Shot(shot, PROMPTS[shot], camera=turning_camera(shot, turn))
        inputs = ShotInputs(told, _SEED + shot, pictures, first_frame=first)
        return call_generator(self._generator, "under test", inputs)


def check_generator(
    new_generator: Callable[[], Generator], overlaps: bool, follows_camera: bool = False
) -> Iterator[tuple[str, str | None]]:
    """Yield each check's name, with its failure or None, up to the first failure."""
    checks = _Checks(new_generator)
    for name, failure in outcomes_of(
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
