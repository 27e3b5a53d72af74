"""Models that exist only in their authors' own packages, which users install themselves."""

import tempfile
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from adapters.devices import resolve_device
from adapters.perceptual import loading
from testbed import MemreelError
from testbed.files import sampled_digest
from testbed.parts import Part


class ImageReward(Part):
    def __init__(self, model: str, *, device: str = "cpu") -> None:
        self._name, self._device = model, resolve_device(device)

    @cached_property
    def _network(self) -> Any:
        with loading("ImageReward", self._name, "Run `pip install image-reward`") as package:
            return package.load(self._name, device=self._device)

    def load(self) -> Any:
        return self._network

    def reward(self, prompt: str, image: Image) -> float:
        return float(self._network.score(prompt, image))


class MapAnything:
    """Loaded at first use, since clips whose poses are on file never need it."""

    def __init__(self, model: str, *, device: str = "cpu") -> None:
        self._name, self._device = model, resolve_device(device)
        self._network: Any = None

    def _loaded(self) -> Any:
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
        """Camera-to-world poses, and the mean focal lengths."""
        network = self._loaded()
        with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
            paths = [f"{folder}/{number:06d}.png" for number in range(len(images))]
            for path, image in zip(paths, images, strict=True):
                image.save(path)
            views = import_module("mapanything.utils.image").load_images(paths)
        found = network.infer(views, memory_efficient_inference=True)
        poses, intrinsics = (
            np.stack([view[key][0].double().cpu().numpy() for view in found])
            for key in ("camera_poses", "intrinsics")
        )
        return poses, intrinsics.mean(axis=0).diagonal()[:2].tolist()


class FrameInterpolator(Part):
    """AMT-S, through VBench, whose motion smoothness WorldAtlas applies to each chunk."""

    runtime_settings = ("path",)

    def __init__(self, path: str, *, device: str = "cpu") -> None:
        self._path, self._device = Path(path).expanduser(), resolve_device(device)

    def fingerprint(self) -> dict[str, str]:
        if not self._path.is_file():
            raise MemreelError(
                f"AMT-S's weights are not at {self._path}. Run `pip install vbench`, download "
                "amt-s.pth, and give it as models.amt.path=FILE."
            )
        return {"revision": sampled_digest(self._path)[:16]}

    @cached_property
    def _scorer(self) -> Any:
        with loading("vbench.motion_smoothness", "AMT-S", "Run `pip install vbench`") as module:
            config = Path(module.__file__).parent / "third_party/amt/cfgs/AMT-S.yaml"
            return module.MotionSmoothness(str(config), str(self._path), self._device)

    def load(self) -> Any:
        return self._scorer

    def smoothness(self, video: Path) -> float:
        return float(self._scorer.motion_score(str(video)))
