"""`memreel.rollout`"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adapters.plugins.live_classes import handing_over
from memreel.engine.config.overrides import from_values
from memreel.engine.rollout.inheriting import sweep_points
from memreel.engine.rollout.launchers import split_launcher
from memreel.engine.rollout.listener import Listener
from memreel.engine.rollout.planning import plan
from memreel.engine.rollout.playing import roll_out
from memreel.study import Study
from stories.errors import MemreelError, pluralise
from testbed.store.records import ShotRecord
from testbed.store.run import clip_of
from testbed.video.reading import Clip

Component = str | type


@dataclass(frozen=True)
class SavedShot:
    condition: str
    story: str
    seed: int
    shot: int
    clip: Clip = field(repr=False)
    #: Its line of `shots.jsonl`.
    record: ShotRecord = field(repr=False)


def rollout(
    *,
    memory: Component | Sequence[Component] | None = None,
    generator: Component | Sequence[Component] | None = None,
    budget: int | Sequence[int] | None = None,
    stories: str | Path | Sequence[str | Path] | None = None,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    on_shot: Callable[[SavedShot], object] | None = None,
    config_dir: str | Path | None = None,
    **more_settings: Any,
) -> Study:
    """Generate stories shot by shot, as `memreel rollout -m` does. Repeating the call resumes it.

    A list is swept, except for `stories`, which plays them all. `settings` takes any key of the
    command, and one without a dot can be a keyword too, as in `shots=12`. If a run fails, the
    others go on, and a `MemreelError` is raised at the end.
    """
    named = {
        "memory": memory,
        "generator": generator,
        "budget": budget,
        "stories": stories,
        "out": out,
    }
    given = {key: value for key, value in named.items() if value is not None}
    given |= {**more_settings, **(settings or {})}
    groups = str(config_dir) if config_dir else None
    with handing_over():
        axes, launcher = split_launcher(from_values(given, sweep=True))
        jobs = plan(sweep_points(axes, multirun=True, config_dir=groups))
        if len({job.out for job in jobs}) > 1:
            raise MemreelError("One call makes one study. Give a single folder as `out`.")
        try:
            outcomes = roll_out(jobs, launcher, _Caller(on_shot) if on_shot else Listener(), groups)
        except _CallerFailed as failure:
            raise failure.args[0] from None
    if failed := [outcome for outcome in outcomes if outcome.error]:
        raise MemreelError(
            f"{len(failed)} of {pluralise(len(jobs), 'run')} stopped early, and finished shots are "
            f"saved. {failed[0].job}: {failed[0].error}"
        )
    return Study(jobs[0].out)


class _CallerFailed(BaseException):
    """Passes the loop's retries, which are not for the caller's own mistakes."""


@dataclass
class _Caller(Listener):
    on_shot: Callable[[SavedShot], object]

    def shot_saved(self, run_folder: Path, record: ShotRecord) -> None:
        condition, story, seed = run_folder.parts[-3:]
        clip, number = clip_of(run_folder, record), int(seed.removeprefix("seed_"))
        try:
            self.on_shot(SavedShot(condition, story, number, record.shot, clip, record))
        except Exception as error:
            raise _CallerFailed(error) from None

    def elsewhere(self) -> Listener:
        raise MemreelError("A launcher's jobs run elsewhere, and cannot call on_shot. Drop it.")
