"""Assemble a judge and the measures, and apply them to runs."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from adapters.machine.devices import use_device_if_present
from adapters.plugins.loading import encoders_wanted, locate, snake_case
from analysis.journal import Journal
from analysis.judges.answers import answer_files
from analysis.judges.cases import shot_cases
from analysis.judges.labels import SERVED, judge_label
from analysis.judges.roster import Questioning
from analysis.judges.scoring import Scorer, Tally
from analysis.judges.verdicts import (
    JudgeInfo,
    judge_labels,
    judges_of,
    refresh_verdicts,
    stage_subjects,
    verdict_path,
)
from analysis.judges.vlm import OtherModelError, VlmJudge
from analysis.measures.taking import Measuring
from memreel.engine.config.assembly import Assembly
from memreel.engine.config.composing import (
    SweepPoint,
    compose_one,
    is_plugin,
    options_of,
)
from memreel.engine.config.naming import component_name
from memreel.engine.config.overrides import Axis
from memreel.engine.config.run_config import one_of, whole_number
from memreel.engine.revisit.of_runs import is_revisit_setting, measure_revisits
from memreel.engine.rollout.launchers import (
    launch,
    refuse_live_classes,
    split_launcher,
)
from memreel.engine.rollout.listener import Listener
from memreel.engine.rollout.ranks import other_ranks, until_all_ranks_end
from stories.errors import MemreelError, pluralise, short_list
from stories.notices import inform, warn, warnings_kept
from testbed.branches.branch import study_of
from testbed.contracts import hooks_of
from testbed.disk.files import file_digest, json_digest
from testbed.disk.lock import BusyError
from testbed.identity import Identity
from testbed.judging import JudgeHooks, PixelJudge, RecordJudge
from testbed.store.finding import find_runs, warn_of_missing_clips
from testbed.store.run import Run


@dataclass(frozen=True)
class ScoringResult:
    label: str
    tally: Tally
    #: Those of another process, which the user would not see otherwise.
    warnings: Sequence[str] = ()


class Scoring:
    """Everything is built, checked and loaded here, before the first verdict is asked for."""

    def __init__(self, setting: SweepPoint, runs: Sequence[Run], listener: Listener) -> None:
        self._config = config = setting.config
        self._listener = listener
        films = {run.story.is_film for run in runs}
        use_device_if_present(str(config["device"]))
        assembly = Assembly()
        self.judge: Any
        self.judge = judge = assembly.build("judge", config["judge"])
        if not isinstance(judge, PixelJudge | RecordJudge):
            raise MemreelError(f"{type(judge).__name__} is not a judge. See docs/judges.md.")
        if isinstance(judge, RecordJudge):
            judge.check(runs)
        elif len(films) > 1:
            raise MemreelError(
                "Films and generated stories are judged differently. Score them apart."
            )
        if not isinstance(judge, RecordJudge):
            for run in runs:
                run.require_pixels()
        assembly.load()
        self.hooks = hooks = hooks_of(judge, JudgeHooks)
        # A film's clips are real, so a pixel judge looks at the references instead.
        looks_at_films = isinstance(judge, PixelJudge) and films == {True}
        name = hooks.name or component_name(setting, "judge")
        study = study_of(runs[0]).resolve()
        earlier = judges_of(study)
        self._runs, self._identity = runs, assembly.identity | assembly.code
        self.info = JudgeInfo(
            name=name,
            label="",
            questions=_questioning(setting, hooks.questions, earlier, name),
            of_references=looks_at_films if hooks.of_references is None else hooks.of_references,
            upper_bound=hooks.upper_bound,
            origin=os.path.relpath(hooks.origin.resolve(), study) if hooks.origin else None,
            content=_content(hooks.origin) if hooks.origin else None,
            of_a_sample=hooks.is_of_a_sample,
        )
        self._label(None)
        if isinstance(judge, VlmJudge):
            self._expect_a_model(judge, earlier)
        self._measures = _measures(config, runs)

    def _label(self, served: str | None) -> None:
        info, identity = self.info, self._identity | Identity({SERVED: served} if served else {})
        label = judge_label(self._runs, info.name, info.questions, identity, info.origin)
        settings = {key.removeprefix("judge."): value for key, value in identity.values.items()}
        self.info = info.model_copy(update={"label": label, "settings": settings})

    def _expect_a_model(self, judge: VlmJudge, earlier: Sequence[JudgeInfo]) -> None:
        """The one that the server lists, or else the one that answered last time."""
        if listed := judge.client.listed_model():
            served = judge.other_than_asked(listed)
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
            tally = self._verdicts(runs, skip_busy)
        except OtherModelError as error:
            # Only a reply tells which model a hosted name stands for today.
            for path in new_files:
                if not Journal(path).entries:
                    path.unlink(missing_ok=True)
            self.judge.accepted = {error.served}
            self._label(error.served)
            tally = self._verdicts(runs, skip_busy)
        _take(self._measures, runs, self._listener, skip_busy)
        return ScoringResult(self.info.label, tally)

    def _verdicts(self, runs: Sequence[Run], skip_busy: bool) -> Tally:
        total = sum(1 for run in runs for _ in shot_cases(run, self.info))
        with self._listener.progress(total, self.info.name, "verdict") as step:
            again = bool(self._config["retry_unparsable"])
            scorer = Scorer(self.judge, self.info, ask_unparsable_again=again, on_verdict=step)
            scorer.remember(runs)
            for run in runs:
                with _unless_busy(skip_busy):
                    scorer.score(run)
        return scorer.tally

    def score_stages(self, shots: Mapping[Run, Sequence[int]]) -> Tally:
        total = sum(len(stage_subjects(run, shot)) for run in shots for shot in shots[run])
        with self._listener.progress(total, self.info.name, "verdict") as step:
            scorer = Scorer(self.judge, self.info, on_verdict=step)
            for run, chosen in shots.items():
                scorer.score_stages(run, chosen)
        return scorer.tally


def _content(origin: Path) -> str:
    first, *more = map(file_digest, answer_files(origin))
    return (json_digest([first, *more]) if more else first)[:16]


def _measures(config: Mapping[str, Any], runs: Sequence[Run]) -> list[Measuring]:
    if (names := config["measures"]) is None:
        names = ["views"] if all(run.story.is_film for run in runs) else []
    names = names if isinstance(names, list) else [names]
    for name in names:
        if not is_plugin(name):
            one_of("measures", name, list(config["measure"]))
    if names:
        for run in runs:
            run.require_pixels()
    return [_measure(config, name) for name in names]


def _measure(config: Mapping[str, Any], name: str) -> Measuring:
    assembly, node = Assembly(), config["measure"].get(name)
    if node is None:
        node = {"_target_": name} | {e: config[e] for e in encoders_wanted(name)}
        name = snake_case(locate(name).__name__)
    measure = assembly.build(name, node)
    assembly.load()
    return Measuring(name, measure, assembly.identity | assembly.code)


def _take(
    measures: Sequence[Measuring], runs: Sequence[Run], listener: Listener, skip_busy: bool
) -> None:
    for measure in measures:
        with listener.progress(sum(len(run.records) for run in runs), measure.name) as step:
            for run in runs:
                with _unless_busy(skip_busy):
                    measure.take(run, step)


def _questioning(
    setting: SweepPoint, answered: str | None, earlier: Sequence[JudgeInfo], name: str
) -> Any:
    wanted = one_of("questions", setting.config["questions"], (None, "strict", "paper"))
    if answered and wanted and answered != wanted:
        raise MemreelError(f"These answers are to questions={answered}. Drop questions={wanted}.")
    return answered or wanted or usual_questions([j for j in earlier if j.name == name] or earlier)


def usual_questions(earlier: Sequence[JudgeInfo]) -> Questioning:
    """The blind ones, unless the study has only been scored with the paper's."""
    return "paper" if {judge.questions for judge in earlier} == {"paper"} else "strict"


