"""Score a study: which runs get a judge, which only measures, and with what settings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from adapters.machine.devices import other_ranks
from analysis.compare.remarks import draft_notes
from analysis.judges.runner import JudgeStats
from analysis.judges.siglip_thresholds import misapplied_thresholds
from analysis.judges.verdicts import judge_labels, refresh_verdicts
from analysis.measure_files import measure_names, measured
from analysis.measures.identity import IdentityAcrossReturns
from memreel.common.errors import MemreelError, pluralise, short_list
from memreel.common.log import capture_warnings, inform, warn
from memreel.config.compose import SweepPoint, compose_one, options_of
from memreel.config.overrides import Axis, split_launcher
from memreel.config.schema import ScoringConfig
from memreel.revisit.score_runs import is_revisit_setting, measure_revisits
from memreel.rollouts.callbacks import Callbacks
from memreel.rollouts.launch import check_launchable, launch
from memreel.rollouts.scheduler import rank_barrier
from memreel.scoring.cast import CastDrafter
from memreel.scoring.session import JudgeSession, ScoringResult, build_measures, compute_measures
from testbed.branches.branch import study_of
from testbed.store.find import find_runs, warn_of_missing_clips
from testbed.store.run import Run

_LOCAL_JUDGE = "local_vlm"
#: The GPU stacks' local judges, each mapped to the judge that uses the same model on a server.
_GPU_JUDGES = {"local_vlm_8b": "vlm_8b", "local_vlm_32b": "vlm"}


def with_gold(runs: Sequence[Run]) -> list[Run]:
    scorable = [run for run in runs if run.story.gold]
    if not scorable:
        raise MemreelError(
            "These stories have no gold to score against. `memreel report` shows them, and "
            "`memreel score measures=[quality]` and `measures=[identity]` need none."
        )
    if skipped := [run for run in runs if not run.story.gold]:
        warn(f"Skipping {pluralise(len(skipped), 'run')} without gold: {short_list(skipped)}.")
    warn_of_missing_clips(scorable)
    return scorable


def _default_judge(runs: Sequence[Run]) -> str:
    """Return the judge of the stack that made the runs, or the model-free judge for films."""
    judges = {str(run.manifest.config.get("judge", "exact")) for run in runs}
    # A study is untrusted input, and a path here would choose the code that runs.
    if unknown := judges - {*options_of("judge")}:
        name = min(unknown)
        raise MemreelError(f"These runs name a judge that is not built in, {name!r}. Add judge=.")
    if judges == {"exact"} and all(run.story.is_film for run in runs):
        return "timeline"
    if len(judges) > 1:
        raise MemreelError(
            f"These runs expect different judges. Choose: judge={'|'.join(sorted(judges))}."
        )
    return str(judges.pop())


def compose_scoring(
    axes: Sequence[Axis], runs: Sequence[Run], config_dir: str | None
) -> SweepPoint:
    overrides = {axis.key: axis.values[-1] for axis in axes if axis.values}
    judge = overrides.get("judge")
    if judge == _LOCAL_JUDGE:
        judge = _choose_local_judge(overrides, runs, config_dir)
        axes = [Axis("judge", [judge]) if axis.key == "judge" else axis for axis in axes]
    elif not overrides.keys() & {"judge", "stack"}:
        judge = _default_judge(runs)
        judge = _choose_local_judge(overrides, runs, config_dir) if judge == _LOCAL_JUDGE else judge
        judge = _GPU_JUDGES.get(judge, judge) if "judge.url" in overrides else judge
        axes = [Axis("judge", [judge]), *axes]
    if judge in _GPU_JUDGES and not overrides.keys() & {"stack", "device", "judge.device"}:
        axes = [Axis("device", ["cuda"]), *axes]
    point = _compose_with_locator(axes, runs, config_dir)
    unset = misapplied_thresholds(point.config["judge"], runs)
    if unset := [f"judge.{key}=" for key in unset if not point.overrides_key(f"judge.{key}")]:
        raise MemreelError(
            "The thresholds of judge=siglip were calibrated on the cut-out simulator, and do not "
            f"hold for these pictures. Give {' and '.join(unset)}, or use judge=local_vlm or vlm."
        )
    return point


def _choose_local_judge(
    overrides: Mapping[str, Any], runs: Sequence[Run], config_dir: str | None
) -> str:
    """Return the local judge of the command's stack, or else that of the runs."""
    if "stack" in overrides:
        stack_judge = compose_one([Axis("stack", [overrides["stack"]])], config_dir).chosen["judge"]
        return stack_judge if stack_judge in _GPU_JUDGES else _LOCAL_JUDGE
    run_judges = {str(run.manifest.config.get("judge")) for run in runs}
    if len(run_judges) == 1 and run_judges <= {*_GPU_JUDGES}:
        return run_judges.pop()
    if any(str(run.manifest.config.get("device")).startswith("cuda") for run in runs):
        raise MemreelError(
            f"These runs were made on a GPU, and do not say which size of {_LOCAL_JUDGE} fits it. "
            f"Choose judge={'|'.join(_GPU_JUDGES)}, or add stack=laptop for the small one."
        )
    return _LOCAL_JUDGE


