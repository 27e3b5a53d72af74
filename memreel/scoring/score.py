"""Score a study: which runs get a judge, which only measures, and with what settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from adapters.machine.devices import other_ranks
from analysis.judges.runner import JudgeStats
from analysis.judges.verdicts import judge_labels, refresh_verdicts
from analysis.measure_files import measure_names, measured
from memreel.common.errors import MemreelError, pluralise, short_list
from memreel.common.log import capture_warnings, inform, warn
from memreel.config.compose import SweepPoint, compose_one, options_of
from memreel.config.overrides import Axis, split_launcher
from memreel.config.schema import ScoringConfig
from memreel.revisit.score_runs import is_revisit_setting, measure_revisits
from memreel.rollouts.callbacks import Callbacks
from memreel.rollouts.launch import check_launchable, launch
from memreel.rollouts.scheduler import until_all_ranks_end
from memreel.scoring.session import JudgeSession, ScoringResult, measures_named, take_measures
from testbed.branches.branch import study_of
from testbed.store.find import find_runs, warn_of_missing_clips
from testbed.store.run import Run

_LOCAL_JUDGE = "local_vlm"
#: The GPU stacks' sizes of it, each with the same model behind a server.
_GPU_JUDGES = {"local_vlm_8b": "vlm_8b", "local_vlm_32b": "vlm"}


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
    """Name the judge of the stack that made the runs, or for films the one without a model."""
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


def compose_scoring(
    axes: Sequence[Axis], runs: Sequence[Run], config_dir: str | None
) -> SweepPoint:
    given = {axis.key: axis.values[-1] for axis in axes if axis.values}
    judge = given.get("judge")
    if judge == _LOCAL_JUDGE:
        judge = _local_judge(given, runs, config_dir)
        axes = [Axis("judge", [judge]) if axis.key == "judge" else axis for axis in axes]
    elif not given.keys() & {"judge", "stack"}:
        judge = _fitting_judge(runs)
        judge = _local_judge(given, runs, config_dir) if judge == _LOCAL_JUDGE else judge
        judge = _GPU_JUDGES.get(judge, judge) if "judge.url" in given else judge
        axes = [Axis("judge", [judge]), *axes]
    if judge in _GPU_JUDGES and not given.keys() & {"stack", "device", "judge.device"}:
        axes = [Axis("device", ["cuda"]), *axes]
    return _with_a_locator(axes, runs, config_dir)


def _local_judge(given: Mapping[str, Any], runs: Sequence[Run], config_dir: str | None) -> str:
    """Name the size of the local judge that the command's stack has, or else the runs'."""
    if "stack" in given:
        own = compose_one([Axis("stack", [given["stack"]])], config_dir).chosen["judge"]
        return own if own in _GPU_JUDGES else _LOCAL_JUDGE
    stored = {str(run.manifest.config.get("judge")) for run in runs}
    if len(stored) == 1 and stored <= {*_GPU_JUDGES}:
        return stored.pop()
    if any(str(run.manifest.config.get("device")).startswith("cuda") for run in runs):
        raise MemreelError(
            f"These runs were made on a GPU, and do not say which size of {_LOCAL_JUDGE} fits it. "
            f"Choose judge={'|'.join(_GPU_JUDGES)}, or add stack=laptop for the small one."
        )
    return _LOCAL_JUDGE


def _with_a_locator(
    axes: Sequence[Axis], runs: Sequence[Run], config_dir: str | None
) -> SweepPoint:
    """Compose with the detector of the stored measures, or else one that no memory crops with."""
    point = compose_one(axes, config_dir)
    if not point.config["measures"] or any(o.key.startswith("locator") for o in point.overrides):
        return point
    croppers = {run.manifest.identity.get("memory.locator._target_") for run in runs}
    stored = {
        measured(run, name)[0].get("settings", {}).get(f"{name}.locator._target_")
        for run in runs
        for name in measure_names(run)
    }
    is_drawn = all(run.manifest.declared.is_simulator for run in runs)
    others = ["detr", "contrast"] if is_drawn else ["grounding_dino", "detr", "contrast"]
    points = [point, *(compose_one([*axes, Axis("locator", [o])], config_dir) for o in others)]
    # A memory that crops with a measure's own detector would pick what that detector finds best.
    return min(
        points,
        key=lambda p: ((own := p.config["locator"]["_target_"]) not in stored, own in croppers),
    )


def require_all(all_stats: Sequence[JudgeStats]) -> None:
    if unscored := [problem for stats in all_stats for problem in stats.unscored]:
        raise MemreelError(
            f"{len(unscored):,} left unscored, the first: {unscored[0].rstrip('.')}. "
            "Repeat the command once that is fixed."
        )


def score_study(
    folder: Path, axes: Sequence[Axis], callbacks: Callbacks, config_dir: str | None = None
) -> str:
    """Judge and measure every run below a folder, and return the judge's label."""
    axes, launcher = split_launcher(axes)
    everything = find_runs(folder)
    moving = [run for run in everything if run.story.route]
    if moving:
        measure_revisits(moving, axes, callbacks)
        axes = [axis for axis in axes if not is_revisit_setting(axis)]
    if any(axis.key == "measures" for axis in axes):
        if ungraded := [run for run in everything if not run.story.gold]:
            _measure_alone(ungraded, axes, callbacks, config_dir)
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
    config = ScoringConfig.of(compose_scoring(axes, runs, config_dir))
    if launcher:
        check_launchable(dict(config))
        work = partial(_score_batch, config, callbacks.elsewhere())
        folders = [run.folder for run in runs]
        results = launch(work, folders, launcher, folder, config.runs_per_job, config_dir)
    else:
        with until_all_ranks_end(folder):
            results = [JudgeSession(config, runs, callbacks).score(runs, other_ranks() > 0)]
    for warning in dict.fromkeys(warning for result in results for warning in result.warnings):
        warn(warning)
    label, all_stats = max(r.label for r in results), [result.stats for result in results]
    done = (
        f"{sum(t.judged for t in all_stats):,} judged, {sum(t.reused for t in all_stats):,} reused"
    )
    if unparsable := sum(stats.unparsable for stats in all_stats):
        done += f", {unparsable:,} unparsable"
    if label:
        inform(
            f"Wrote verdicts/{label}.jsonl in {pluralise(len(runs), 'run')} under {folder}: {done}"
        )
    require_all(all_stats)
    return label


