"""The revisit metrics' models that load through transformers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from adapters.hub.checkpoints import Pretrained
from testbed.contracts import Box


class _Backbone(Pretrained):
    def load(self) -> Sequence[Any]:
        return self._parts

    @cached_property
    def _parts(self) -> Sequence[Any]:
        network, preprocessor = self._classes()
        model = self._checkpoint.load_weights(network).to(self._device).eval()
        return model, self._checkpoint.load(preprocessor)

    def _classes(self) -> tuple[Any, Any]:
        raise NotImplementedError


class DepthEstimator(_Backbone):
    def _classes(self) -> tuple[Any, Any]:
        from transformers import AutoModelForDepthEstimation, DPTImageProcessorPil

        return AutoModelForDepthEstimation, DPTImageProcessorPil

    def relative_depth(self, image: Image.Image) -> NDArray[Any]:
        import torch

        model, processor = self._parts
        with torch.inference_mode():
            output = model(**processor(images=image, return_tensors="pt").to(self._device))
        return np.asarray(output.predicted_depth[0].float().cpu())


@dataclass(frozen=True)
class Mask:
    #: The fraction of the frame's pixels that it covers.
    share: float
    score: float
    box: Box = (0, 0, 1, 1)


class Segmenter(_Backbone):
    """SAM 3. Its image processor needs torchvision, so resizing and normalising are done here."""

    def _classes(self) -> tuple[Any, Any]:
        from transformers import AutoTokenizer, Sam3Model

        return Sam3Model, AutoTokenizer

    def masks(self, image: Image.Image, query: str) -> list[Mask]:
        """Return every non-empty mask, whatever its score."""
        import torch

        model, tokenizer = self._parts
        side = model.config.vision_config.backbone_config.image_size
        length = model.config.text_config.max_position_embeddings
        square = np.array(image.resize((side, side), Image.Resampling.BILINEAR), np.float32)
        pixels = torch.from_numpy(square / 127.5 - 1).permute(2, 0, 1)[None].to(self._device)
        tokens = tokenizer(
            query, padding="max_length", truncation=True, max_length=length, return_tensors="pt"
        ).to(self._device)
        with torch.inference_mode():
            output = model(pixels, input_ids=tokens.input_ids, attention_mask=tokens.attention_mask)
        scores = output.pred_logits[0].sigmoid() * output.presence_logits[0].sigmoid()
        masks = []
        for logits, score in zip(output.pred_masks[0], scores.tolist(), strict=True):
            upsampled = torch.nn.functional.interpolate(
                logits[None, None], image.size[::-1], mode="bilinear"
            )
            binary = (upsampled[0, 0] > 0).cpu().numpy()
            if bbox := Image.fromarray(binary).getbbox():
                left, top, right, bottom = np.divide(bbox, 2 * image.size).tolist()
                masks.append(Mask(float(binary.mean()), score, (left, top, right, bottom)))
        return masks
