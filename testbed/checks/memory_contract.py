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
from testbed.checks.process_state import check_global_state_unchanged
from testbed.contracts import Memory, MemoryHooks, Selection, Shot, hooks_of
from testbed.loop.memory import closing_memory, dump_state, restore_state
from testbed.loop.references import deduplicate, validate_references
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
_DEFAULT_BUDGET = 3


class CheckFailedError(Exception):
    pass


@dataclass(frozen=True)
class _Checks:
    new_memory: Callable[[], Memory]
    clips: Sequence[Clip]

    def empty_history(self) -> None:
        if selection := self._selections(_DEFAULT_BUDGET, until=1)[0]:
            raise CheckFailedError(f"it returned {len(selection)} references before any shot")

    def budget(self) -> None:
        for budget in _BUDGETS:
            for shot, selection in enumerate(self._selections(budget)):
                if len(selection) > budget:
                    raise CheckFailedError(f"shot {shot} got {len(selection)} at budget {budget}")

    def duplicates(self) -> None:
        for budget in _BUDGETS[-2:]:
            for shot, selection in enumerate(self._selections(budget)):
                if len(deduplicate(selection)) < len(selection):
                    raise CheckFailedError(f"shot {shot} got one still twice at budget {budget}")

    def future_frames(self) -> None:
        for budget in _BUDGETS[-2:]:
            for shot, selection in enumerate(self._selections(budget)):
                validate_references(selection, self.clips[:shot], len(selection), "under test")

    def determinism(self) -> None:
        first, second = (_comparable(self._selections(_DEFAULT_BUDGET)) for _ in range(2))
        if first != second:
            raise CheckFailedError("two fresh copies chose differently; seed any randomness")

    def hash_seed(self, collect_in_subprocess: Callable[[], object]) -> None:
        if self.collect_selections() != collect_in_subprocess():
            raise CheckFailedError(
                "under another PYTHONHASHSEED it chose differently; sort any set before you "
                "iterate over it, and do not use hash()"
            )

    def collect_selections(self) -> list[list[list[object]]]:
        return [_comparable(self._selections(budget)) for budget in _BUDGETS]

    def replay(self) -> None:
        states: list[Any] = []
        uninterrupted = _comparable(self._selections(_DEFAULT_BUDGET, states=states))
        for stop in (2, len(self.clips) - 1):
            resumed = self._selections(_DEFAULT_BUDGET, resume=(stop, states[stop - 1]))
            if _comparable(resumed) != uninterrupted[stop:]:
                raise CheckFailedError(
                    f"resumed at shot {stop}, it chose differently; state() leaves something out"
                )

    def overlap(self) -> None:
        stories = (PROMPTS, PROMPTS[::-1])
        alone = [_comparable(self._selections(_DEFAULT_BUDGET, prompts=story)) for story in stories]
        with check_global_state_unchanged():
            together = in_background(lambda: self._interleave(stories)).result()
        if together != alone:
            raise CheckFailedError(
                "beside another copy, on another thread, it chose differently; share no variable "
                "or file between instances, or drop `overlaps`"
            )

    def _interleave(self, stories: Sequence[Sequence[str]]) -> list[list[list[object]]]:
        """Interleave two stories, starting the second when the first is half-way through."""
        first, second = (self._iter_selections(_DEFAULT_BUDGET, prompts=story) for story in stories)
        first_results, second_results = list(islice(first, len(PROMPTS) // 2)), []
        for selection in second:
            second_results.append(selection)
            first_results += islice(first, 1)
        return [_comparable([*first_results, *first]), _comparable(second_results)]

    def _selections(self, budget: int, **options: Any) -> list[Selection]:
        return list(self._iter_selections(budget, **options))

    def _iter_selections(
        self,
        budget: int,
        until: int | None = None,
        resume: tuple[int, Any] = (0, None),
        states: list[Any] | None = None,
        prompts: Sequence[str] = PROMPTS,
    ) -> Iterator[Selection]:
        start, saved_state = resume
        with closing_memory(self.new_memory()) as memory:
            needs_camera = hooks_of(memory, MemoryHooks).needs_camera
            is_restored = saved_state is not None and restore_state(memory, saved_state)
            for index, clip in enumerate(self.clips[:until]):
                if index >= start or not is_restored:
                    camera = turning_camera(index) if needs_camera else None
                    shot = Shot(index, prompts[index], clip.duration, camera=camera)
                    selection = Selection.of(memory.select(shot, budget))
                    if index >= start:
                        yield selection
                    memory.observe(shot, clip)
                if states is not None:
                    states.append(dump_state(memory, "Its state"))


def turning_camera(shot: int, turn: int = 1) -> Camera:
    """Make a quarter turn in 81 frames: to the right, or with a `turn` of -1 to the left."""
    poses = closed_path("yaw_loop_360", 2 * 324 + 1, laps=2)[::turn][81 * shot :][:81]
    return Camera(poses, np.array([[366.0, 0, 256], [0, 366, 144], [0, 0, 1]]), (512, 288), 16)


def _comparable(selections: Sequence[Selection]) -> list[list[object]]:
    return [
        [
            selection.text,
            *((replace(r, image=None), r.image and r.image.tobytes()) for r in selection),
        ]
        for selection in selections
    ]


def check_memory(
    new_memory: Callable[[], Memory], overlaps: bool, collect_in_subprocess: Callable[[], object]
) -> Iterator[tuple[str, str | None]]:
    """Yield each check's name, with its failure or None.

    `collect_in_subprocess` calls `collect_selections` in a process with another hash seed.
    """
    with _synthetic_clips() as clips:
        checks = _Checks(new_memory, clips)
        yield from run_checks(
            {
                "empty history": checks.empty_history,
                "budget": checks.budget,
                "duplicates": checks.duplicates,
                "future frames": checks.future_frames,
                "determinism": checks.determinism,
                "replay after a resume": checks.replay,
                "hash seed": lambda: checks.hash_seed(collect_in_subprocess),
            }
            | ({"overlap": checks.overlap} if overlaps else {})
        )


def collect_selections(new_memory: Callable[[], Memory]) -> object:
    with _synthetic_clips() as clips:
        return _Checks(new_memory, clips).collect_selections()


def run_checks(checks: Mapping[str, Callable[[], object]]) -> Iterator[tuple[str, str | None]]:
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
    """Yield clips of a square crossing a plain background, each in its own colours and length."""
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
        paths = [Path(folder) / f"{index}.mp4" for index in range(len(PROMPTS))]
        for path, count in zip(paths, (8, 12, 8, 2, 8, 8), strict=True):
            background, square = rng.integers(0, 256, (2, 3))
            frames = np.full((count, 72, 128, 3), background, np.uint8)
            for step, frame in enumerate(frames):
                frame[20:52, 8 * step : 8 * step + 32] = square
            write_clip(path, frames, fps=4)
        yield [Clip.open(path) for path in paths]
