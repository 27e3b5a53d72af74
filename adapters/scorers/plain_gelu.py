"""OpenAI's CLIP as MemoBench builds it: with GELU, although it was trained with QuickGELU."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from PIL import Image

from adapters.models.encoders import TextFrameEncoder
from adapters.scorers.perceptual import ImageScorer

_CLIP_SIDE = 224


def with_plain_gelu(network: Any) -> Any:
    import torch

    for module in list(network.modules()):
        for name, child in module.named_children():
            if type(child).__name__.startswith("QuickGELU"):
                setattr(module, name, torch.nn.GELU())
    return network


class GeluEncoder(TextFrameEncoder):
    @cached_property
    def _gelu_network(self) -> Any:
        # Copy it, because the loaded model is shared with other encoders.
        return with_plain_gelu(copy.deepcopy(super()._network()))

    def _network(self) -> Any:
        return self._gelu_network


class GeluScorer(ImageScorer):
    """pyiqa's `laion_aes`, with open_clip's activation and with its resizing, which is Pillow's."""

    @cached_property
    def _network(self) -> Any:
        metric = super()._network
        # pyiqa keeps CLIP in a list, out of sight of `modules()`.
        for clip in getattr(metric.net, "clip_model", ()):
            with_plain_gelu(clip)
        return metric

    def mean_score(self, images: Sequence[Image.Image]) -> float:
        def resize(image: Image.Image) -> Image.Image:
            width, height = (int(_CLIP_SIDE * side / min(image.size)) for side in image.size)
            return image.resize((width, height), Image.Resampling.BICUBIC)

        return super().mean_score([*map(resize, images)])
