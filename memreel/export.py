"""Copy a study's clips into the layouts that other benchmarks' official scorers read."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path

from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from memreel.rollouts.callbacks import Callbacks
from testbed import Run, find_runs
from testbed.disk.outputs import publish, withdraw

LAYOUTS = ("longstory", "entitybench", "storymem")
#: EntityBench's scorer samples this many frames, and raises on a shorter clip.
_ENTITYBENCH_FRAMES = 5


def export_study(study: Path, layout: str, out: Path, callbacks: Callbacks) -> list[Path]:
    """Write one folder for each condition and seed, which a scorer treats as a method."""
    methods: dict[Path, list[Run]] = defaultdict(list)
    for run in find_runs(study):
        _check(run, layout)
        methods[out.absolute() / f"{run.manifest.condition}_seed_{run.manifest.seed}"].append(run)
    for method, runs in methods.items():
        if twice := [name for name, n in Counter(map(_story_name, runs)).items() if n > 1]:
            raise MemreelError(f"{method.name} has two runs of {twice[0]}. Export them apart.")
    for method, runs in methods.items():
        clips = {}
        with callbacks.progress(len(runs), f"exporting {method.name}") as step:
            for run in runs:
                clips[_story_name(run)] = _export_run(run, layout, method / _story_name(run))
                step()
        if layout == "storymem":
            relative = {s: [p and str(p.relative_to(method)) for p in clips[s]] for s in clips}
            publish({method / "videos.json": json.dumps({"stories": relative}, indent=1)})
    return list(methods)


def _check(run: Run, layout: str) -> None:
    run.require_pixels()
    if layout == "longstory":
        if not (run.story.gold and run.story.gold.dataset == "LongStory-Online"):
            raise MemreelError(f"{run} is not a story of LongStory-Online. Choose other runs.")
    elif run.story.prompts[0].scene is None:
        raise MemreelError(
            f"{run} has no scene numbers. If its story is a script of EntityBench or StoryMem, "
            "repeat its rollout or import, which adds them."
        )
    # The scorers skip a missing clip, which would flatter an incomplete run.
    if not run.finished or run.damaged_clips:
        raise MemreelError(f"{run} is unfinished, or has damaged clips. Repeat its rollout.")
    shortest = min((r.frame_count for r in run.records if not r.is_refused), default=0)
    if layout == "entitybench" and shortest < _ENTITYBENCH_FRAMES:
        raise MemreelError(
            f"EntityBench needs {_ENTITYBENCH_FRAMES} frames a clip, and {run} has {shortest}."
        )


def _story_name(run: Run) -> str:
    """Return the stem of the benchmark's file. LongStory's ids add the prompts' variant to it."""
    is_longstory = run.story.gold and run.story.gold.dataset == "LongStory-Online"
    return re.sub(r"_(terse|full)$", "", run.story.id) if is_longstory else run.story.id


def _clip_names(run: Run, layout: str) -> list[str]:
    if layout == "longstory":
        return [f"shots/shot_{shot:03d}.mp4" for shot in range(len(run.story.prompts))]
    digits, seen, names = 3 if layout == "entitybench" else 2, Counter[int | None](), []
    for prompt in run.story.prompts:
        seen[prompt.scene] += 1
        names.append(f"{prompt.scene:0{digits}d}_{seen[prompt.scene]:0{digits}d}.mp4")
    return names


def _export_run(run: Run, layout: str, folder: Path) -> list[Path | None]:
    """Write a run's clips, and return each shot's path, or None where it has no clip."""
    made = {record.shot for record in run.records if not record.is_refused}
    names = _clip_names(run, layout)
    if missing := [shot for shot in range(len(names)) if shot not in made]:
        warn(f"{run} has no clip for shot {short_list(missing)}, so its scores leave that out.")
    paths = {shot: folder / names[shot] for shot in sorted(made)}
    outputs: dict[Path, bytes | str] = {p: run.clip(s).path.read_bytes() for s, p in paths.items()}
    if layout == "longstory":
        per_shot = [{"shot": shot, "video_path": str(path)} for shot, path in paths.items()]
        outputs[folder / "config.json"] = json.dumps({"story": f"{folder.name}.json"})
        outputs[folder / "summary.json"] = json.dumps({"per_shot": per_shot}, indent=1)
    publish(outputs)
    for parent in {path.parent for path in outputs}:
        withdraw(parent, outputs)
    return [paths.get(shot) for shot in range(len(names))]
