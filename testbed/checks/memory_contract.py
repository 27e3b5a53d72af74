"""The memory contract as a set of checks, run on a short synthetic story."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from memreel.common.errors import ContractError
from stories.camera.paths import closed_path
from testbed.background import in_background
from testbed.camera import Camera
from testbed.checks.process_state import left_alone
from testbed.contracts import Memory, MemoryHooks, Reference, Shot, hooks_of
from testbed.loop.memory import closing_memory, restore_state, state_of
from testbed.loop.references import validate_references, without_repeats
from testbed.video.decode import Clip
from testbed.video.encode import write_clip

PROMPTS = (
    "Ada（A woman in a red coat） walks along the shore.",
    "A yellow lantern（A yellow paper lantern） hangs in the forest.",
    "Ada lifts the yellow lantern in the forest.",
    "Ada lifts the yellow lantern in the forest.",
    "Waves break on the empty shore.",
    "Ada returns to the shore.",
)
_BUDGETS = (1, 2, 3, 16)
_USUAL_BUDGET = 3


class CheckFailedError(Exception):
    pass


@dataclass(frozen=True)
class _Checks:
    new_memory: Callable[[], Memory]
    clips: Sequence[Clip]

    def empty_history(self) -> None:
        if selection := self._selections(_USUAL_BUDGET, until=1)[0]:
            raise CheckFailedError(f"it returned {len(selection)} references before any shot")

    def budget(self) -> None:
        for budget in _BUDGETS:
            for shot, selection in enumerate(self._selections(budget)):
                if len(selection) > budget:
                    raise CheckFailedError(f"shot {shot} got {len(selection)} at budget {budget}")

    def duplicates(self) -> None:
        for budget in _BUDGETS[-2:]:
            for shot, selection in enumerate(self._selections(budget)):
                if len(without_repeats(selection)) < len(selection):
                    raise CheckFailedError(f"shot {shot} got one still twice at budget {budget}")

    def future_frames(self) -> None:
        for budget in _BUDGETS[-2:]:
            for shot, selection in enumerate(self._selections(budget)):
                validate_references(selection, self.clips[:shot], len(selection), "under test")

    def determinism(self) -> None:
        first, second = (_comparable(self._selections(_USUAL_BUDGET)) for _ in range(2))
        if first != second:
            raise CheckFailedError("two fresh copies chose differently; seed any randomness")

    def hash_seed(self, selections_elsewhere: Callable[[], object]) -> None:
        if self.every_selection() != selections_elsewhere():
            raise CheckFailedError(
                "under another PYTHONHASHSEED it chose differently; sort any set before you "
                "iterate over it, and do not use hash()"
            )

    def every_selection(self) -> list[list[list[object]]]:
        return [_comparable(self._selections(budget)) for budget in _BUDGETS]

    def replay(self) -> None:
        states: list[Any] = []
        unbroken = _comparable(self._selections(_USUAL_BUDGET, states=states))
        for stop in (2, len(self.clips) - 1):
            resumed = self._selections(_USUAL_BUDGET, resume=(stop, states[stop - 1]))
            if _comparable(resumed) != unbroken[stop:]:
                raise CheckFailedError(
                    f"resumed at shot {stop}, it chose differently; state() leaves something out"
                )

    def overlap(self) -> None:
        stories = (PROMPTS, PROMPTS[::-1])
        alone = [_comparable(self._selections(_USUAL_BUDGET, prompts=story)) for story in stories]
        with left_alone():
            together = in_background(lambda: self._side_by_side(stories)).result()
        if together != alone:
            raise CheckFailedError(
                "beside another copy, on another thread, it chose differently; share no variable "
                "or file between instances, or drop `overlaps`"
            )

    def _side_by_side(self, stories: Sequence[Sequence[str]]) -> list[list[list[object]]]:
        """Play two stories in turns, the second from when the first is half-way."""
        first, second = (self._playing(_USUAL_BUDGET, prompts=story) for story in stories)
        first_results, second_results = list(islice(first, len(PROMPTS) // 2)), []
        for selection in second:
            second_results.append(selection)
            first_results += islice(first, 1)
        return [_comparable([*first_results, *first]), _comparable(second_results)]

    def _selections(self, budget: int, **options: Any) -> list[list[Reference]]:
        return list(self._playing(budget, **options))

    def _playing(
        self,
        budget: int,
        until: int | None = None,
        resume: tuple[int, Any] = (0, None),
        states: list[Any] | None = None,
        prompts: Sequence[str] = PROMPTS,
    ) -> Iterator[list[Reference]]:
        start, saved = resume
        with closing_memory(self.new_memory()) as memory:
            needs_camera = hooks_of(memory, MemoryHooks).needs_camera
            is_restored = saved is not None and restore_state(memory, saved)
            for index, clip in enumerate(self.clips[:until]):
                if index >= start or not is_restored:
                    camera = turning_camera(index) if needs_camera else None
                    shot = Shot(index, prompts[index], clip.duration, camera=camera)
                    selection = list(memory.select(shot, budget))
                    if index >= start:
                        yield selection
                    memory.observe(shot, clip)
                if states is not None:
                    states.append(state_of(memory, "Its state"))


def turning_camera(shot: int, turn: int = 1) -> Camera:
    """Make a quarter turn in 81 frames: to the right, or with a `turn` of -1 to the left."""
    poses = closed_path("yaw_loop_360", 2 * 324 + 1, laps=2)[::turn][81 * shot :][:81]
    return Camera(poses, np.array([[366.0, 0, 256], [0, 366, 144], [0, 0, 1]]), (512, 288), 16)


def _comparable(selections: Sequence[Sequence[Reference]]) -> list[list[object]]:
    return [
        [(replace(r, image=None), r.image and r.image.tobytes()) for r in selection]
        for selection in selections
    ]


def check_memory(
    new_memory: Callable[[], Memory], overlaps: bool, selections_elsewhere: Callable[[], object]
) -> Iterator[tuple[str, str | None]]:
    """Yield each check's name, with its failure or None.

    `selections_elsewhere` calls `every_selection` in a process with another hash seed.
    """
    with _synthetic_clips() as clips:
        checks = _Checks(new_memory, clips)
        yield from outcomes_of(
            {
                "empty history": checks.empty_history,
                "budget": checks.budget,
                "duplicates": checks.duplicates,
                "future frames": checks.future_frames,
                "determinism": checks.determinism,
                "replay after a resume": checks.replay,
                "hash seed": lambda: checks.hash_seed(selections_elsewhere),
            }
            | ({"overlap": checks.overlap} if overlaps else {})
        )


def every_selection(new_memory: Callable[[], Memory]) -> object:
    with _synthetic_clips() as clips:
        return _Checks(new_memory, clips).every_selection()


def outcomes_of(checks: Mapping[str, Callable[[], object]]) -> Iterator[tuple[str, str | None]]:
    for name, check in checks.items():
        try:
            check()
        except (CheckFailedError, ContractError) as error:
            yield name, str(error)
        except Exception as error:
            yield name, f"it raised {type(error).__name__}: {error}"
        else:
            yield name, None


@contextmanager
def _synthetic_clips() -> Iterator[list[Clip]]:
    """Yield clips of a square crossing a plain ground, each in its own colours and length."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
        paths = [Path(folder) / f"{index}.mp4" for index in range(len(PROMPTS))]
        for path, count in zip(paths, (8, 12, 8, 2, 8, 8), strict=True):
            ground, square = random.integers(0, 256, (2, 3))
            frames = np.full((count, 72, 128, 3), ground, np.uint8)
            for step, frame in enumerate(frames):
                frame[20:52, 8 * step : 8 * step + 32] = square
            write_clip(path, frames, fps=4)
        yield [Clip.open(path) for path in paths]
