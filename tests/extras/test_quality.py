"""Models from the `quality` extra, through their real classes with random weights."""

from importlib.metadata import distributions

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image

from adapters.scorers.perceptual import ImageScorer, Lpips
from adapters.scorers.plain_gelu import GeluScorer
from adapters.scorers.torchvision_models import Raft, VggStyle

FIRST, SECOND = np.random.default_rng(0).integers(0, 255, (2, 70, 131, 3), np.uint8)


@pytest.fixture(autouse=True)
def _without_downloads(monkeypatch):
    models = torchvision.models
    for module, name in (
        (models, "vgg19"),
        (models, "alexnet"),
        (models.optical_flow, "raft_large"),
    ):
        build = getattr(module, name)
        monkeypatch.setattr(module, name, lambda build=build, **_: build(weights=None))


def test_raft_pads_and_crops():
    assert Raft("C_T_V1", iterations=1).flow(FIRST / 255, SECOND / 255).shape == (70, 131, 2)


def test_style_and_lpips_are_zero_only_for_equal_pictures():
    vgg, lpips = VggStyle(short_side=32), Lpips()
    assert vgg.style_distance(FIRST, FIRST) == 0 < vgg.style_distance(FIRST, SECOND // 2)
    first, second = map(Image.fromarray, (FIRST, SECOND))
    assert lpips.distance(first, first) == 0 < lpips.distance(first, second)


@pytest.fixture
def random_pyiqa(monkeypatch, tmp_path):
    """CLIP with few layers. All else is built as published, and only the downloads are left out."""
    import clip
    from pyiqa.archs import clip_model, clipiqa_arch, laion_aes_arch, musiq_arch

    def vit(_):
        torch.manual_seed(0)
        return clip.model.CLIP(768, 224, 2, 64, 14, 77, 49408, 64, 1, 1).eval(), None

    def resnet(*_):
        return clip_model.CLIP(1024, 224, (1, 1, 1, 1), 64, None, 77, 49408, 512, 8, 1).eval()

    torch.save(torch.randn(2, 16, 512), tmp_path / "prompts.pth")
    monkeypatch.setattr(clip, "load", vit)
    monkeypatch.setattr(clipiqa_arch, "load", resnet)
    monkeypatch.setattr(clipiqa_arch, "load_file_from_url", lambda _: tmp_path / "prompts.pth")
    for module in (laion_aes_arch, musiq_arch):
        monkeypatch.setattr(module, "load_pretrained_network", lambda *_, **__: None)


@pytest.mark.parametrize("metric", ["laion_aes", "clipiqa+", "musiq-spaq"])
def test_pyiqas_scorers_load_and_look_at_the_picture(random_pyiqa, metric):
    network = ImageScorer(metric, scale=1).load()
    first, second = (network(torch.full((1, 3, 230, 260), grey)).item() for grey in (0.1, 0.9))
    assert np.isfinite([first, second]).all() and first != second


def test_memobenchs_aesthetic_score_takes_gelu_and_pillows_resizing(random_pyiqa):
    import clip

    image = Image.fromarray(FIRST).resize((640, 369))
    ours, theirs = GeluScorer("laion_aes", scale=1), ImageScorer("laion_aes", scale=1).load().net
    for net in (ours.load().net, theirs):
        torch.nn.init.constant_(net.mlp.layers[-1].bias, 0.5)
    (network,) = theirs.clip_model

    def score():
        features = network.encode_image(clip.clip._transform(224)(image)[None])
        return theirs.mlp(torch.nn.functional.normalize(features)).item()

    quick = score()
    for block in network.visual.transformer.resblocks:
        block.mlp.gelu = torch.nn.GELU()
    assert abs(ours.mean_score([image]) - score()) < 2e-7 < abs(quick - score())


def test_one_opencv_is_installed():
    names = {found.name for found in distributions() if found.name.startswith("opencv")}
    assert names == {"opencv-python-headless"}
