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
from memreel.common.errors import MemreelError, pluralise, short_list
from memreel.common.log import inform, warn
from memreel.common.user_files import user_path
from memreel.config.overrides import Axis
from memreel.revisit.models import RevisitModels
from memreel.revisit.suites import USUAL_WORKERS, Revisit, files_beside, tell_what_is_missing
from memreel.rollouts.callbacks import Callbacks
from stories.readers.memobench import metadata_files
from testbed import Run
from testbed.branches.branch import study_of
from testbed.disk.lock import FolderLock
from testbed.identity import flatten
from testbed.store.run import REVISIT

#: For a simulator. The others judge the quality of real video, or need depth.
_OF_A_SIMULATOR = {
    "loop": ("gate", "strict_gate", "revisit_fidelity", "geometric_closure", "colour_recovery"),
    "memobench": ("psnr", "ssim", "camera"),
}


def is_revisit_setting(axis: Axis) -> bool:
    return axis.key.startswith("models.") or axis.key in ("metrics", "research_python")


def measure_revisits(runs: Sequence[Run], axes: Sequence[Axis], callbacks: Callbacks) -> None:
    if short := [run for run in runs if len(run.records) < len(run.story.prompts)]:
        if len(short) == len(runs):
            raise MemreelError("No run has reached the end of its path. Finish the rollout first.")
        warn(
            f"Skipping {pluralise(len(short), 'run')} short of the path's end: {short_list(short)}."
        )
    groups: dict[tuple[Export, str], list[Run]] = defaultdict(list)
    for run in (run for run in runs if run not in short):
        run.require_pixels()
        export = Export(
            study_of(run) / REVISIT, f"{run.manifest.condition}_seed{run.manifest.seed}"
        )
        groups[
            export, "memobench" if run.story.route and run.story.route.memobench else "loop"
        ].append(run)
    given = {axis.key: axis.values[0] for axis in axes if axis.values}
    named = given.get("metrics") or []
    metrics = [str(name) for name in named] if isinstance(named, list) else [str(named)]
    of_models = (a for a in axes if is_revisit_setting(a) or a.key == "device")
    models = RevisitModels([axis for axis in of_models if axis.key != "metrics"])
    is_simulated = all(run.manifest.declared.is_simulator for run in runs)

    results: list[tuple[Run, str, ClipResult, Path]] = []
    for (export, suite), own in groups.items():
        asked = metrics or (_OF_A_SIMULATOR[suite] if is_simulated else ())
        revisit = Revisit(export.model, asked, models, callbacks, USUAL_WORKERS)
        clips, folder = _measured(revisit, export, suite, own, given.get("stories"))
        results += [(run, suite, clips[run.story.id], folder) for run in own]
    settings = {"revision": REVISION} | flatten(models.used, "models.")
    for result in results:
        save_as_measure(*result, settings)
    tell_what_is_missing([clip for _, _, clip, _ in results])
    inform(f"Measured {pluralise(len(results), 'run')}. The suites' files are in {export.root}")
    if unposed := [
        e.videos
        for (e, suite), own in groups.items()
        if suite == "loop" and not all(Track(e.video_of(run)).files for run in own)
    ]:
        warn(
            "Revisits are found by poses that are estimated from the pictures. Run ViPE in "
            f"{short_list(unposed, 3)}, and repeat this command."
        )


def _measured(
    revisit: Revisit, export: Export, suite: str, runs: Sequence[Run], data: object
) -> tuple[dict[str, ClipResult], Path]:
    """Return each story's result, and the folder of its pictures."""
    benchmark = (
        _data_folder(data or runs[0].manifest.config["stories"]) if suite != "loop" else None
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
        found, folder = revisit.memobench(layout, (), table)[0], files_beside(table)
    else:
        found = revisit.loop(export.videos, folder, MEMREEL)[0]
    unlisted = "MemoBench's workbook does not list it."
    clips = {r.story.id: ClipResult(id=r.story.id, group="", error=unlisted) for r in runs}
    return clips | {clip.id: clip for clip in found.clips}, folder


def _data_folder(stories: object) -> Path:
    for source in stories if isinstance(stories, list) else [stories]:
        path = user_path(str(source))
        for folder in (path, path.parent.parent):
            if metadata_files(folder):
                return folder
    raise MemreelError(f"MemoBench's data is not at {stories}. Name its folder with stories=.")
