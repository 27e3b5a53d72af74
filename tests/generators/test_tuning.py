"""What makes FLUX and Wan fast keeps their pixels, and is tried before anything is fetched."""

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKLWan
from diffusers.models import attention_dispatch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from generators import WanImageToVideo, WanVace, kernel_checks, runtime
from generators.diffusion import DiffusionModel
from generators.wan_decoder import upsampling_convolution
from testbed import MemreelError, ReferenceImage

SMALL = {"width": 64, "height": 32, "frames": 13, "steps": 2, "device": "cpu"}
KEYFRAME = Image.effect_mandelbrot((48, 16), (-2, -1, 1, 1), 30).convert("RGB")
sides = st.integers(1, 5)


@pytest.fixture(autouse=True)
def _nothing_outlives_its_test():
    yield
    runtime.free_pipelines()
    kernel_checks.check_compiler.cache_clear()


@pytest.mark.models
@given(sides, sides, sides, sides, st.integers(0, 99))
def test_a_folded_convolution_equals_upsampling_first(inputs, outputs, height, width, seed):
    torch.manual_seed(seed)
    convolution = torch.nn.Conv2d(inputs, outputs, 3, padding=1).double()
    pixels = torch.randn(2, inputs, height, width).double()
    doubled = torch.nn.functional.interpolate(pixels, scale_factor=2, mode="nearest-exact")
    assert torch.allclose(upsampling_convolution(convolution)(pixels), convolution(doubled))


def clip(tiny, kind, **settings):
    if kind is WanVace:
        wan = WanVace(tiny.vace, **SMALL | settings)
        return wan, wan.generate("a boat", [ReferenceImage(KEYFRAME)], 0).frames.astype(int)
    wan = WanImageToVideo(tiny.wan, **SMALL | settings)
    return wan, wan.animate(KEYFRAME, "a boat", 0).frames.astype(int)


@pytest.mark.parametrize("kind", [WanImageToVideo, WanVace])
def test_the_tuned_decoder_keeps_the_pixels_and_leaves_encoding_in_float32(tiny, kind):
    _, exact = clip(tiny, kind, version=1)
    wan, tuned = clip(tiny, kind, decode_dtype="bfloat16")
    assert 0 < np.abs(tuned - exact).mean() < 2
    vae = wan.load().vae
    dtypes = [{p.dtype for p in half.parameters()} for half in (vae.encoder, vae.decoder)]
    assert dtypes == [{torch.float32}, {torch.bfloat16}]
    assert vae.decoder.conv_in.weight.is_contiguous(memory_format=torch.channels_last_3d)
    assert any(isinstance(module, torch.nn.ConvTranspose2d) for module in vae.decoder.modules())


def test_resizing_on_the_device_is_within_one_level_of_pillows(tiny):
    (_, pillows), (_, ours) = (clip(tiny, WanImageToVideo, version=v) for v in (1, 2))
    assert np.abs(ours - pillows).max() == 1


def test_only_decoding_is_tiled(tiny, monkeypatch):
    tiled = []
    for step in ("tiled_encode", "tiled_decode"):

        def noting(*call, _step=step, _real=getattr(AutoencoderKLWan, step), **options):  # noqa: B008
            tiled.append(_step)
            return _real(*call, **options)

        monkeypatch.setattr(AutoencoderKLWan, step, noting)
    wan = WanImageToVideo(tiny.wan, vae_tiling=True, **SMALL | {"width": 640, "frames": 5})
    for seed in range(2):
        wan.animate(KEYFRAME, "a boat", seed)
    assert tiled == ["tiled_decode"] * 2


def test_everything_is_compiled_before_the_first_shot(tiny, monkeypatch):
    graphs, real = [], torch.compile

    def backend(graph, inputs, options):
        graphs.append(graph)
        return graph.forward

    _, plain = clip(tiny, WanImageToVideo, decode_dtype="bfloat16", compile="auto")
    monkeypatch.setattr(torch, "compile", lambda f, **options: real(f, backend=backend, **options))
    wan = WanImageToVideo(tiny.wan, decode_dtype="bfloat16", compile=True, **SMALL)
    wan.load()
    code = [graph.code for graph in graphs]
    assert all(any(op in text for text in code) for op in ("conv3d", "attention"))
    assert np.array_equal(wan.animate(KEYFRAME, "a boat", 0).frames, plain)
    assert len(graphs) == len(code)


@pytest.fixture
def nothing_is_fetched(monkeypatch):
    monkeypatch.setattr(DiffusionModel, "fetch", lambda part: pytest.fail("It fetched weights."))


def no_compiler(function, **_):
    def compiled(values):
        raise RuntimeError("Failed to find C compiler.\nMore lines")

    return compiled


@pytest.mark.parametrize(
    ("compiler", "cause"),
    [(no_compiler, "(Failed to find C compiler)"), (lambda *_, **__: torch.neg, "are wrong")],
)
def test_a_broken_compiler_is_named_with_its_setting(
    memreel, tiny, monkeypatch, nothing_is_fetched, compiler, cause
):
    words = tiny.diffusion
    monkeypatch.setattr(torch, "compile", compiler)
    refusal = memreel("rollout", *words, "compile=true", ok=False).error
    assert cause in refusal and "compile=false" in refusal


@pytest.mark.parametrize(
    ("attention", "message"), [("flashy", "is unknown"), ("_native_cudnn", "does not work on cpu")]
)
def test_an_attention_backend_is_tried_first(memreel, tiny, nothing_is_fetched, attention, message):
    refusal = memreel("rollout", *tiny.diffusion, f"video.attention={attention}", ok=False)
    assert message in refusal.error


@pytest.mark.models
@pytest.mark.parametrize(
    "fault",
    [
        lambda result, value: torch.randn_like(result),
        lambda result, value: value,
        lambda result, value: value.mean(1, keepdim=True).expand_as(value),
        lambda result, value: result * torch.nan,
        lambda result, value: result.transpose(1, 2),
    ],
)
def test_an_attention_backend_must_agree_with_sdpa(monkeypatch, fault):
    kernel_checks.check_attention("_native_math", "cpu", "bfloat16")
    real = attention_dispatch.dispatch_attention_fn
    monkeypatch.setattr(
        attention_dispatch, "dispatch_attention_fn", lambda *qkv: fault(real(*qkv), qkv[2])
    )
    with pytest.raises(MemreelError, match="attention=_native_math gives wrong results"):
        kernel_checks.check_attention("_native_math", "cpu", "bfloat16")
