"""Models that exist only in their authors' own packages, which users install themselves."""

import re
import sys
import tempfile
import weakref
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from adapters.machine.devices import resolve_device
from adapters.process.channel import Channel
from adapters.scorers.perceptual import loading
from memreel.common.command import user_path
from testbed import MemreelError
from testbed.components import Component
from testbed.hashes import short_file_hash

_SCORERS = Path(__file__).parents[1] / "hosted" / "scorers.py"
_TIMEOUT_SECONDS = 3600


class _SubprocessScorer(Component):
    """A scorer in a subprocess of the `python` interpreter (default: the current one)."""

    runtime_settings: tuple[str, ...] = ("python",)

    def __init__(self, name: str, python: str | None, **settings: Any) -> None:
        target = f"{_SCORERS}:{name}"
        self._channel = Channel(python or sys.executable, target, settings, _TIMEOUT_SECONDS)
        weakref.finalize(self, self._channel.close)

    def load(self) -> None:
        try:
            self._channel.open()
        except MemreelError as error:
            is_import_error = re.search("(Import|ModuleNotFound)Error", str(error))
            remedy = (
                "It needs an environment of its own. Make one as docs/revisit.md says, and give "
                "research_python=ITS/bin/python."
            )
            raise MemreelError(
                f"{str(error).splitlines()[0]}. {remedy if is_import_error else ''}".strip()
            ) from error


class ImageReward(_SubprocessScorer):
    def __init__(self, model: str, *, device: str = "cpu", python: str | None = None) -> None:
        super().__init__("ImageReward", python, model=model, device=resolve_device(device))

    def reward(self, prompt: str, image: Image) -> float:
        with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
            image.save(path := f"{folder}/frame.png")
            return float(self._channel.call("score", prompt=prompt, image=path))


class MapAnything:
    """Estimates camera poses. Loaded lazily, since pose files make it unnecessary."""

    def __init__(self, model: str, *, device: str = "cpu") -> None:
        self._name, self._device = model, resolve_device(device)
        self._network: Any = None

    def _load_network(self) -> Any:
        if self._network is None:
            remedy = "Give the clips' poses with --poses DIR, or install MapAnything"
            try:
                with loading("mapanything.models", self._name, remedy) as models:
                    network = models.MapAnything.from_pretrained(self._name)
                    self._network = network.to(self._device).eval()
            except MemreelError as error:
                self._network = error
        if isinstance(self._network, MemreelError):
            raise self._network
        return self._network

    def track(self, images: Sequence[Image]) -> tuple[NDArray[np.float64], list[float]]:
        """Return camera-to-world poses, and the mean focal lengths."""
        network = self._load_network()
        with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
            paths = [f"{folder}/{number:06d}.png" for number in range(len(images))]
            for path, image in zip(paths, images, strict=True):
                image.save(path)
            views = import_module("mapanything.utils.image").load_images(paths)
        predictions = network.infer(views, memory_efficient_inference=True, minibatch_size=1)
        poses, intrinsics = (
            np.stack([view[key][0].double().cpu().numpy() for view in predictions])
            for key in ("camera_poses", "intrinsics")
        )
        return poses, intrinsics.mean(axis=0).diagonal()[:2].tolist()


class FrameInterpolator(_SubprocessScorer):
    """AMT-S, through VBench, whose motion smoothness WorldAtlas applies to each chunk."""

    runtime_settings = ("path", "python")

    def __init__(self, path: str, *, device: str = "cpu", python: str | None = None) -> None:
        self._path = user_path(path).absolute()
        settings = {"weights": str(self._path), "device": resolve_device(device)}
        super().__init__("MotionSmoothness", python, **settings)

    def fingerprint(self) -> dict[str, str]:
        if not self._path.is_file():
            raise MemreelError(
                f"AMT-S's weights are not at {self._path}. Download amt-s.pth from the Hub's "
                "lalala125/AMT, and give it as models.amt.path=FILE."
            )
        return {"revision": short_file_hash(self._path)}

    def smoothness(self, video: Path) -> float:
        return float(self._channel.call("score", video=str(video.absolute())))
