"""A folder of runs, and what can be done with it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adapters.plugins.live_classes import handing_over
from analysis.comparison.options import Options
from analysis.rates.metrics import MEMREEL
from analysis.results import Analysis
from analysis.stats.bootstrap import DRAWS
from memreel.engine.config.overrides import from_values
from memreel.engine.rollout.listener import Listener
from stories.paths import user_path
from testbed import Run, find_runs
from testbed.store.finding import survey

if TYPE_CHECKING:
    import pandas as pd

    from analysis.comparison.head_to_head import HeadToHead


class Study:
    """A folder of runs. Every method reads it afresh, and does what its command does."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = user_path(folder).absolute()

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
        from memreel.engine.study.scoring import score_study

        named = {"judge": judge, "measures": measures}
        given = {key: value for key, value in named.items() if value is not None}
        with handing_over():
            axes = from_values({**given, **(settings or {})})
            return score_study(
                self.folder, axes, Listener(), str(config_dir) if config_dir else None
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
        from memreel.engine.study.analysing import analyse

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
        from memreel.engine.study.analysing import compare

        return compare(self.folder, ours, theirs, options)

    def report(self, out: str | Path | None = None, **options: Any) -> Path:
        """Write the report, and return its page. Options default to the last `analyze`'s."""
        from memreel.engine.study.reporting import report

        return report(self.folder, options, Path(out) if out else None)

    def outcomes(
        self, judge: str | None = None, protocol: str = MEMREEL, **options: Any
    ) -> "pd.DataFrame":
        """Return a row for each entity in each clip that `analyze` counts with these options."""
        from analysis.comparison.outcome_rows import outcome_rows

        return outcome_rows(survey(self.folder), Options(judge=judge, protocol=protocol, **options))


def open_study(folder: str | Path) -> Study:
    """Open the study that `out=` named. A folder without runs is refused."""
    study = Study(folder)
    find_runs(study.folder)
    return study
