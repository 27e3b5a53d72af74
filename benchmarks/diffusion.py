"""A sweep of four conditions on FLUX and Wan, against a plain script of the two stock pipelines.

    python -m benchmarks.diffusion stack=gpu24 [KEY=VALUE ...]

Both sides have random weights at the published sizes, and each has a process of its own.
"""

import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from adapters.hub import random_weights
from adapters.hub.empty_networks import bytes_of
from benchmarks.speed.timing import memreel
from generators import FluxKlein, WanImageToVideo
from generators.diffusion import seeded
from generators.runtime import library_class
from generators.turbo import turbo_scheduler
from memreel.engine.config.assembly import Assembly
from memreel.engine.config.composing import compose_sweep
from memreel.engine.config.overrides import parse_words
from memreel.engine.rollout.planning import plan
from testbed import find_runs
from testbed.video.encoding import write_clip

_MEMORIES = "memory=none,recency,bm25,anchor_recent"
_TEXT_ENCODERS = ("Qwen3Model", "UMT5EncoderModel")
_NETWORKS = (*_TEXT_ENCODERS, "Flux2Transformer2DModel", "WanTransformer3DModel")
#: These change the pixels, so the plain script runs without them.
_OURS_ALONE = ("decode_dtype", "compile", "attention")


def ours(words: Sequence[str]) -> None:
    memreel("rollout", "-m", _MEMORIES, *words)


def plain(words: Sequence[str]) -> None:
    """Makes the same shots from the same references, which it is given for free."""
    words = [word for word in words if not word.partition("=")[0].endswith(_OURS_ALONE)]
    job = plan(compose_sweep(parse_words(words)))[0]
    keyframe, video = (job.config.generator[stage] for stage in ("keyframe", "video"))
    flux, wan = (_stock(Assembly(inspecting=True).build("", n), n) for n in (keyframe, video))
    wan.scheduler = turbo_scheduler()
    if video["vae_tiling"]:
        wan.vae.enable_tiling()
    for run in find_runs(job.out):
        for record in run.records:
            still = flux(
                prompt=json.dumps({"scene": record.prompt, "style": keyframe["style"]}),
                image=run.reference_images(record.shot) or None,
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
                num_inference_steps=video["steps"],
                guidance_scale=video["guidance"],
                generator=seeded(record.seed),
                output_type="pil",
            ).frames[0]
            small = np.stack([f.resize(still.size, Image.Resampling.BILINEAR) for f in frames])
            write_clip(job.out / "plain.mp4", small, video["fps"])


def _stock(model: FluxKlein | WanImageToVideo, settings: dict[str, Any]) -> Any:
    """What `from_pretrained` would give, had the weights been downloaded."""
    flags = {"is_distilled": True} if isinstance(model, FluxKlein) else {"expand_timesteps": True}
    parts = {name: source.load() for name, source in model._sources().items()}
    pipeline = library_class("diffusers", model._pipeline_class)(**parts, **flags)
    pipeline.set_progress_bar_config(disable=True)
    if settings["offload"] == "none":
        return pipeline.to(settings["device"])
    pipeline.enable_model_cpu_offload()
    return pipeline


def _measured(side: Callable[[Sequence[str]], None], words: Sequence[str]) -> dict[str, float]:
    if not torch.cuda.is_available():
        # The plain script's 37 GiB fit a small machine when equal shapes share their values.
        draw = cache(random_weights.random_tensor)
        random_weights.random_tensor = lambda name, shape, dtype: draw(name[-5:], shape, dtype)
    turns: list[tuple[str, int]] = []

    def note_turn(module: Any, _: Any) -> None:
        if (name := type(module).__name__) in _NETWORKS:
            turns.append((name, bytes_of(module.parameters())))

    torch.nn.modules.module.register_module_forward_pre_hook(note_turn)
    # Processor time is not moved by other work on the machine, but misses what a GPU does.
    clock = time.perf_counter if torch.cuda.is_available() else time.process_time
    start = clock()
    side(words)
    seconds, passes = clock() - start, Counter(name for name, _ in turns)
    arriving = sum(turn[1] for i, turn in enumerate(turns) if i == 0 or turn != turns[i - 1])
    return {
        "seconds": seconds,
        "text encoder passes": sum(passes[name] for name in _TEXT_ENCODERS),
        # diffusers also copies each network back when its turn is over.
        "GiB over the bus with offload=model": arriving * (2 if side is plain else 1) / 2**30,
        "peak GPU GiB": torch.cuda.max_memory_reserved() / 2**30,
        "peak host GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
    }


def main(settings: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        places = [f"{key}={Path(scratch, key)}" for key in ("out", "cache")]
        words = ["stories=last_ferry", "shots=4", *settings, "random_weights=true", *places]
        results = []
        for side in (ours, plain):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                results.append(process.submit(_measured, side, words).result())
    if not torch.cuda.is_available():
        print("A rehearsal on the CPU, in processor seconds, with weights that share memory.")
    for name, value in results[0].items():
        print(f"{name}: {value:.1f} against {results[1][name]:.1f}")
    print(f"{results[1]['seconds'] / results[0]['seconds']:.2f}x as fast (target on a GPU: 1.5x)")


if __name__ == "__main__":
    main(sys.argv[1:])
