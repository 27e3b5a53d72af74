"""DETR as a class-agnostic object detector."""

from functools import cache
from itertools import product
from typing import Any

from PIL.Image import Image

from adapters.hub.checkpoints import Checkpoint, Pretrained
from adapters.machine.gpu_turns import gpu_lock
from adapters.models.regions import ranked_boxes
from testbed.contracts import Box

_SIZE = {"shortest_edge": 360, "longest_edge": 640}


def _backbone_key_mapping() -> dict[str, str]:
    """Map timm's names for a ResNet-50's weights to those of transformers."""
    parts = {"conv": "convolution", "bn": "normalization"}
    names = {
        rf"\.model\.{old}1\.": f".model.embedder.embedder.{new}." for old, new in parts.items()
    }
    for stage, (position, (old, new)) in product(range(4), enumerate(parts.items())):
        block, renamed = rf"\.layer{stage + 1}\.(\d+)", rf".encoder.stages.{stage}.layers.\1"
        names[rf"{block}\.downsample\.{position}\."] = f"{renamed}.shortcut.{new}."
        names |= {rf"{block}\.{old}{i + 1}\.": f"{renamed}.layer.{i}.{new}." for i in range(3)}
    return names


def _architecture(checkpoint: Checkpoint) -> tuple[Any, dict[str, Any]]:
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    options = {"config": checkpoint.load(DetrConfig)}
    if not isinstance(options["config"].backbone_config, ResNetConfig):
        # The published checkpoint asks for timm, which would bring in torchvision.
        options["config"].backbone_config = ResNetConfig(out_features=["stage4"])
        options["key_mapping"] = _backbone_key_mapping()
    return DetrForObjectDetection, options


@cache
def _load_model(checkpoint: Checkpoint, device: str) -> tuple[Any, Any]:
    from transformers import AutoImageProcessor

    model_class, options = _architecture(checkpoint)
    model = checkpoint.load_weights(model_class, **options)
    return model.to(device).eval(), checkpoint.load(AutoImageProcessor, backend="pil")


class Detr(Pretrained):
    overlaps = True

    def __init__(self, model: str, *, threshold: float = 0.3, **settings: Any) -> None:
        super().__init__(model, **settings)
        self._threshold = threshold

    def load(self) -> None:
        _load_model(self._checkpoint, self._device)

    def _skeleton(self) -> Any:
        model_class, options = _architecture(self._checkpoint)
        return self._checkpoint.skeleton(model_class, **options)

    def objects(self, image: Image) -> list[Box]:
        """Detect the picture's objects, and return their boxes with the likeliest first."""
        import torch

        model, processor = _load_model(self._checkpoint, self._device)
        pixels = processor(images=image, size=_SIZE, return_tensors="pt")
        with gpu_lock(self._device), torch.inference_mode():
            output = model(**pixels.to(self._device))
            # The last class is "no object".
            scores = 1 - output.logits[0].softmax(dim=-1)[:, -1]
            return ranked_boxes(output.pred_boxes[0].tolist(), scores.tolist(), self._threshold)
