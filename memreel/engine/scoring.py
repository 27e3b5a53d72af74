"""Assemble a judge and the measures, and apply them to runs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.journal import label_for
from analysis.judges.scoring import Scorer, Tally
from analysis.judges.verdicts import JudgeInfo, shot_subjects, stage_subjects
from analysis.measures.store import Measure, take_measure
from memreel.engine.assembly import Assembly
from memreel.engine.config import Setting, compose_settings, one_of
from memreel.engine.listener import Listener
from stories.errors import MemreelError, counted
from testbed.judging import PixelJudge, RecordJudge
from testbed.lock import BusyError
from testbed.run import Run


@dataclass(frozen=True)
class Scored:
    label: str
    tally: Tally
    remarks: Sequence[str] = ()


class Scoring:
    """Everything is built, checked and loaded here, before the first verdict is asked for."""

    def __init__(self, setting: Setting, runs: Sequence[Run], listener: Listener) -> None:
        self._config = config = setting.config
        self._listener = listener
        films = {run.story.is_film for run in runs}
        assembly = Assembly()
        self._judge = judge = assembly.build("judge", config["judge"])
        if not isinstance(judge, PixelJudge | RecordJudge):
            raise MemreelError(f"{type(judge).__name__} is not a judge. See docs/judges.md.")
        if isinstance(judge, RecordJudge):
            judge.check(runs)
        elif len(films) > 1:
            raise MemreelError(
                "Films and generated stories are judged differently. Score them apart."
            )
        assembly.load()
        # A film's clips are real, so a pixel judge looks at the references instead.
        of_references = isinstance(judge, PixelJudge) and films == {True}
        of_references = getattr(judge, "of_references", of_references)
        name = getattr(judge, "name", setting.chosen["judge"])
        questions = one_of(config, "questions", ("paper", "strict"))
        settings = {key.removeprefix("judge."): v for key, v in assembly.identity.items()}
        model = next((value for key, value in settings.items() if key.endswith("model")), None)
        self.info = JudgeInfo(
            name=name,
            label=label_for([name, model, questions], assembly.stable_identity()),
            questions=questions,
            of_references=of_references,
            upper_bound=getattr(judge, "upper_bound", False),
            settings=settings,
        )
        self._measures = {name: self._measure(name) for name in self._measure_names(films)}

    def score(self, runs: Sequence[Run], skip_busy: bool = False) -> Scored:
        of_references = self.info.of_references
        total = sum(
            len(shot_subjects(r, s.shot, of_references)) for r in runs for s in r.own_records
        )
        with self._listener.progress(total, self.info.name, "verdict") as step:
            again = bool(self._config["retry_unparsable"])
            scorer = Scorer(self._judge, self.info, ask_unparsable_again=again, on_verdict=step)
            scorer.remember(runs)
            for run in runs:
                with _unless_busy(skip_busy):
                    scorer.score(run)
        for name, (measure, settings) in self._measures.items():
            with self._listener.progress(sum(len(run.records) for run in runs), name) as step:
                for run in runs:
                    with _unless_busy(skip_busy):
                        take_measure(run, name, measure, settings, step)
        return Scored(self.info.label, scorer.tally, getattr(self._judge, "notes", ()))

    def score_stages(self, shots: Mapping[Run, Sequence[int]]) -> Tally:
        total = sum(len(stage_subjects(run, shot)) for run in shots for shot in shots[run])
        with self._listener.progress(total, self.info.name, "verdict") as step:
            scorer = Scorer(self._judge, self.info, on_verdict=step)
            for run, chosen in shots.items():
                scorer.score_stages(run, chosen)
        return scorer.tally

    def _measure_names(self, films: set[bool]) -> list[str]:
        names = self._config["measures"]
        if names is None:
            return ["views"] if films == {True} else []
        names = names if isinstance(names, list) else [names]
        for name in names:
            one_of({"measures": name}, "measures", list(self._config["measure"]))
        return list(names)

    def _measure(self, name: str) -> tuple[Measure, dict[str, Any]]:
        assembly = Assembly()
        measure = assembly.build(name, self._config["measure"][name])
        assembly.load()
        return measure, assembly.stable_identity()


def with_gold(runs: Sequence[Run], listener: Listener) -> list[Run]:
    scorable = [run for run in runs if run.story.gold]
    if not scorable:
        raise MemreelError(
            "These stories have no gold to score against. `memreel report` shows them."
        )
    if len(scorable) < len(runs):
        listener.note(f"Skipping {counted(len(runs) - len(scorable), 'run')} without gold.")
    return scorable


def _fitting_judge(runs: Sequence[Run]) -> str:
    """The judge of the stack that made the runs. Films default to the one that needs no model."""
    chosen = {run.manifest.config.get("judge", "exact") for run in runs}
    if chosen == {"exact"} and all(run.story.is_film for run in runs):
        return "timeline"
    if len(chosen) > 1:
        raise MemreelError(
            f"These runs expect different judges. Choose: judge={'|'.join(sorted(chosen))}."
        )
    return str(chosen.pop())


def scoring_setting(words: Sequence[str], runs: Sequence[Run], config_dir: str | None) -> Setting:
    (setting,) = compose_settings(words, config_dir=config_dir)
    if not (setting.overrides_key("judge") or setting.overrides_key("stack")):
        words = [f"judge={_fitting_judge(runs)}", *words]
        (setting,) = compose_settings(words, config_dir=config_dir)
    return setting


def require_all(tallies: Sequence[Tally]) -> None:
    if unscored := [problem for tally in tallies for problem in tally.unscored]:
        raise MemreelError(
            f"{len(unscored):,} left unscored, the first: {unscored[0].rstrip('.')}. "
            "Repeat the command once that is fixed."
        )


def score_batch(setting: Setting, listener: Listener, folders: Sequence[Path]) -> list[Scored]:
    """A launcher's unit of work. Its failure is returned, so that the other units still count."""
    try:
        runs = [Run(folder) for folder in folders]
        return [Scoring(setting, runs, listener).score(runs)]
    except MemreelError as error:
        return [Scored("", Tally(unscored=[f"{folders[0]}: {error}"]))]


def _unless_busy(skip: bool) -> suppress:
    return suppress(*([BusyError] if skip else []))
