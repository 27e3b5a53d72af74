"""`memreel score` for runs that follow a camera: export them, and measure them on their suite."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from analysis.rates.metrics import MEMREEL
from analysis.revisit.as_measure import save_as_measure
from analysis.revisit.compute import REVISION
from analysis.revisit.export import Export
from analysis.revisit.loop.track import Track
from analysis.revisit.memobench.layout import Layout
from analysis.revisit.results import ClipResult
from memreel.common.command import user_path
from memreel.common.errors import MemreelError, pluralise, short_list
from memreel.common.log import inform, warn
from memreel.config.overrides import Axis
from memreel.revisit.models import RevisitModels
from memreel.revisit.suites import DEFAULT_WORKERS, RevisitRunner, report_missing, sidecar_folder
from memreel.rollouts.callbacks import Callbacks
from stories.readers.memobench import metadata_files
from testbed import Run
from testbed.branches.branch import study_of
from testbed.disk.lock import FolderLock
from testbed.identity import flatten
from testbed.store.run import REVISIT

#: Default metrics for simulator runs. The others rate real video quality, or need depth.
_SIMULATOR_METRICS = {
    "loop": ("gate", "strict_gate", "revisit_fidelity", "geometric_closure", "colour_recovery"),
    "memobench": ("psnr", "ssim", "camera"),
}


def is_revisit_setting(axis: Axis) -> bool:
    return axis.key.startswith("models.") or axis.key in ("metrics", "research_python")


def measure_revisits(runs: Sequence[Run], axes: Sequence[Axis], callbacks: Callbacks) -> None:
    if unfinished := [run for run in runs if len(run.records) < len(run.story.prompts)]:
        if len(unfinished) == len(runs):
            raise MemreelError("No run has reached the end of its path. Finish the rollout first.")
        warn(
            f"Skipping {pluralise(len(unfinished), 'run')} short of the path's end: "
            f"{short_list(unfinished)}."
        )
    groups: dict[tuple[Export, str], list[Run]] = defaultdict(list)
    for run in (run for run in runs if run not in unfinished):
        run.require_pixels()
        export = Export(
            study_of(run) / REVISIT, f"{run.manifest.condition}_seed{run.manifest.seed}"
        )
        groups[
            export, "memobench" if run.story.route and run.story.route.memobench else "loop"
        ].append(run)
    overrides = {axis.key: axis.values[0] for axis in axes if axis.values}
    metric_names = overrides.get("metrics") or []
    metrics = (
        [str(name) for name in metric_names]
        if isinstance(metric_names, list)
        else [str(metric_names)]
    )
    model_axes = (a for a in axes if is_revisit_setting(a) or a.key == "device")
    models = RevisitModels([axis for axis in model_axes if axis.key != "metrics"])
    is_simulated = all(run.manifest.declared.is_simulator for run in runs)

    results: list[tuple[Run, str, ClipResult, Path]] = []
    for (export, suite), group_runs in groups.items():
        requested = metrics or (_SIMULATOR_METRICS[suite] if is_simulated else ())
        runner = RevisitRunner(export.model, requested, models, callbacks, DEFAULT_WORKERS)
        clips, folder = _export_and_measure(
            runner, export, suite, group_runs, overrides.get("stories")
        )
        results += [(run, suite, clips[run.story.id], folder) for run in group_runs]
    settings = {"revision": REVISION} | flatten(models.used, "models.")
    for result in results:
        save_as_measure(*result, settings)
    report_missing([clip for _, _, clip, _ in results])
    inform(f"Measured {pluralise(len(results), 'run')}. The suites' files are in {export.root}")
    if without_poses := [
        e.videos
        for (e, suite), group_runs in groups.items()
        if suite == "loop" and not all(Track(e.video_of(run)).files for run in group_runs)
    ]:
        warn(
            "Revisits are found by poses that are estimated from the pictures. Run ViPE in "
            f"{short_list(without_poses, 3)}, and repeat this command."
        )


def _export_and_measure(
    runner: RevisitRunner, export: Export, suite: str, runs: Sequence[Run], data: object
) -> tuple[dict[str, ClipResult], Path]:
    """Return each story's result, and the folder of its pictures."""
    benchmark = (
        _find_data_folder(data or runs[0].manifest.config["stories"]) if suite != "loop" else None
    )
    with FolderLock(export.videos):
        for run in runs:
            export.add(run)
    folder = export.root / "results" / suite / export.model
    if benchmark:
        poses = next(export.videos.glob("vipe_results"), None)
        table, layout = (
            folder.with_name(f"{folder.name}.csv"),
            Layout(benchmark, export.output, poses),
        )
        results, folder = runner.memobench(layout, (), table)[0], sidecar_folder(table)
    else:
        results = runner.loop(export.videos, folder, MEMREEL)[0]
    unlisted = "MemoBench's workbook does not list it."
    clips = {r.story.id: ClipResult(id=r.story.id, group="", error=unlisted) for r in runs}
    return clips | {clip.id: clip for clip in results.clips}, folder


def _find_data_folder(stories: object) -> Path:
    for source in stories if isinstance(stories, list) else [stories]:
        path = user_path(str(source))
        for folder in (path, path.parent.parent):
            if metadata_files(folder):
                return folder
    raise MemreelError(f"MemoBench's data is not at {stories}. Name its folder with stories=.")