def with_gold(runs: Sequence[Run]) -> list[Run]:
    scorable = [run for run in runs if run.story.gold]
    if not scorable:
        raise MemreelError(
            "These stories have no gold to score against. `memreel report` shows them, and "
            "`memreel score measures=[quality]` needs none."
        )
    if others := [run for run in runs if not run.story.gold]:
        warn(f"Skipping {pluralise(len(others), 'run')} without gold: {short_list(others)}.")
    warn_of_missing_clips(scorable)
    return scorable


def _fitting_judge(runs: Sequence[Run]) -> str:
    """The judge of the stack that made the runs. Films default to the one that needs no model."""
    chosen = {str(run.manifest.config.get("judge", "exact")) for run in runs}
    # A study may come from anyone, and a path here would choose the code that runs.
    for name in chosen - {*options_of("judge")}:
        raise MemreelError(f"These runs name a judge that is not built in, {name!r}. Add judge=.")
    if chosen == {"exact"} and all(run.story.is_film for run in runs):
        return "timeline"
    if len(chosen) > 1:
        raise MemreelError(
            f"These runs expect different judges. Choose: judge={'|'.join(sorted(chosen))}."
        )
    return str(chosen.pop())


def scoring_setting(
    axes: Sequence[Axis], runs: Sequence[Run], config_dir: str | None
) -> SweepPoint:
    if not any(axis.key in ("judge", "stack") for axis in axes):
        axes = [Axis("judge", [_fitting_judge(runs)]), *axes]
    setting = compose_one(axes, config_dir)
    croppers = {run.manifest.identity.get("memory.locator._target_") for run in runs}
    is_named = any(override.key.startswith("locator") for override in setting.overrides)
    # A memory that crops with a measure's own detector would pick what that detector finds best.
    is_drawn = all(run.manifest.declared.is_simulator for run in runs)
    others = ["detr", "contrast"] if is_drawn else ["grounding_dino", "detr", "contrast"]
    if setting.config["measures"] and not is_named:
        for option in others:
            if setting.config["locator"]["_target_"] in croppers:
                setting = compose_one([*axes, Axis("locator", [option])], config_dir)
    return setting


