"""Builds a judge and the measures, and applies them to runs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adapters.machine.devices import use_device_if_present
from adapters.plugins.loader import encoders_wanted, locate, snake_case
from analysis.journal import Journal
from analysis.judges.answers import answer_files
from analysis.judges.cases import shot_cases
from analysis.judges.labels import SERVED, judge_label
from analysis.judges.local_vlm import LocalVlmJudge
from analysis.judges.roster import Questioning
from analysis.judges.runner import JudgeRunner, JudgeStats
from analysis.judges.verdicts import JudgeInfo, judges_of, stage_subjects, verdict_path
from analysis.judges.vlm import ModelMismatchError, VlmJudge
from analysis.measures.compute import MetricRunner
from generators.runtime import free_pipelines
from memreel.common.errors import MemreelError
from memreel.config.build import Builder
from memreel.config.compose import is_plugin
from memreel.config.schema import ScoringConfig
from memreel.rollouts.callbacks import Callbacks
from testbed.branches.branch import study_of
from testbed.contracts import hooks_of
from testbed.disk.files import hash_file, hash_json
from testbed.disk.lock import BusyError, FolderLock
from testbed.identity import Identity
from testbed.judge import JudgeHooks, PixelJudge, RecordJudge
from testbed.store.records import RANDOM_WEIGHTS
from testbed.store.run import Run


@dataclass(frozen=True)
class ScoringResult:
    label: str
    stats: JudgeStats
    #: Those of another process, which the user would not see otherwise.
    warnings: Sequence[str] = ()


class JudgeSession:
    """A judge and measures, all built, checked and loaded before the first verdict."""

    def __init__(self, config: ScoringConfig, runs: Sequence[Run], callbacks: Callbacks) -> None:
        self._config, self._callbacks = config, callbacks
        films = {run.story.is_film for run in runs}
        use_device_if_present(config.device)
        _check_rehearsal(config, runs)
        builder = Builder()
        judge = builder.build("judge", config.judge)
        if not isinstance(judge, PixelJudge | RecordJudge):
            raise MemreelError(f"{type(judge).__name__} is not a judge. See docs/judges.md.")
        if isinstance(judge, RecordJudge):
            judge.check(runs)
        elif len(films) > 1:
            raise MemreelError(
                "Films and generated stories are judged differently. Score them apart."
            )
        else:
            for run in runs:
                run.require_pixels()
        builder.load()
        self.judge: Any = judge
        self.hooks = hooks = hooks_of(judge, JudgeHooks)
        # A film's clips are real, so a pixel judge looks at the references instead.
        looks_at_films = isinstance(judge, PixelJudge) and films == {True}
        name = hooks.name or config.judge_name
        if RANDOM_WEIGHTS in builder.identity.values.values():
            name += f" ({RANDOM_WEIGHTS})"
        study = study_of(runs[0]).resolve()
        earlier = judges_of(study)
        self._runs, self._builder = runs, builder
        for info in earlier:
            builder.full_identity({f"judge.{key}": value for key, value in info.settings.items()})
        self.info = JudgeInfo(
            name=name,
            label="",
            questions=_questioning(config.questions, hooks.questions, earlier, name),
            of_references=looks_at_films if hooks.of_references is None else hooks.of_references,
            upper_bound=hooks.upper_bound,
            origin=os.path.relpath(hooks.origin.resolve(), study) if hooks.origin else None,
            content=_content(hooks.origin) if hooks.origin else None,
            of_a_sample=hooks.is_of_a_sample,
        )
        self._label(None)
        if isinstance(judge, VlmJudge):
            self._expect_a_model(judge, earlier)
        self._measures = measures_named(config, runs)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Lend the device to a generator. It may not hold both that and a local judge."""
        if not isinstance(self.judge, LocalVlmJudge):
            yield
            return
        self.judge.unload()
        free_pipelines([])
        yield
        free_pipelines()

    def _label(self, served: str | None) -> None:
        info = self.info
        identity = self._builder.full_identity() | Identity({SERVED: served} if served else {})
        label = judge_label(self._runs, info.name, info.questions, identity, info.origin)
        settings = {key.removeprefix("judge."): value for key, value in identity.values.items()}
        self.info = info.model_copy(update={"label": label, "settings": settings})

    def _expect_a_model(self, judge: VlmJudge, earlier: Sequence[JudgeInfo]) -> None:
        """Expect the model that the server lists, or else the one that answered last time."""
        if listed := judge.client.listed_model():
            served = judge.mismatched_model(listed)
            # Some servers only repeat the name that they are given.
            judge.accepted = {served, None}
        else:
            alike = (j for j in earlier if j.settings.get("model") == self.info.settings["model"])
            served = [None, *(info.settings.get("served") for info in alike)][-1]
            judge.accepted = {served}
        self._label(served)

    def score(self, runs: Sequence[Run], skip_busy: bool = False) -> ScoringResult:
        paths = (verdict_path(run, self.info.label) for run in runs)
        new_files = [path for path in paths if not path.exists()]
        try:
            stats = self._verdicts(runs, skip_busy)
        except ModelMismatchError as error:
            # Only a reply tells which model a hosted name stands for today.
            for path in new_files:
                if not Journal(path).entries:
                    path.unlink(missing_ok=True)
            self.judge.accepted = {error.served}
            self._label(error.served)
            stats = self._verdicts(runs, skip_busy)
        take_measures(self._measures, runs, self._callbacks, skip_busy)
        return ScoringResult(self.info.label, stats)

    def _verdicts(self, runs: Sequence[Run], skip_busy: bool) -> JudgeStats:
        total = sum(1 for run in runs for _ in shot_cases(run, self.info))
        with self._callbacks.progress(total, self.info.name, "verdict") as step:
            again = self._config.retry_unparsable
            scorer = JudgeRunner(self.judge, self.info, retry_unparsable=again, on_verdict=step)
            scorer.remember(runs)
            for run in runs:
                with unless_busy(skip_busy), self._recording_imports(run):
                    scorer.score(run)
        return scorer.stats

    @contextmanager
    def _recording_imports(self, run: Run) -> Iterator[None]:
        """Save with the verdicts the helpers that a user's judge imports during its calls."""
        try:
            with self._builder.recording():
                yield
        finally:
            if late := self._builder.full_identity().late_imports():
                path = verdict_path(run, self.info.label)
                with FolderLock(path.parent, f".{path.stem}.lock"):
                    Journal(path).add_settings(
                        {k.removeprefix("judge."): h for k, h in late.items()}
                    )

    def score_stages(self, shots: Mapping[Run, Sequence[int]]) -> JudgeStats:
        total = sum(len(stage_subjects(run, shot)) for run in shots for shot in shots[run])
        with self._callbacks.progress(total, self.info.name, "verdict") as step:
            scorer = JudgeRunner(self.judge, self.info, on_verdict=step)
            for run, chosen in shots.items():
                scorer.score_stages(run, chosen)
        return scorer.stats


