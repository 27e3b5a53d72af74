"""Generator utilisation in a sweep: idle time, duplicate renders, planning and concurrency."""

import json
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
from PIL import Image

from benchmarks.comfy_server import ComfyEngine, workflow
from benchmarks.cutout_server import Engine, serving
from benchmarks.speed.timing import Inputs, Ratio, memreel, seconds, time_interleaved
from testbed import ReferenceImage, Rendering, find_runs
from testbed.store.records import REUSE
from testbed.store.run import FILM

_STORIES = "stories=[last_ferry,honey_feud,kite_signal]"


class Waiting:
    """Simulates a GPU: it takes a fixed time, and leaves the CPU free."""

    overlaps = True
    spans: ClassVar[list[tuple[float, float]]] = []

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def generate(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Rendering:
        start = time.perf_counter()
        blots = np.random.default_rng([seed, *prompt.encode()]).integers(
            0, 255, (30, 70, 3), np.uint8
        )
        scene = np.asarray(Image.fromarray(blots).resize((1080, 480), Image.Resampling.BICUBIC))
        frames = np.stack([scene[:, 2 * step : 2 * step + 832] for step in range(121)])
        time.sleep(max(0, start + self._seconds - time.perf_counter()))
        self.spans.append((start, time.perf_counter()))
        return Rendering(frames, 24)


def _utilisation(out: Path, *overrides: str) -> float:
    """Return the generator's busy fraction, from the first render to the command's end."""
    Waiting.spans.clear()
    generator = ["generator=benchmarks.speed.generator_time.Waiting", "generator.seconds=3"]
    memreel("rollout", "-m", *generator, _STORIES, "cache=null", f"out={out}", *overrides)
    rendering = sum(end - start for start, end in Waiting.spans)
    return rendering / (time.perf_counter() - Waiting.spans[0][0])


def idleness(inputs: Inputs) -> Iterator[Ratio]:
    """Sweep `none` and one memory over three stories, with a generator that only waits."""
    for memory in ("recency", "seg_dino"):
        for overlap, shots in (("false", 6), ("true", 20)):
            out = inputs.scratch / f"{memory}-{overlap}"
            overrides = [f"memory=none,{memory}", f"overlap={overlap}", f"shots={shots}"]
            idle = 1 - _utilisation(out, *overrides)
            yield Ratio(f"generator idle, none and {memory}, overlap={overlap}", idle, 1, 0.05, "")
    run = find_runs(out)[-1]
    shots_mib = sum(path.stat().st_size for path in run.folder.glob("shots/*/*")) / 2**20
    film = (run.folder / FILM).stat().st_size / 2**20
    yield Ratio("disk without the film", shots_mib, shots_mib + film, 1, "MiB")


def reuse(inputs: Inputs) -> Iterator[Ratio]:
    sweep = ["memory=seg_uniform", "memory.shortlist=1,2,5,10", "video.frames=3", "video.fps=1"]
    for setting in ("false", "true"):
        out = inputs.scratch / setting
        memreel("rollout", "-m", *sweep, _STORIES, "shots=20", f"reuse={setting}", f"out={out}")
        records = [record for run in find_runs(out) for record in run.records]
        distinct = {
            (r.prompt, r.seed, *(r.sha256[ref.image] for ref in r.references)) for r in records
        }
        renders = sum(REUSE not in record.timings for record in records)
        yield Ratio(
            f"renders against distinct inputs, reuse={setting}", renders, len(distinct), 1, ""
        )


def planning(inputs: Inputs) -> Iterator[Ratio]:
    for stories in ("last_ferry", "bundled"):
        job = [
            "rollout",
            "-m",
            "memory=seg_dino",
            f"stories={stories}",
            f"out={inputs.scratch}",
            "--dry-run",
        ]
        many, one = time_interleaved(
            partial(memreel, *job, "seed=range(0,1000)"), partial(memreel, *job), 5
        )
        yield Ratio(f"planning 1,000 seeds of {stories} against one", many, one, 10)


def concurrency(inputs: Inputs) -> Iterator[Ratio]:
    """Eight runs against a video server with 8 slots and 3 seconds a clip, once it is probed."""
    engine = Engine(slots=8, seconds=3)
    yield _concurrent_sweep(inputs, engine, ["video=server", "video.frames=3", "video.fps=1"])


def concurrency_of_comfy(inputs: Inputs) -> Iterator[Ratio]:
    """The same through ComfyUI's protocol."""
    (path := inputs.scratch / "video.json").write_text(json.dumps(workflow("video")))
    engine = ComfyEngine(slots=8, seconds=3)
    yield _concurrent_sweep(inputs, engine, ["video=comfy", f"video.workflow={path}"])


def _concurrent_sweep(inputs: Inputs, engine: Engine, stage: list[str]) -> Ratio:
    durations, clips = {}, {}
    with serving(engine):
        sweep = ["rollout", "-m", "memory=none", "seed=range(8)", "stories=last_ferry"]
        sweep += [*stage, f"video.url={engine.url}"]
        for workers in (8, 1):
            out = inputs.scratch / f"{type(engine).__name__}_{workers}"
            overrides = [*sweep, f"concurrency={workers}", f"out={out}"]
            memreel(*overrides, "seed=0", "shots=1")
            durations[workers] = seconds(partial(memreel, *overrides, "shots=12"))
            clips[workers] = [record.sha256 for run in find_runs(out) for record in run.records]
    if clips[8] != clips[1]:
        raise RuntimeError("The two sweeps saved different bytes.")
    return Ratio("a sweep at concurrency=8, against 1", durations[8], durations[1], 1 / 7)