def require_all(tallies: Sequence[Tally]) -> None:
    if unscored := [problem for tally in tallies for problem in tally.unscored]:
        raise MemreelError(
            f"{len(unscored):,} left unscored, the first: {unscored[0].rstrip('.')}. "
            "Repeat the command once that is fixed."
        )


def score_study(
    folder: Path, axes: Sequence[Axis], listener: Listener, config_dir: str | None = None
) -> str:
    """Returns the judge's label."""
    axes, launcher = split_launcher(axes)
    everything = find_runs(folder)
    moving = [run for run in everything if run.story.route]
    if moving:
        measure_revisits(moving, axes, listener)
        axes = [axis for axis in axes if not is_revisit_setting(axis)]
    if any(axis.key == "measures" for axis in axes):
        if ungraded := [run for run in everything if not run.story.gold]:
            _measure_alone(ungraded, axes, listener, config_dir)
        if not (everything := [run for run in everything if run.story.gold]):
            return ""
    elif not (everything := [run for run in everything if not run.story.route]):
        return ""
    runs = with_gold(everything)
    replays = [run for run in runs if run.manifest.declared.is_open_loop]
    if replays and not any(axis.key.startswith(("judge", "measures")) for axis in axes):
        refresh_verdicts(replays)
        inform("Replays are scored by their source's verdicts. To judge crops, name the judge.")
        if not (runs := [run for run in runs if run not in replays]):
            return _label_of_the_source(replays)
    setting = scoring_setting(axes, runs, config_dir)
    if launcher:
        refuse_live_classes(setting.config)
        work, folders = (
            partial(_score_batch, setting, listener.elsewhere()),
            [run.folder for run in runs],
        )
        per_job = whole_number("runs_per_job", setting.config["runs_per_job"], 1)
        results = launch(work, folders, launcher, folder, per_job, config_dir)
    else:
        with until_all_ranks_end(folder):
            results = [Scoring(setting, runs, listener).score(runs, other_ranks() > 0)]
    for warning in dict.fromkeys(warning for result in results for warning in result.warnings):
        warn(warning)
    label, tallies = max(r.label for r in results), [result.tally for result in results]
    done = f"{sum(t.judged for t in tallies):,} judged, {sum(t.reused for t in tallies):,} reused"
    if unparsable := sum(tally.unparsable for tally in tallies):
        done += f", {unparsable:,} unparsable"
    if label:
        inform(
            f"Wrote verdicts/{label}.jsonl in {pluralise(len(runs), 'run')} under {folder}: {done}"
        )
    require_all(tallies)
    return label


def _measure_alone(
    runs: Sequence[Run], axes: Sequence[Axis], listener: Listener, config_dir: str | None
) -> None:
    """Without gold there is nothing to judge."""
    setting = compose_one(axes, config_dir)
    measures = _measures(setting.config, runs)
    with until_all_ranks_end(study_of(runs[0])):
        _take(measures, runs, listener, other_ranks() > 0)
    names = short_list(measure.name for measure in measures)
    inform(
        f"Measured {names} in {pluralise(len(runs), 'run')} without gold, which no judge can score."
    )


def _label_of_the_source(replays: Sequence[Run]) -> str:
    if not all(judge_labels([run]) for run in replays):
        raise MemreelError("Their source has no verdicts. Score it, then repeat this.")
    return judge_labels(replays)[0]


def _score_batch(
    setting: SweepPoint, listener: Listener, folders: Sequence[Path]
) -> list[ScoringResult]:
    """A launcher's unit of work. Its failure is returned, so that the other units still count."""
    try:
        with warnings_kept() as warnings:
            runs = [Run(folder) for folder in folders]
            return [replace(Scoring(setting, runs, listener).score(runs), warnings=warnings)]
    except MemreelError as error:
        return [ScoringResult("", Tally(unscored=[f"{folders[0]}: {error}"]))]


def _unless_busy(skip: bool) -> suppress:
    return suppress(*([BusyError] if skip else []))
