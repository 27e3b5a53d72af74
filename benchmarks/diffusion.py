"""A rollout on FLUX and Wan, against a plain script that calls the two stock pipelines.

    python -m benchmarks.diffusion stack=gpu24 [KEY=VALUE ...] [--rounds N]

Both sides have random weights at the published sizes, and each has a process of its own. A shot's
seconds run from its start to the next one's, so they include every wait. First shots have no
references and warm the kernels up, so they are not timed.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image

from adapters.hub import random_weights
from adapters.machine.devices import use_device
from generators import FluxKlein, KeyframeFirst, Pan, WanImageToVideo
from generators.diffusion import seeded
from generators.runtime import library_class
from generators.turbo import turbo_scheduler
from memreel import cli
from memreel.config.build import Builder
from memreel.config.compose import compose_sweep
from memreel.config.overrides import parse_words
from memreel.rollouts.plan import Job, plan
from memreel.rollouts.prediction import GIB, predict
from testbed import find_runs
from testbed.video.encode import write_clip

_STORIES = ("last_ferry", "honey_feud", "kite_signal")
_SWEEP = [f"stories=[{','.join(_STORIES)}]", "memory=recency"]
_STAGES = {
    "text encoders": ["transformers.Qwen3Model.forward", "transformers.UMT5EncoderModel.forward"],
    "keyframe, denoising": ["diffusers.Flux2Transformer2DModel.forward"],
    "keyframe, VAE": [f"diffusers.AutoencoderKLFlux2.{call}" for call in ("encode", "decode")],
    "video, encoding": ["diffusers.AutoencoderKLWan.encode"],
    "video, denoising": ["diffusers.WanTransformer3DModel.forward"],
    "video, decoding": ["diffusers.AutoencoderKLWan.decode"],
}
_SHOT, _INTERRUPTED = "seconds a shot", 130
_SCENE = Path(__file__).parents[1] / "docs/images/filmstrip.png"


class _Timeline:
    """When each shot starts, and how long the device spends on each stage of it."""

    def __init__(self) -> None:
        self.starts: list[float] = []
        self._spans: list[tuple[int, str, Any, Any]] = []

    def next_shot(self) -> None:
        self.starts.append(time.perf_counter())

    @contextmanager
    def recording(self) -> Iterator[None]:
        with ExitStack() as stack:
            for stage, methods in _STAGES.items():
                for library, name, method in (path.split(".") for path in methods):
                    model_class = library_class(library, name)
                    stack.enter_context(
                        patch.object(
                            model_class, method, self._timed(stage, getattr(model_class, method))
                        )
                    )
            yield

    def means(self, first: int) -> dict[str, float]:
        """Average over shots from `first` on, except the last, whose end is unknown."""
        shots, seconds = range(first, len(self.starts) - 1), dict.fromkeys(_STAGES, 0.0)
        for shot, stage, start, end in self._spans:
            if shot in shots:
                seconds[stage] += _elapsed(start, end) / len(shots)
        total = (self.starts[-1] - self.starts[first]) / len(shots)
        return seconds | {"copies and waits": total - sum(seconds.values()), _SHOT: total}

    def _timed(self, stage: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def timed(*arguments: Any, **options: Any) -> Any:
            if threading.current_thread() is not threading.main_thread():
                # A memory's encoder is of the same class as FLUX's.
                return method(*arguments, **options)
            start, result = _now(), method(*arguments, **options)
            self._spans.append((len(self.starts) - 1, stage, start, _now()))
            return result

        return timed


def _now() -> Any:
    if not torch.cuda.is_available():
        return time.perf_counter()
    (event := torch.cuda.Event(enable_timing=True)).record()
    return event


def _elapsed(start: Any, end: Any) -> float:
    return float(start.elapsed_time(end) / 1000 if torch.cuda.is_available() else end - start)


def ours(overrides: Sequence[str], rounds: int, timeline: _Timeline) -> int:
    """Run three interleaved rollouts, and return the number of warm-up shots."""
    generate = KeyframeFirst.generate

    def counted(*call: Any) -> Any:
        timeline.next_shot()
        if len(timeline.starts) > (1 + rounds) * len(_STORIES):
            # Further shots were planned only so that the memory works through the last round.
            raise KeyboardInterrupt
        return generate(*call)

    with patch.object(KeyframeFirst, "generate", counted):
        if cli.main(["rollout", *overrides, f"shots={rounds + 2}"]) != _INTERRUPTED:
            raise SystemExit("The rollout failed.")
    return len(_STORIES)


def plain(overrides: Sequence[str], rounds: int, timeline: _Timeline) -> int:
    """Render one run's shots with stock pipelines, reusing its references at no cost."""
    job = _plan_job(overrides)
    # It gets Memreel's allocator settings, without which the paper's models overflow 80 GB.
    use_device(job.config.device)
    keyframe, video = (job.config.generator[stage] for stage in ("keyframe", "video"))
    flux, wan = (
        _stock_pipeline(Builder(inspecting=True).build("", n), n) for n in (keyframe, video)
    )
    wan.scheduler = turbo_scheduler()
    if video["offload"] != "none":
        # Its float32 decoder would not fit the card that needs offloading.
        wan.vae.enable_tiling()
    run = max(find_runs(job.out), key=lambda run: len(run.records))
    # Random weights give noise, which takes several times as long to encode as a real clip.
    scene = Image.open(_SCENE).convert("RGB").resize((keyframe["width"], keyframe["height"]))
    footage = Pan(frames=video["frames"]).animate(scene, "", 0).frames
    for record in run.records[: 1 + rounds]:
        timeline.next_shot()
        still = flux(
            prompt=json.dumps({"scene": record.prompt, "style": keyframe["style"]}),
            image=run.reference_images(run.records[max(1, record.shot)].shot) or None,
            width=keyframe["width"],
            height=keyframe["height"],
            num_inference_steps=keyframe["steps"],
            generator=seeded(record.seed),
        ).images[0]
        frames = wan(
            image=still.resize((video["width"], video["height"]), Image.Resampling.LANCZOS),
            prompt=video["lead_in"] + record.prompt,
            width=video["width"],
            height=video["height"],
            num_frames=video["frames"],
            num_inference_steps=video["steps"] if record.shot else 1,
            guidance_scale=video["guidance"],
            generator=seeded(record.seed),
            output_type="pil" if record.shot else "latent",
        ).frames[0]
        if not record.shot:
            # Three latent frames warm up every kernel of the decoder.
            with torch.no_grad():
                wan.vae.decode(frames[None, :, :3])
            wan.maybe_free_model_hooks()
            continue
        np.stack([frame.resize(still.size, Image.Resampling.BILINEAR) for frame in frames])
        write_clip(job.out / "plain.mp4", footage, video["fps"])
    timeline.next_shot()
    return 1


