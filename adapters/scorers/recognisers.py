"""Face and place recognition, with the authors' code and weights."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image, Resampling

from adapters.machine.devices import resolve_device
from adapters.models.embedding_cache import Vectors
from adapters.scorers.perceptual import loading
from testbed.components import Component

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_PLACE_SIDE = 322


class ArcFace(Component):
    """The largest face in each picture, by InsightFace."""

    def __init__(self, model: str = "buffalo_l", *, device: str = "cpu") -> None:
        self._model, self._device = model, resolve_device(device)

    @cached_property
    def _analysis(self) -> Any:
        device_type, _, index = self._device.partition(":")
        gpus = (
            [("CUDAExecutionProvider", {"device_id": int(index or 0)})]
            if device_type == "cuda"
            else []
        )
        remedy = "Install Memreel's `faces` extra"
        with loading("insightface.app", self._model, remedy, "~/.insightface") as app:
            analysis = app.FaceAnalysis(
                self._model,
                allowed_modules=["detection", "recognition"],
                providers=[*gpus, "CPUExecutionProvider"],
            )
            analysis.prepare(ctx_id=0, det_thresh=0.5, det_size=(640, 640))
        return analysis

    def load(self) -> Any:
        return self._analysis

    def embed_images(self, images: Sequence[Image]) -> Vectors:
        # InsightFace expects BGR.
        detections = (
            self._analysis.get(np.array(i.convert("RGB"))[..., ::-1].copy()) for i in images
        )
        largest = [max(faces, key=_area) for faces in detections if faces]
        return np.array([face.normed_embedding for face in largest], np.float32)


def _area(face: Any) -> float:
    left, top, right, bottom = face.bbox
    return float((right - left) * (bottom - top))


class MegaLoc(Component):
    def __init__(self, code: str, *, device: str = "cpu") -> None:
        self._code, self._device = code, resolve_device(device)

    @cached_property
    def _network(self) -> Any:
        import torch

        source = "local" if Path(self._code).is_dir() else "github"
        # A pinned commit that is no longer the newest would not pass validation.
        options = {"source": source, "trust_repo": True, "skip_validation": True, "verbose": False}
        with loading("torchvision", "MegaLoc", "Install Memreel's `places` extra", "~/.cache"):
            network = torch.hub.load(self._code, "get_trained_model", **options)
        return network.to(self._device).eval()

    def load(self) -> Any:
        return self._network

    def embed_images(self, images: Sequence[Image]) -> Vectors:
        import torch

        sized = [i.convert("RGB").resize((_PLACE_SIDE,) * 2, Resampling.BILINEAR) for i in images]
        pixels = (np.array(sized) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
        with torch.inference_mode():
            batch = torch.from_numpy(pixels).permute(0, 3, 1, 2).float().to(self._device)
            return np.asarray(self._network(batch).cpu(), np.float32)
