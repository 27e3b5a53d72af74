"""Locate objects in an image from text queries."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol

import numpy as np
from PIL.Image import Image

from adapters.hub.checkpoints import Checkpoint, Pretrained
from adapters.machine.gpu_turns import gpu_lock
from adapters.models.detr import Detr
from adapters.models.embedding_cache import Vectors
from adapters.models.encoders import TextFrameEncoder
from adapters.models.regions import (
    is_flat_artwork,
    pad_box,
    pad_to_square,
    ranked_boxes,
    regions,
    suppress_overlaps,
)
from testbed.contracts import Box
from testbed.loop.references import crop

_CROP_PADDING = 0.04
_BOXES_PER_QUERY = 3


class Locator(Protocol):
    def candidates(self, image: Image, queries: Sequence[str]) -> list[Box]:
        """Return boxes that may hold any of the queries, without saying which."""

    def locate(self, image: Image, queries: Sequence[str]) -> list[Box | None]:
        """Return the best box for each query, or None where nothing fits well enough."""


def embed_boxes(encoder: TextFrameEncoder, image: Image, boxes: Sequence[Box]) -> Vectors:
    return encoder.embed_images(
        [pad_to_square(crop(image, pad_box(box, _CROP_PADDING))) for box in boxes]
    )


def box_matches(
    encoder: TextFrameEncoder, image: Image, boxes: Sequence[Box], queries: Sequence[str]
) -> Vectors:
    """Return the cosine of each box (rows) with each query (columns)."""
    texts = np.stack([encoder.embed_text(query.lower()) for query in queries])
    return embed_boxes(encoder, image, boxes) @ texts.T


class ContrastLocator:
    """Regions that stand out by contrast, ranked by SigLIP. It suits flat artwork only."""

    overlaps = True

    def __init__(
        self, text_frame_encoder: TextFrameEncoder, *, threshold: float = 0.05, most: int = 8
    ) -> None:
        self._encoder, self._threshold, self._max_boxes = text_frame_encoder, threshold, most

    def candidates(self, image: Image, queries: Sequence[str]) -> list[Box]:
        return regions(image, self._max_boxes)

    def locate(self, image: Image, queries: Sequence[str]) -> list[Box | None]:
        boxes = self.candidates(image, queries)
        if not boxes:
            return [None] * len(queries)
        cosines = box_matches(self._encoder, image, boxes, queries)
        return [boxes[c.argmax()] if c.max() >= self._threshold else None for c in cosines.T]

    def match(self, image: Image, query: str) -> float:
        """Return the cosine of a whole image with a query."""
        return float(box_matches(self._encoder, image, [(0, 0, 1, 1)], [query])[0, 0])


class DetrLocator(ContrastLocator):
    """Class-agnostic DETR detections, ranked by SigLIP. Fast enough for a CPU.

    DETR was trained on photographs and finds little in flat artwork, which is split by contrast.
    """

    overlaps = True

    def __init__(self, text_frame_encoder: TextFrameEncoder, detr: Detr, **settings: Any) -> None:
        super().__init__(text_frame_encoder, **settings)
        self._detr = detr

    def candidates(self, image: Image, queries: Sequence[str]) -> list[Box]:
        if is_flat_artwork(image):
            return super().candidates(image, queries)
        return suppress_overlaps(self._detr.objects(image))[: self._max_boxes]


@cache
def _load_detector(checkpoint: Checkpoint, device: str) -> tuple[Any, Any, Any]:
    from transformers import AutoImageProcessor, AutoModelForZeroShotObjectDetection, AutoTokenizer

    model = checkpoint.load_weights(AutoModelForZeroShotObjectDetection).to(device).eval()
    return model, checkpoint.load(AutoImageProcessor, backend="pil"), checkpoint.load(AutoTokenizer)


class GroundingDinoLocator(Pretrained):
    """The paper's detector, asked one query at a time."""

    overlaps = True

    def __init__(self, model: str, *, threshold: float = 0.35, **settings: Any) -> None:
        super().__init__(model, **settings)
        self._threshold = threshold

    def load(self) -> None:
        _load_detector(self._checkpoint, self._device)

    def _skeleton(self) -> Any:
        from transformers import AutoModelForZeroShotObjectDetection

        return self._checkpoint.skeleton(AutoModelForZeroShotObjectDetection)

    def candidates(self, image: Image, queries: Sequence[str]) -> list[Box]:
        detections = self._detect(image, queries)
        return suppress_overlaps(
            box for boxes in detections for box in suppress_overlaps(boxes)[:_BOXES_PER_QUERY]
        )

    def locate(self, image: Image, queries: Sequence[str]) -> list[Box | None]:
        return [boxes[0] if boxes else None for boxes in self._detect(image, queries)]

    def _detect(self, image: Image, queries: Sequence[str]) -> list[list[Box]]:
        """Return each query's boxes over the threshold, best first."""
        import torch

        model, processor, tokenizer = _load_detector(self._checkpoint, self._device)
        pixels, detections = processor(images=image, return_tensors="pt"), []
        with gpu_lock(self._device), torch.inference_mode():
            pixels = pixels.to(self._device)
            for query in queries:
                # The model reads a full stop as the end of a phrase.
                phrase = query.lower().replace(".", " ").strip() + "."
                tokens = tokenizer(phrase, return_tensors="pt", truncation=True, max_length=256)
                output = model(**pixels, **tokens.to(self._device))
                scores = output.logits[0].sigmoid().amax(dim=-1).tolist()
                detections.append(
                    ranked_boxes(output.pred_boxes[0].tolist(), scores, self._threshold)
                )
        return detections
