"""Build a judge and the measures from a scoring config, and apply them to runs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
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
    #: Warnings from another process, which the user would not see otherwise.
    warnings: Sequence[str] = ()


class JudgeSession:
    """A judge and measures, all built, checked and loaded before the first verdict."""

    def __init__(self, config: ScoringConfig, runs: Sequence[Run], callbacks: Callbacks) -> None:
        self._config, self._callbacks = config, callbacks
        film_flags = {run.story.is_film for run in runs}
        use_device_if_present(config.device)
        _check_random_weights(config, runs)
        builder = Builder()
        judge = builder.build("judge", config.judge)
        if not isinstance(judge, PixelJudge | RecordJudge):
            raise MemreelError(f"{type(judge).__name__} is not a judge. See docs/judges.md.")
        if isinstance(judge, RecordJudge):
            judge.check(runs)
        elif len(film_flags) > 1:
            raise MemreelError(
                "Films and generated stories are judged differently. Score them separately."
            )
        else:
            for run in runs:
                run.require_pixels()
        builder.load()
        self.judge: Any = judge
        self.hooks = hooks = hooks_of(judge, JudgeHooks)
        # A film's clips are real, so a pixel judge looks at the references instead.
        judges_film_references = isinstance(judge, PixelJudge) and film_flags == {True}
        name = hooks.name or config.judge_name
        if RANDOM_WEIGHTS in builder.identity.values.values():
            name += f" ({RANDOM_WEIGHTS})"
        study = study_of(runs[0]).resolve()
        previous_judges = judges_of(study)
        self._runs, self._builder = runs, builder
        for info in previous_judges:
            builder.full_identity({f"judge.{key}": value for key, value in info.settings.items()})
        self.info = JudgeInfo(
            name=name,
            label="",
            questions=_resolve_questions(config.questions, hooks.questions, previous_judges, name),
            of_references=judges_film_references
            if hooks.of_references is None
            else hooks.of_references,
            upper_bound=hooks.upper_bound,
            origin=os.path.relpath(hooks.origin.resolve(), study) if hooks.origin else None,
            content=_hash_answers(hooks.origin) if hooks.origin else None,
            of_a_sample=hooks.is_of_a_sample,
        )
        self._update_label(None)
        if isinstance(judge, VlmJudge):
            self._set_expected_model(judge, previous_judges)
        self._measures = build_measures(config, runs)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Unload a local judge while a generator runs, since both may not fit on the device."""
        if not isinstance(self.judge, LocalVlmJudge):
            yield
            return
        self.judge.unload()
        free_pipelines([])
        yield
        free_pipelines()

    def _update_label(self, served: str | None) -> None:
        info = self.info
        identity = self._builder.full_identity() | Identity({SERVED: served} if served else {})
        label = judge_label(self._runs, info.name, info.questions, identity, info.origin)
        settings = {key.removeprefix("judge."): value for key, value in identity.values.items()}
        self.info = info.model_copy(update={"label": label, "settings": settings})

    def _set_expected_model(self, judge: VlmJudge, previous_judges: Sequence[JudgeInfo]) -> None:
        """Expect the model that the server lists, or else the one that answered last time."""
        if listed := judge.client.listed_model():
            served = judge.mismatched_model(listed)
            # Some servers only echo the requested name.
            judge.accepted = {served, None}
        else:
            same_model = (
                j for j in previous_judges if j.settings.get("model") == self.info.settings["model"]
            )
            served = [None, *(info.settings.get("served") for info in same_model)][-1]
            judge.accepted = {served}
        self._update_label(served)

    def score(self, runs: Sequence[Run], skip_busy: bool = False) -> ScoringResult:
        paths = (verdict_path(run, self.info.label) for run in runs)
        new_files = [path for path in paths if not path.exists()]
        try:
            stats = self._judge_runs(runs, skip_busy)
        except ModelMismatchError as error:
            # Only a reply reveals which model a hosted alias currently points to.
            for path in new_files:
                if not Journal(path).entries:
                    path.unlink(missing_ok=True)
            self.judge.accepted = {error.served}
            self._update_label(error.served)
            stats = self._judge_runs(runs, skip_busy)
        compute_measures(self._measures, runs, self._callbacks, skip_busy)
        return ScoringResult(self.info.label, stats)

    def _judge_runs(self, runs: Sequence[Run], skip_busy: bool) -> JudgeStats:
        total = sum(1 for run in runs for _ in shot_cases(run, self.info))
        with self._callbacks.progress(total, self.info.name, "verdict") as step:
            retry = self._config.retry_unparsable
            runner = JudgeRunner(self.judge, self.info, retry_unparsable=retry, on_verdict=step)
            runner.remember(runs)
            for run in runs:
                with _suppress_busy(skip_busy), self._recording_imports(run):
                    runner.score(run)
        return runner.stats

    @contextmanager
    def _recording_imports(self, run: Run) -> Iterator[None]:
        """Record, with the verdicts, the modules that a user's judge imports during its calls."""
        try:
            with self._builder.recording():
                yield
        finally:
            if late_imports := self._builder.full_identity().late_imports():
                path = verdict_path(run, self.info.label)
                with FolderLock(path.parent, f".{path.stem}.lock"):
                    Journal(path).add_settings(
                        {k.removeprefix("judge."): h for k, h in late_imports.items()}
                    )

    def score_stages(self, shots: Mapping[Run, Sequence[int]]) -> JudgeStats:
        total = sum(len(stage_subjects(run, shot)) for run in shots for shot in shots[run])
        with self._callbacks.progress(total, self.info.name, "verdict") as step:
            runner = JudgeRunner(self.judge, self.info, on_verdict=step)
            for run, indices in shots.items():
                runner.score_stages(run, indices)
        return runner.stats


