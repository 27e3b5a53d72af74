"""FLUX and Wan through the real diffusers pipelines, with miniature random weights."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

from generators import FluxKlein, WanImageToVideo, WanVace
from generators.turbo import turbo_scheduler
from testbed import MemreelError, ReferenceImage, Run
from tests.support.data import prompts_file
from tests.support.runs import SIGLIP, outcome

CPU = {"device": "cpu", "dtype": "float32"}
SMALL = {"width": 64, "height": 32, "frames": 5, "steps": 4, "guidance": 1.0, **CPU}
KEYFRAME = Image.effect_mandelbrot((48, 16), (-2, -1, 1, 1), 30).convert("RGB")


def reference(colour, size=(64, 64)):
    return ReferenceImage(Image.new("RGB", size, colour))


def spy_on(monkeypatch, pipeline):
    calls, real = [], type(pipeline).__call__

    def call(self, **arguments):
        calls.append(arguments)
        return real(self, **arguments)

    monkeypatch.setattr(type(pipeline), "__call__", call)
    return calls


@pytest.mark.parametrize("kv", [False, True])
def test_references_change_the_keyframe_and_a_seed_repeats(tiny, kv):
    flux = FluxKlein(tiny.flux, kv=kv, width=48, height=32, steps=2, **CPU)
    assert ("KV" in type(flux.load()).__name__) == kv

    def pixels(colours, seed):
        return flux.paint("a boat", [reference(colour) for colour in colours], seed).image.tobytes()

    assert pixels(["red"], 1) == pixels(["red"], 1)
    assert len({pixels([], 1), pixels(["red"], 1), pixels(["blue"], 1), pixels(["red"], 2)}) == 4


def test_flux_gets_its_size_and_its_references_in_order(tiny, monkeypatch):
    flux = FluxKlein(tiny.flux, width=48, height=32, steps=1, **CPU)
    calls = spy_on(monkeypatch, flux.load())
    mixed = [reference("red", (100, 70)), reference("blue", (20, 30)), reference("lime", (200, 8))]
    for references in ([], mixed, mixed[::-1]):
        keyframe = flux.paint("灯塔", references, 0)
        images = calls[-1]["image"]
        assert keyframe.image.size == (calls[-1]["width"], calls[-1]["height"]) == (48, 32)
        assert [list(i.size) for i in images or []] == keyframe.report["flux"]["reference_sizes"]
        centres = [image.getpixel((image.width // 2, image.height // 2)) for image in images or []]
        assert [np.argmax(c) for c in centres] == [
            np.argmax(r.image.getpixel((0, 0))) for r in references
        ]
    assert calls[0]["image"] is None and '"scene": "灯塔"' in flux._texts("灯塔")["prompt_embeds"]


def test_turbo_has_four_noise_levels_and_adds_fresh_noise():
    scheduler = turbo_scheduler()
    scheduler.set_timesteps(4)
    assert scheduler.sigmas.tolist() == pytest.approx([1, 0.9375, 5 / 6, 0.625, 0])
    assert scheduler.timesteps.tolist() == pytest.approx([1000, 937.5, 2500 / 3, 625])
    scheduler.noise = torch.Generator().manual_seed(0)
    sample, flow = torch.ones(8), torch.full((8,), 0.25)
    stepped = scheduler.step(flow, scheduler.timesteps[0], sample, return_dict=False)[0]
    noise = torch.randn(8, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(stepped, (1 - 0.9375) * (sample - flow) + 0.9375 * noise)


@pytest.mark.parametrize("turbo", [False, True])
def test_wan_repeats_with_its_seed_whatever_the_global_one(tiny, turbo):
    wan = WanImageToVideo(tiny.wan, turbo=tiny.wan_turbo if turbo else None, **SMALL)
    clips = []
    for global_seed, seed in ((1, 5), (2, 5), (1, 6)):
        torch.manual_seed(global_seed)
        clips.append(wan.animate(KEYFRAME, "a boat", seed).frames)
    assert np.array_equal(clips[0], clips[1]) and not np.array_equal(clips[0], clips[2])
    assert ("Turbo" in type(wan.load().scheduler).__name__) == turbo


def test_wan_enlarges_with_lanczos_and_reduces_with_antialiasing(tiny, monkeypatch):
    wan = WanImageToVideo(tiny.wan, turbo=tiny.wan_turbo, **SMALL)
    calls = spy_on(monkeypatch, wan.load())
    frames = wan.animate(KEYFRAME, "a boat", 0).frames
    assert (
        calls[0]["image"].tobytes() == KEYFRAME.resize((64, 32), Image.Resampling.LANCZOS).tobytes()
    )
    assert [wan._texts(prompt)["prompt_embeds"] for prompt in ("a boat", "Slow MOTION")] == [
        "A beautiful cinematic video of a boat",
        "Slow MOTION",
    ]
    full = wan.animate(KEYFRAME.resize((64, 32), Image.Resampling.LANCZOS), "a boat", 0).frames
    planes = torch.from_numpy(full).permute(0, 3, 1, 2).float()
    expected = torch.nn.functional.interpolate(planes, (16, 48), mode="bilinear", antialias=True)
    assert np.abs(expected.permute(0, 2, 3, 1).numpy() - frames).max() <= 1.5


@pytest.mark.parametrize(
    ("geometry", "message"),
    [
        ({"frames": 0}, "Use 5 or 9"),
        ({"frames": 15}, "Use 13 or 17"),
        ({"frames": 80}, "Use 77 or 81"),
        ({"width": 1280, "height": 720}, "Use 1280x704"),
    ],
)
def test_geometry_is_checked_without_weights(tiny, tmp_path, geometry, message):
    for config in tiny.wan.rglob("*.json"):
        (copy := tmp_path / config.relative_to(tiny.wan)).parent.mkdir(exist_ok=True)
        copy.write_bytes(config.read_bytes())
    with pytest.raises(MemreelError, match=message):
        WanImageToVideo(tmp_path, **SMALL | geometry)
    assert WanVace(tiny.vace, **SMALL | {"width": 1280, "height": 720})


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (torch.zeros(1, 1, 3, 32, 64), "1 frames instead of 5"),
        (torch.full((1, 5, 3, 32, 64), np.nan), "NaN"),
    ],
)
def test_a_short_or_nan_clip_fails_the_shot(tiny, monkeypatch, frames, message):
    wan = WanImageToVideo(tiny.wan, **SMALL)
    monkeypatch.setattr(type(wan.load()), "__call__", lambda *_, **__: Mock(frames=frames))
    with pytest.raises(MemreelError, match=message):
        wan.animate(KEYFRAME, "a boat", 0)


def test_the_vae_stays_in_float32_beside_a_bfloat16_transformer(tiny):
    wan = WanImageToVideo(tiny.wan, turbo=tiny.wan_turbo, **SMALL | {"dtype": "bfloat16"})
    report = wan.animate(KEYFRAME, "a boat", 0).report["wan"]
    assert (report["dtype"], report["vae_dtype"]) == ("bfloat16", "float32")
    assert wan.load().vae.dtype == torch.float32
    assert wan.load().transformer.proj_out.weight.dtype == torch.bfloat16


@pytest.mark.parametrize("stack", ["paper", "gpu24"])
def test_a_whole_rollout_on_each_stack_resumes_to_the_same_bytes(memreel, tiny, tmp_path, stack):
    words = [
        "rollout", f"stack={stack}", "memory=seg_dino", "budget=2", "device=cpu", "offload=none",
        f"stories={prompts_file(tmp_path, 3)}", *tiny.encoders,
        f"keyframe.model={tiny.flux}", "keyframe.width=48", "keyframe.height=16",
        "keyframe.steps=1",
        f"video.model={tiny.wan}", f"video.turbo={tiny.wan_turbo}",
        "video.width=64", "video.height=32", "video.frames=5", "video.fps=2",
    ]  # fmt: skip
    memreel(*words, "out=a")
    memreel(*words, "out=b", "shots=1")
    memreel(*words, "out=b")
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b")
    run = Run(tmp_path / "a/seg_dino_b2/plain/seed_2026")
    assert (run.clip(2).size, len(run.records[2].references)) == ((48, 16), 2)
    assert {"revision", "turbo_revision"} <= run.manifest.models["generator.video"].keys()


def test_vace_takes_references_without_a_keyframe(memreel, tiny, tmp_path):
    sizes = ["generator.width=32", "generator.height=16", "generator.frames=5", "generator.steps=2"]
    words = ["generator=wan_vace", f"generator.model={tiny.vace}", "generator.device=cpu", *sizes]
    memreel(
        "rollout", "-m", "memory=none,recency", *words, "stories=last_ferry", "shots=2", "out=a"
    )
    without, with_ = (Run(folder).records for folder in sorted(tmp_path.glob("a/*/*/*")))
    clips = [[record.sha256[record.clip] for record in run] for run in (without, with_)]
    assert clips[0][0] == clips[1][0] and clips[0][1] != clips[1][1] and with_[1].keyframe is None
    memreel("score", "out=a", *SIGLIP, *tiny.encoders)
    memreel("report", "a")
    memreel("filmstrip", "a", "--shots", "0,1", "--out", "strip.pdf")