def _check_rehearsal(config: ScoringConfig, runs: Sequence[Run]) -> None:
    """Keep random answers out of a real run's measures, which have no label to mark them."""
    asks_the_judge = any("judge" in config.measure.get(name, ()) for name in config.measures or ())
    are_rehearsals = all(RANDOM_WEIGHTS in run.manifest.identity.values() for run in runs)
    if config.random_weights is True and asks_the_judge and not are_rehearsals:
        raise MemreelError(
            "A judge with random weights would replace these runs' real measurements. "
            "Drop measures=, or score runs that were made with random_weights=true."
        )


def _content(origin: Path) -> str:
    first, *more = map(hash_file, answer_files(origin))
    return (hash_json([first, *more]) if more else first)[:16]


def _questioning(
    wanted: str | None, answered: str | None, earlier: Sequence[JudgeInfo], name: str
) -> Any:
    if answered and wanted and answered != wanted:
        raise MemreelError(f"These answers are to questions={answered}. Drop questions={wanted}.")
    return (
        answered or wanted or default_questions([j for j in earlier if j.name == name] or earlier)
    )


def default_questions(earlier: Sequence[JudgeInfo]) -> Questioning:
    """Return the blind questions, unless the study has only been scored with the paper's."""
    return "paper" if {judge.questions for judge in earlier} == {"paper"} else "strict"


def measures_named(config: ScoringConfig, runs: Sequence[Run]) -> list[MetricRunner]:
    if (names := config.measures) is None:
        names = ["views"] if all(run.story.is_film for run in runs) else []
    for name in names:
        if not is_plugin(name) and name not in config.measure:
            raise MemreelError(f"measures={name} is unknown. Use {', '.join(config.measure)}.")
    if names:
        for run in runs:
            run.require_pixels()
    return [_measure(config, name) for name in names]


def _measure(config: ScoringConfig, name: str) -> MetricRunner:
    builder, node = Builder(), config.measure.get(name)
    if node is None:
        node = {"_target_": name} | {e: getattr(config, e) for e in encoders_wanted(name)}
        name = snake_case(locate(name).__name__)
    measure = builder.build(name, node)
    builder.load()
    return MetricRunner(name, measure, builder.full_identity, builder.recording)


def take_measures(
    measures: Sequence[MetricRunner], runs: Sequence[Run], callbacks: Callbacks, skip_busy: bool
) -> None:
    for measure in measures:
        with callbacks.progress(sum(len(run.records) for run in runs), measure.name) as step:
            for run in runs:
                with unless_busy(skip_busy):
                    measure.compute(run, step)


def unless_busy(skip: bool) -> suppress:
    return suppress(*([BusyError] if skip else []))
