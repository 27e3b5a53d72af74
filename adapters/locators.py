"""Find described things in a picture."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol

import numpy as np
from PIL.Image import Image

from adapters.devices import resolve_device
from adapters.encoders import TextFrameEncoder
from adapters.hub import Checkpoint
from adapters.regions import padded, regions, squared
from testbed.contracts import Box
from testbed.references import crop

_CONTEXT = 0.04


class Locator(Protocol):
    def locate(self, image: Image, queries: Sequence[str]) -> list[Box | None]:
        """The best box for each query, or None where nothing fits well enough."""


def region_matches(
    encoder: TextFrameEncoder, image: Image, queries: Sequence[str], most: int
) -> tuple[list[Box], Any]:
    """The picture's regions, and the cosine of each (rows) with each query (columns)."""
    boxes = regions(image, most)
    vectors = encoder.embed_images([squared(crop(image, padded(box, _CONTEXT))) for box in boxes])
    return boxes, vectors @ np.stack([encoder.embed_text(query.lower()) for query in queries]).T


class ContrastLocator:
    """For the CPU: regions that stand out by contrast, ranked by SigLIP."""

    def __init__(
        self, text_frame_encoder: TextFrameEncoder, *, threshold: float = 0.05, most: int = 8
    ) -> None:
        self._encoder, self._threshold, self._most = text_frame_encoder, threshold, most

    def locate(self, image: Image, queries: Sequence[str]) -> list[Box | None]:
        boxes, cosines = region_matches(self._encoder, image, queries, self._most)
        return [boxes[c.argmax()] if c.max() >= self._threshold else None for c in cosines.T]


@cache
def _detector(checkpoint: Checkpoint, device: str) -> tuple[Any, Any, Any]:
    from transformers import AutoImageProcessor, AutoModelForZeroShotObjectDetection, AutoTokenizer

    model = checkpoint.load_weights(AutoModelForZeroShotObjectDetection).to(device).eval()
    return model, checkpoint.load(AutoImageProcessor, backend="pil"), checkpoint.load(AutoTokenizer)


class GroundingDinoLocator:
    """The paper's detector, asked one query at a time."""

    runtime_settings = ("model", "revision")

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        threshold: float = 0.35,
        device: str = "cpu",
    ) -> None:
        self._checkpoint = Checkpoint(str(model), revision)
        self._threshold, self._device = threshold, resolve_device(device)

    def fingerprint(self) -> dict[str, str]:
        return self._checkpoint.fingerprint()

    def load(self) -> None:
        _detector(self._checkpoint, self._device)

    def locate(self, image: Image, queries: Sequence[str]) -> list[Box | None]:
        import torch

        model, processor, tokenizer = _detector(self._checkpoint, self._device)
        pixels = processor(images=image, return_tensors="pt").to(self._device)
        found: list[Box | None] = []
        for query in queries:
            # The model reads a full stop as the end of a phrase.
            phrase = query.lower().replace(".", " ").strip() + "."
            tokens = tokenizer(phrase, return_tensors="pt", truncation=True, max_length=256)
            with torch.inference_mode():
                output = model(**pixels, **tokens.to(self._device))
            score, best = output.logits[0].sigmoid().amax(dim=-1).max(dim=0)
            x, y, width, height = output.pred_boxes[0, best].tolist()
            box = padded((x - width / 2, y - height / 2, x + width / 2, y + height / 2), 0)
            found.append(box if float(score) >= self._threshold else None)
        return found