def _plan_job(overrides: Sequence[str]) -> Job:
    return plan(compose_sweep(parse_words(overrides)))[0]


def _stock_pipeline(model: FluxKlein | WanImageToVideo, settings: dict[str, Any]) -> Any:
    """Build what `from_pretrained` would give, had the weights been downloaded."""
    flags = {"is_distilled": True} if isinstance(model, FluxKlein) else {"expand_timesteps": True}
    load_device = settings["device"] if settings["offload"] == "none" else "cpu"
    parts = {name: source.load(load_device) for name, source in model._sources().items()}
    pipeline = library_class("diffusers", model._pipeline_class)(**parts, **flags)
    pipeline.set_progress_bar_config(disable=True)
    if settings["offload"] == "none":
        return pipeline.to(load_device)
    pipeline.enable_model_cpu_offload()
    return pipeline


def _measure(
    side: Callable[[Sequence[str], int, _Timeline], int], overrides: Sequence[str], rounds: int
) -> dict[str, float]:
    if not torch.cuda.is_available():
        # The plain script's 37 GiB fit a small machine when equal shapes share their values.
        draw = cache(random_weights.random_tensor)
        random_weights.random_tensor = lambda name, *rest: draw(name[-5:], *rest)
    timeline, start = _Timeline(), time.perf_counter()
    with timeline.recording():
        first = side(overrides, rounds, timeline)
    means = timeline.means(first)
    return means | {
        "start-up seconds": timeline.starts[0] - start,
        "peak GPU GiB": torch.cuda.max_memory_reserved() / GIB,
        "peak host GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--rounds", type=int, default=2, help="timed shots of each run")
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as scratch:
        paths = [f"{key}={Path(scratch, key)}" for key in ("out", "cache")]
        overrides = [*_SWEEP, *options.settings, "random_weights=true", "reuse=false", *paths]
        results, job = [], _plan_job(overrides)
        for side in (ours, plain):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                future = process.submit(_measure, side, overrides, options.rounds)
                if side is ours:
                    # While that process is still loading.
                    prediction = predict([job])
                results.append(future.result())
            print(f"{side.__name__}: {results[-1][_SHOT]:.2f} {_SHOT}", flush=True)
    tuned, stock = results
    print(f"{'':<22}{'Memreel':>9}{'plain':>9}")
    for name in tuned:
        print(f"{name:<22}{tuned[name]:9.2f}{stock[name]:9.2f}")
    if prediction.is_timed:
        gpu = prediction.likely_gpu()
        print(
            f"Predicted for {gpu.name}: {prediction.work.flops / 1e12:,.0f} TFLOP, "
            f"{prediction.seconds_on(gpu):.2f} seconds a shot, {prediction.gpu / GIB:.1f} GiB"
        )
    else:
        print("This is a rehearsal on the CPU, with weights that share memory.")
    print(f"{stock[_SHOT] / tuned[_SHOT]:.2f} times the plain script's shots an hour")


if __name__ == "__main__":
    main()
