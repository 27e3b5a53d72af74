"""The generator contract as a set of checks, in seven or eight renders."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from PIL import Image

from testbed.checks.memory_contract import PROMPTS, CheckFailedError, outcomes_of
from testbed.checks.process_state import left_alone
from testbed.contracts import Generator, ReferenceImage, StreamingGenerator
from testbed.loop.generating import call_generator

_SEED = 7
#: For each shot, the sizes of its references: none, a still and a tall crop, and a still.
_REFERENCES = ((), ((512, 288), (70, 150)), ((512, 288),))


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
        clip = call_generator(self._generator, "under test", PROMPTS[shot], pictures, _SEED + shot)
        return clip.frames.shape[1:], clip.fps, hashlib.sha256(clip.frames.tobytes()).digest()


def check_generator(
    new_generator: Callable[[], Generator], overlaps: bool
) -> Iterator[tuple[str, str | None]]:
    """Each check's name, with its failure or None. Each needs those before it to have passed."""
    checks = _Checks(new_generator)
    for name, failure in outcomes_of(
        {
            "shapes": checks.shapes,
            "repeatability": checks.repeatability,
            "undeclared state": checks.state,
        }
        | ({"overlap": checks.overlap} if overlaps else {})
    ):
        yield name, failure
        if failure:
            return
