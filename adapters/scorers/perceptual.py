"""Learned perceptual scores, from the `quality` extra. Their weights are never substituted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from importlib import import_module
from io import StringIO
from typing import Any

import numpy as np
from PIL.Image import Image

from adapters.machine.devices import resolve_device
from testbed import MemreelError
from testbed.components import Component


@contextmanager
def loading(
    package: str,
    weights: str,
    remedy: str = "Install Memreel's `quality` extra",
    cache: str = "~/.cache/torch (or $TORCH_HOME) and ~/.cache/clip",
) -> Iterator[Any]:
    """Import an optional package, and explain a failure to fetch weights inside the block."""
    try:
        module = import_module(package)
    except (ImportError, RuntimeError) as error:
        raise MemreelError(f"{package} cannot be imported ({error}). {remedy}.") from error
    try:
        with redirect_stdout(StringIO()):
            yield module
    except (OSError, RuntimeError) as error:
        raise MemreelError(
            f"Cannot get {weights} ({str(error).splitlines()[0]}). Run this once on a machine with "
            f"internet access, and copy its {cache} here."
        ) from error


def _to_tensor(image: Image, device: str) -> Any:
    import torch

    pixels = torch.from_numpy(np.array(image.convert("RGB")))
    return pixels.permute(2, 0, 1)[None].to(device) / 255


class Lpips(Component):
    def __init__(self, *, net: str = "alex", device: str = "cpu") -> None:
        self._net, self._device = net, resolve_device(device)

    @cached_property
    def _network(self) -> Any:
        with loading("lpips", f"the {self._net} weights behind LPIPS") as lpips:
            return lpips.LPIPS(net=self._net, verbose=False).to(self._device).eval()

    def load(self) -> Any:
        return self._network

    def distance(self, first: Image, second: Image) -> float:
        import torch

        # LPIPS expects -1..1. Inputs in 0..1 would silently give wrong results.
        pair = (2 * _to_tensor(i, self._device) - 1 for i in (first, second.resize(first.size)))
        with torch.inference_mode():
            return float(self._network(*pair))


class ImageScorer(Component):
    """A no-reference pyiqa metric, divided by the top of its scale."""

    def __init__(self, metric: str, *, scale: float, device: str = "cpu") -> None:
        self._metric, self._scale, self._device = metric, scale, resolve_device(device)

    @cached_property
    def _network(self) -> Any:
        with loading("pyiqa", f"the weights of {self._metric}") as pyiqa:
            return pyiqa.create_metric(self._metric, device=self._device)

    def load(self) -> Any:
        return self._network

    def mean_score(self, images: Sequence[Image]) -> float:
        scores = [float(self._network(_to_tensor(image, self._device))) for image in images]
        return float(np.clip(np.divide(scores, self._scale), 0, 1).mean())
