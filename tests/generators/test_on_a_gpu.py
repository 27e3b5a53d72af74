"""The GPU stacks on the pretend GPU: whole rollouts in miniature, and single shots at full size."""

import time

import diffusers
import numpy as np
import pytest
import torch
from PIL import Image

from adapters import PromptEncoder
from adapters.hub import random_weights
from adapters.machine import gpu_turns
from adapters.machine import offload as offloading
from generators import FluxKlein, WanImageToVideo, diffusion, prompt_cache
from testbed import find_runs
from testbed.background import in_background
from testbed.components import Work
from testbed.loop.stopwatch import Stopwatch
from tests.support.chat_server import everyone_present, serving
from tests.support.data import prompts_file
from tests.support.pretend_gpu import pretend_gpu
from tests.support.runs import outcome

GIB = 2**30
WAN = "random:Wan-AI/Wan2.2-TI2V-5B-Diffusers"


@pytest.fixture
def words(tiny, tmp_path):
    """A sweep of two runs in miniature. The models are saved before there is a GPU."""
    stories = ",".join(str(prompts_file(tmp_path, 2, name)) for name in ("one", "two"))
    models = [word for word in tiny.diffusion if "." in word.partition("=")[0]]
    return ["rollout", f"stories=[{stories}]", *models, *tiny.encoders, "cache=null", "retries=0"]


@pytest.mark.parametrize("stack", ["gpu24", "paper"])
def test_a_stack_is_tuned_by_default_and_gives_the_cpus_clips(memreel, words, stack):
    words = [*words, f"stack={stack}", "memory=seg_dino"]
    memreel(*words, "device=cpu", "offload=none", "out=on_cpu")
    with pretend_gpu() as gpu:
        memreel(*words, "out=on_gpu")
    on_gpu, on_cpu = (
        [record.sha256 for run in find_runs(out) for record in run.records]
        for out in ("on_gpu", "on_cpu")
    )
    assert on_gpu == on_cpu
    assert {record.device for run in find_runs("on_gpu") for record in run.records} == {"cuda:0"}
    blocks = ("Flux2SingleTransformerBlock", "WanTransformerBlock", "WanResidualUpBlock")
    assert {f"{block}.forward" for block in blocks} <= gpu.compiled.keys()


def test_an_encoder_runs_between_two_steps_of_a_render_and_is_not_charged_for_its_wait(
    tiny, monkeypatch
):
    folders, events, clock = (tiny.wan, tiny.qwen), [], [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    with pretend_gpu():
        wan = WanImageToVideo(folders[0], width=64, height=32, frames=5, steps=3, guidance=1)
        encoder, watch, selecting = PromptEncoder(folders[1], device="cuda"), Stopwatch(), []

        def note(name, seconds):
            events.append(name)
            clock[0] += seconds

        def select():
            with watch.timing("select"):
                encoder.embed_document("a boat")

        def during_a_step(*_):
            if not selecting:
                selecting.append(in_background(select))
                while not (gpu_turns._queue.locked() or selecting[0].done()):
                    time.sleep(0.01)
            note("step", 100)

        encoder._network().register_forward_hook(lambda *_: note("encoder", 1))
        wan.load().transformer.register_forward_hook(during_a_step)
        wan.animate(Image.new("RGB", (64, 32)), "a boat", 0)
        selecting[0].result()
    assert events == ["step", "encoder", "step", "step"]
    assert watch.seconds["select"] == 1


def test_a_gpu_study_is_judged_on_the_gpu_and_reported(memreel, words, tiny):
    judge = [f"judge.model={tiny.qwen_vl}", "judge.frames=2"]
    with pretend_gpu() as gpu:
        memreel(*words, "stack=gpu24", "stories=last_ferry", "shots=2", "out=a")
        rendered = gpu.work.flops
        assert "2 judged" in memreel("score", "a", *judge).err
        assert gpu.work.flops > rendered
    memreel("report", "a")
    with serving(everyone_present) as server:
        assert "verdicts/vlm-" in memreel("score", "a", f"judge.url={server.url}").err


def test_loading_onto_a_gpu_fetches_no_kernels(tiny, monkeypatch):
    folder = tiny.flux
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda *_, **__: pytest.fail("!"))
    with pretend_gpu() as gpu:
        FluxKlein(folder, width=48, height=32).encode_ahead(["a boat"])
    assert gpu.peak and not gpu.held


def test_blocks_are_compiled_and_offloaded_one_by_one_to_the_same_clips(memreel, words, tmp_path):
    with pretend_gpu():
        for offload in ("model", "sequential"):
            memreel(*words, "stack=gpu24", f"offload={offload}", f"out={offload}")
    assert outcome(tmp_path / "model") == outcome(tmp_path / "sequential")


def embedding_left_on_the_host(monkeypatch):
    real = prompt_cache.PromptCache.get
    monkeypatch.setattr(prompt_cache.PromptCache, "get", lambda *call: real(*call).cpu())


def weights_never_lent(monkeypatch):
    monkeypatch.setattr(offloading._WeightGroup, "lend", lambda loan: None)


