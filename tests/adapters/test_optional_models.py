"""Models from the `quality` extra, through their real classes with random weights."""

import numpy as np
import pytest
from PIL import Image

from adapters.perceptual import Lpips
from adapters.torchvision_models import Raft, VggStyle

torchvision = pytest.importorskip("torchvision", reason="it comes with the `quality` extra")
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