def _check_random_weights(config: ScoringConfig, runs: Sequence[Run]) -> None:
    """Keep random answers out of a real run's measures, which have no label to mark them."""
    uses_judge = any("judge" in config.measure.get(name, ()) for name in config.measures or ())
    all_random = all(RANDOM_WEIGHTS in run.manifest.identity.values() for run in runs)
    if config.random_weights is True and uses_judge and not all_random:
        raise MemreelError(
            "A judge with random weights would replace these runs' real measurements. "
            "Drop measures=, or score runs that were made with random_weights=true."
        )


def _resolve_questions(
    requested: str | None, fixed: str | None, previous_judges: Sequence[JudgeInfo], name: str
) -> Any:
    if fixed and requested and fixed != requested:
        raise MemreelError(f"These answers are to questions={fixed}. Drop questions={requested}.")
    return (
        fixed
        or requested
        or default_questions([j for j in previous_judges if j.name == name] or previous_judges)
    )


def default_questions(previous_judges: Sequence[JudgeInfo]) -> Questioning:
    """Return the blind questions, unless the study has only been scored with the paper's."""
    return "paper" if {judge.questions for judge in previous_judges} == {"paper"} else "strict"


def _hash_answers(origin: Path) -> str:
    first, *rest = map(hash_file, answer_files(origin))
    return (hash_json([first, *rest]) if rest else first)[:16]


def build_measures(config: ScoringConfig, runs: Sequence[Run]) -> list[MetricRunner]:
    if (names := config.measures) is None:
        names = ["views"] if all(run.story.is_film for run in runs) else []
    for name in names:
        if not is_plugin(name) and name not in config.measure:
            raise MemreelError(f"measures={name} is unknown. Use {', '.join(config.measure)}.")
    if names:
        for run in runs:
            run.require_pixels()
    return [_build_measure(config, name) for name in names]


def _build_measure(config: ScoringConfig, name: str) -> MetricRunner:
    builder, node = Builder(), config.measure.get(name)
    if node is None:
        node = {"_target_": name} | {e: getattr(config, e) for e in encoders_wanted(name)}
        name = snake_case(locate(name).__name__)
    measure = builder.build(name, node)
    builder.load()
    return MetricRunner(name, measure, builder.full_identity, builder.recording)


def compute_measures(
    measures: Sequence[MetricRunner], runs: Sequence[Run], callbacks: Callbacks, skip_busy: bool
) -> None:
    for measure in measures:
        with callbacks.progress(sum(len(run.records) for run in runs), measure.name) as step:
            for run in runs:
                with _suppress_busy(skip_busy):
                    measure.compute(run, step)


def _suppress_busy(skip: bool) -> AbstractContextManager[None]:
    return suppress(BusyError) if skip else nullcontext()