def mixed_dtypes_that_a_cpu_takes(monkeypatch):
    def forward(norm, values):
        return torch.nn.LayerNorm.forward(norm, values.bfloat16())

    monkeypatch.setattr(diffusers.models.normalization.FP32LayerNorm, "forward", forward)


def frames_not_copied(monkeypatch):
    monkeypatch.setattr("testbed.video.encode._on_host", np.asarray)


def noise_from_the_hosts_generator(monkeypatch):
    def seeded(seed):
        torch.randn(1, device="cuda", generator=torch.Generator())

    monkeypatch.setattr("generators.wan.seeded", seeded)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (embedding_left_on_the_host, "same device"),
        (weights_never_lent, "same device"),
        (mixed_dtypes_that_a_cpu_takes, "same dtype"),
        (frames_not_copied, "to numpy"),
        (noise_from_the_hosts_generator, "device type for generator"),
    ],
)
def test_the_pretend_gpu_catches_a_planted_fault(memreel, words, monkeypatch, fault, message):
    fault(monkeypatch)
    with pretend_gpu():
        # Without compiling, so that the fault meets a shot and not the warm-up.
        assert message in memreel(*words, "stack=gpu24", "compile=false", ok=False).err


def test_a_card_that_is_too_small_is_told_what_would_fit(memreel, words):
    with pretend_gpu() as gpu:
        memreel(*words, "stack=paper", "out=a")
    with pretend_gpu(0.9 * gpu.peak / GIB):
        assert "ran out of memory" in memreel(*words, "stack=paper", "out=b", ok=False).err


def test_a_dead_context_stops_the_process_at_once(memreel, words, monkeypatch):
    real, calls = WanImageToVideo.animate, []

    def animate(*call):
        calls.append(call)
        gpu.is_dead = len(calls) > 1
        return real(*call)

    monkeypatch.setattr(WanImageToVideo, "animate", animate)
    words = [*words, "stack=gpu24", "-m", "seed=1,2,3", "retries=2", "overlap=false", "out=a"]
    with pretend_gpu() as gpu:
        assert "no longer works in this process" in memreel(*words, ok=False).error
    (run,) = find_runs("a")
    assert len(run.records) == 1 and len(calls) == 2
    assert len((run.folder / "failures.jsonl").read_text().splitlines()) == 1


def test_a_text_encoder_that_does_not_fit_beside_the_pipelines_takes_their_place(tiny, monkeypatch):
    folder = tiny.flux
    monkeypatch.setattr(prompt_cache, "_BATCH_TOKENS", 1)

    def second_keyframe(squeeze):
        flux = FluxKlein(folder, width=48, height=32, steps=1)
        flux.encode_ahead(["a boat", "a gull"])
        flux.paint("a boat", [], 0)
        real, tries = flux._prompts._new_encoder, []

        def new_encoder(stays_loaded):
            tries.append(gpu.held)
            if squeeze and len(tries) == 1:
                raise torch.OutOfMemoryError
            return real(stays_loaded)

        flux._prompts._new_encoder = new_encoder
        return flux.paint("a gull", [], 0).image.tobytes(), tries

    with pretend_gpu() as gpu:
        (roomy, _), (tight, (beside, alone)) = second_keyframe(False), second_keyframe(True)
    assert roomy == tight and alone == 0 < beside


@pytest.mark.parametrize(
    "settings",
    [{"decode_dtype": "bfloat16", "offload": "model"}, {"offload": "none"}],
)
@pytest.mark.models
def test_a_shot_at_full_size_costs_what_was_predicted(monkeypatch, settings):
    assert diffusers.WanImageToVideoPipeline
    monkeypatch.setattr(random_weights, "fill", lambda empty, device: empty.requires_grad_(False))
    settings = {"frames": 17, "steps": 1, "guidance": 1.0, **settings}
    costs = WanImageToVideo(WAN, **settings | {"device": "cpu", "offload": "none"}).footprints(0)
    costs = [cost for cost in costs if cost.work]
    with pretend_gpu() as gpu:
        wan = WanImageToVideo(WAN, **settings)
        blank = torch.zeros(1, diffusion.TOKENS, 4096, dtype=torch.bfloat16, device="cuda")
        monkeypatch.setattr(wan._prompts, "get", lambda text: blank)
        frames = wan.animate(Image.new("RGB", (832, 480)), "a boat", 0).frames
    assert frames.shape == (17, 480, 832, 3) and frames.flags.c_contiguous
    assert [size for size in gpu.copies_to_host if size > 1024] == [frames.nbytes]
    predicted = sum((cost.work for cost in costs), Work())
    assert predicted.flops == pytest.approx(gpu.work.flops, rel=0.05)
    assert predicted.traffic == pytest.approx(gpu.work.traffic, rel=0.1)
    if settings["offload"] == "none":
        peak = sum(cost.weights for cost in costs) + max(cost.working for cost in costs)
    else:
        peak = max(cost.weights + cost.working for cost in costs)
    assert peak == pytest.approx(gpu.peak, rel=0.05)