def _compose_with_locator(
    axes: Sequence[Axis], runs: Sequence[Run], config_dir: str | None
) -> SweepPoint:
    """Compose with the detector of the stored measures, or else one that no memory crops with."""
    point = compose_one(axes, config_dir)
    if not point.config["measures"] or any(o.key.startswith("locator") for o in point.overrides):
        return point
    memory_locators = {run.manifest.identity.get("memory.locator._target_") for run in runs}
    measure_locators = {
        measured(run, name)[0].get("settings", {}).get(f"{name}.locator._target_")
        for run in runs
        for name in measure_names(run)
    }
    is_simulated = all(run.manifest.declared.is_simulator for run in runs)
    fallbacks = ["detr", "contrast"] if is_simulated else ["grounding_dino", "detr", "contrast"]
    points = [point, *(compose_one([*axes, Axis("locator", [o])], config_dir) for o in fallbacks)]
    # A memory that crops with a measure's own detector would pick what that detector finds best.
    return min(
        points,
        key=lambda p: (
            (target := p.config["locator"]["_target_"]) not in measure_locators,
            target in memory_locators,
        ),
    )


def require_all_scored(all_stats: Sequence[JudgeStats]) -> None:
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
    candidates = find_runs(folder)
    camera_runs = [run for run in candidates if run.story.route]
    if camera_runs:
        measure_revisits(camera_runs, axes, callbacks)
        axes = [axis for axis in axes if not is_revisit_setting(axis)]
    if any(axis.key == "measures" for axis in axes):
        if without_gold := [run for run in candidates if not run.story.gold]:
            _measure_without_gold(without_gold, axes, callbacks, config_dir)
        if not (candidates := [run for run in candidates if run.story.gold]):
            return ""
    elif not (candidates := [run for run in candidates if not run.story.route]):
        return ""
    runs = with_gold(candidates)
    replays = [run for run in runs if run.manifest.declared.is_open_loop]
    if replays and not any(axis.key.startswith(("judge", "measures")) for axis in axes):
        refresh_verdicts(replays)
        inform("Replays are scored by their source's verdicts. To judge crops, name the judge.")
        if not (runs := [run for run in runs if run not in replays]):
            return _source_label(replays)
    config = ScoringConfig.of(compose_scoring(axes, runs, config_dir))
    if launcher:
        check_launchable(dict(config))
        work = partial(_score_batch, config, callbacks.elsewhere())
        folders = [run.folder for run in runs]
        results = launch(work, folders, launcher, folder, config.runs_per_job, config_dir)
    else:
        with rank_barrier(folder):
            results = [JudgeSession(config, runs, callbacks).score(runs, other_ranks() > 0)]
    for warning in dict.fromkeys(warning for result in results for warning in result.warnings):
        warn(warning)
    label, all_stats = max(r.label for r in results), [result.stats for result in results]
    summary = (
        f"{sum(t.judged for t in all_stats):,} judged, {sum(t.reused for t in all_stats):,} reused"
    )
    if unparsable := sum(stats.unparsable for stats in all_stats):
        summary += f", {unparsable:,} unparsable"
    if label:
        run_count = pluralise(len(runs), "run")
        inform(f"Wrote verdicts/{label}.jsonl in {run_count} under {folder}: {summary}")
    require_all_scored(all_stats)
    return label


def _measure_without_gold(
    runs: Sequence[Run], axes: Sequence[Axis], callbacks: Callbacks, config_dir: str | None
) -> None:
    """Compute the measures of runs without gold, which no judge can score."""
    config = ScoringConfig.of(_compose_with_locator(axes, runs, config_dir))
    measures = build_measures(config, runs)
    is_reader_named = any(axis.key.startswith(("reader", "cast_reader")) for axis in axes)
    drafter = CastDrafter(config.cast_reader, is_reader_named, callbacks)
    for runner in measures:
        if isinstance(runner.measure, IdentityAcrossReturns):
            runner.measure.draft_cast = drafter
    with rank_barrier(study_of(runs[0])):
        compute_measures(measures, runs, callbacks, other_ranks() > 0)
    names = short_list(measure.name for measure in measures)
    inform(
        f"Measured {names} in {pluralise(len(runs), 'run')} without gold, which no judge can score."
    )
    for note in draft_notes(runs):
        inform(note)


def _source_label(replays: Sequence[Run]) -> str:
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
