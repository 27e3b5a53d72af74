"""RAFT and VGG-19, from torchvision, which comes with the `quality` extra."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from adapters.machine.devices import resolve_device
from adapters.scorers.perceptual import loading
from testbed.components import Component

_STYLE_LAYERS = 5
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_MIN_SIDE = 128


def _to_batch(pixels: NDArray[Any], device: str) -> Any:
    import torch

    return torch.from_numpy(pixels.astype(np.float32)).permute(2, 0, 1)[None].to(device)


class Raft(Component):
    def __init__(self, model: str, *, iterations: int = 12, device: str = "cpu") -> None:
        self._weights, self._iterations, self._device = model, iterations, resolve_device(device)

    @cached_property
    def _network(self) -> Any:
        with loading("torchvision.models.optical_flow", "RAFT's weights") as models:
            return models.raft_large(weights=self._weights).to(self._device).eval()

    def load(self) -> Any:
        return self._network

    def flow(self, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
        """Return how far each pixel moves, as (x, y). The caller scales the frames."""
        import torch

        height, width = first.shape[:2]
        margins = [(0, max(-side % 8, _MIN_SIDE - side)) for side in (height, width)]
        pair = (
            _to_batch(np.pad(f, [*margins, (0, 0)], "edge"), self._device) for f in (first, second)
        )
        with torch.inference_mode():
            flow = self._network(*pair, num_flow_updates=self._iterations)[-1]
        return np.asarray(flow[0, :, :height, :width].permute(1, 2, 0).cpu())


class VggStyle(Component):
    """VGG-19 style distance. Input size is a setting; in WorldAtlas it depends on the device."""

    def __init__(self, *, short_side: int = 512, device: str = "cpu") -> None:
        self._short_side, self._device = short_side, resolve_device(device)

    @cached_property
    def _network(self) -> Any:
        with loading("torchvision.models", "VGG-19's weights") as models:
            return models.vgg19(weights="IMAGENET1K_V1").features.to(self._device).eval()

    def load(self) -> Any:
        return self._network

    def style_distance(self, first: NDArray[Any], second: NDArray[Any]) -> float:
        pairs = zip(self._gram_matrices(first), self._gram_matrices(second), strict=True)
        return sum(float((a - b).square().mean()) for a, b in pairs)

    def _gram_matrices(self, frame: NDArray[Any]) -> list[Any]:
        import torch

        height, width = (
            int(side * self._short_side / min(frame.shape[:2])) for side in frame.shape[:2]
        )
        pixels = np.asarray(
            Image.fromarray(frame).resize((width, height), Image.Resampling.BILINEAR)
        )
        features, grams = (
            _to_batch((pixels / 255 - _IMAGENET_MEAN) / _IMAGENET_STD, self._device),
            [],
        )
        with torch.inference_mode():
            for layer in self._network:
                features = layer(features)
                if isinstance(layer, torch.nn.Conv2d):
                    flat = features[0].flatten(1)
                    grams.append(flat @ flat.T / flat.numel())
                if len(grams) == _STYLE_LAYERS:
                    break
        return grams
