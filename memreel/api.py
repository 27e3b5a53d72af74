"""The Python API: `rollout` makes a study, and a `Study` scores, analyses and reports it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from analysis.compare.options import Options
from analysis.rates.metrics import MEMREEL
from analysis.results import Analysis
from analysis.stats.bootstrap import DRAWS
from memreel.common.command import command_scope, user_path
from memreel.common.errors import MemreelError, pluralise
from memreel.config.overrides import from_values, split_launcher
from memreel.rollouts.callbacks import Callbacks
from memreel.rollouts.from_study import compose_rollout
from memreel.rollouts.plan import plan
from memreel.rollouts.run import run_jobs
from testbed import Run, find_runs
from testbed.store.find import survey
from testbed.store.records import ShotRecord
from testbed.store.run import clip_of
from testbed.video.decode import Clip

if TYPE_CHECKING:
    import pandas as pd

    from analysis.compare.head_to_head import HeadToHead


class Study:
    """A folder of runs. Every method reads it afresh, and does what its command does."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = user_path(folder)

    def __repr__(self) -> str:
        return f"Study({str(self.folder)!r})"

    @property
    def runs(self) -> list[Run]:
        return find_runs(self.folder)

    def score(
        self,
        judge: str | type | None = None,
        measures: str | type | Sequence[str | type] | None = None,
        *,
        settings: Mapping[str, Any] | None = None,
        config_dir: str | Path | None = None,
    ) -> str:
        """Judge every shot that has no verdict yet, and return the judge's label.

        `judge` and `measures` take names or classes. `settings` takes the command's other keys,
        such as `{"judge.url": ..., "questions": "paper"}`.
        """
        from memreel.scoring.score import score_study

        named = {"judge": judge, "measures": measures}
        given = {key: value for key, value in named.items() if value is not None}
        with command_scope():
            axes = from_values({**given, **(settings or {})})
            return score_study(
                self.folder, axes, Callbacks(), str(config_dir) if config_dir else None
            )

    def analyze(
        self,
        *,
        baseline: str | None = None,
        judge: str | None = None,
        second_judge: str | None = None,
        conditions: Sequence[str] = (),
        shared: bool = False,
        compare: Sequence[str] = (),
        draws: int = DRAWS,
        effect: float = 0.05,
        looks: Sequence[int] = (),
        contrast: str | None = None,
        correct_with: str | None = None,
        protocol: str = MEMREEL,
        without: Sequence[str] = (),
        save: bool = False,
    ) -> Analysis:
        """Compare the conditions by the paired story bootstrap, and save the result.

        With options it is a side question, which replaces `analysis.json` only if told to `save`.
        """
        from memreel.analyze import analyse

        options = Options(
            baseline,
            judge,
            second_judge,
            conditions,
            shared,
            compare,
            draws,
            effect,
            looks,
            contrast,
            correct_with,
            protocol,
            without,
        )
        return analyse([self.folder], asdict(options), save=save)[0]

    def compare(self, ours: str, theirs: str, **options: Any) -> "HeadToHead":
        """Say what one condition gains and costs against another. Print it, or read `changes`."""
        from memreel.analyze import compare

        return compare(self.folder, ours, theirs, options)

    def report(self, out: str | Path | None = None, **options: Any) -> Path:
        """Write the report, and return its page. Options default to the last `analyze`'s."""
        from memreel.report import report

        return report(self.folder, options, Path(out) if out else None)

    def outcomes(
        self, judge: str | None = None, protocol: str = MEMREEL, **options: Any
    ) -> "pd.DataFrame":
        """Return a row for each entity in each clip that `analyze` counts with these options."""
        from analysis.compare.outcome_rows import outcome_rows

        return outcome_rows(survey(self.folder), Options(judge=judge, protocol=protocol, **options))


def open_study(folder: str | Path) -> Study:
    """Open the study that `out=` named. A folder without runs is refused."""
    study = Study(folder)
    find_runs(study.folder)
    return study


ComponentName = str | type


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
    memory: ComponentName | Sequence[ComponentName] | None = None,
    generator: ComponentName | Sequence[ComponentName] | None = None,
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
    try:
        with command_scope():
            axes, launcher = split_launcher(from_values(given, sweep=True))
            jobs = plan(compose_rollout(axes, multirun=True, config_dir=groups))
            if len({job.out for job in jobs}) > 1:
                raise MemreelError("One call makes one study. Give a single folder as `out`.")
            outcomes = run_jobs(
                jobs, launcher, _UserCallbacks(on_shot) if on_shot else Callbacks(), groups
            )
    except _CallbackError as failure:
        raise failure.args[0] from None
    if failed := [outcome for outcome in outcomes if outcome.error]:
        raise MemreelError(
            f"{len(failed)} of {pluralise(len(jobs), 'run')} stopped early, and finished shots are "
            f"saved. {failed[0].job}: {failed[0].error}"
        )
    return Study(jobs[0].out)


class _CallbackError(BaseException):
    """Passes the loop's retries, which are not for the caller's own mistakes."""


@dataclass
class _UserCallbacks(Callbacks):
    on_shot: Callable[[SavedShot], object]

    def shot_saved(self, run_folder: Path, record: ShotRecord) -> None:
        condition, story, seed = run_folder.parts[-3:]
        clip, number = clip_of(run_folder, record), int(seed.removeprefix("seed_"))
        try:
            self.on_shot(SavedShot(condition, story, number, record.shot, clip, record))
        except (Exception, SystemExit) as error:
            raise _CallbackError(error) from None

    def elsewhere(self) -> Callbacks:
        raise MemreelError("A launcher's jobs run elsewhere, and cannot call on_shot. Drop it.")