def _measure_alone(
    runs: Sequence[Run], axes: Sequence[Axis], callbacks: Callbacks, config_dir: str | None
) -> None:
    """Take the measures of runs without gold, which no judge can score."""
    measures = measures_named(ScoringConfig.of(_with_a_locator(axes, runs, config_dir)), runs)
    with until_all_ranks_end(study_of(runs[0])):
        take_measures(measures, runs, callbacks, other_ranks() > 0)
    names = short_list(measure.name for measure in measures)
    inform(
        f"Measured {names} in {pluralise(len(runs), 'run')} without gold, which no judge can score."
    )


def _label_of_the_source(replays: Sequence[Run]) -> str:
    if not all(judge_labels([run]) for run in replays):
        raise MemreelError("Their source has no verdicts. Score it, then repeat this.")
    return judge_labels(replays)[0]


def _score_batch(
    config: ScoringConfig, callbacks: Callbacks, folders: Sequence[Path]
) -> list[ScoringResult]:
    """Score a launcher's runs. A failure is returned, so that the other jobs still count."""
    try:
        with capture_warnings() as warnings:
            runs = [Run(folder) for folder in folders]
            return [replace(JudgeSession(config, runs, callbacks).score(runs), warnings=warnings)]
    except MemreelError as error:
        return [ScoringResult("", JudgeStats(unscored=[f"{folders[0]}: {error}"]))]
