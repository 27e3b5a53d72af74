"""The three encoders of the protocol. All return float32 unit vectors, one per row.

Batches are fixed (one text, or one clip's stills), so a vector never depends on other pending
inputs, and a resumed run selects the same references as an uninterrupted one.
"""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
from PIL.Image import Image

from adapters.hub.checkpoints import Checkpoint, Pretrained
from adapters.machine.devices import check_dtype, torch_dtype
from adapters.machine.gpu_turns import gpu_lock
from adapters.models.embedding_cache import Vectors, cache_at
from testbed import Clip, MemreelError
from testbed.loop.stopwatch import charge

_BATCH_SIZE = 32
# Bump when preprocessing changes, to invalidate older cache entries.
_CACHE_VERSION = 2


@cache
def _model(checkpoint: Checkpoint, revision: str, device: str, dtype: str) -> Any:
    """Load a model once per process. `revision` distinguishes versions of a local folder."""
    from transformers import AutoModel

    return checkpoint.load_weights(AutoModel, dtype=torch_dtype(dtype)).to(device).eval()


@cache
def load_tokenizer(checkpoint: Checkpoint) -> Any:
    from transformers import AutoTokenizer

    return checkpoint.load(AutoTokenizer)


@cache
def _image_processor(checkpoint: Checkpoint) -> Any:
    from transformers import AutoImageProcessor, ViTImageProcessorPil

    if checkpoint.config("config.json").get("model_type") == "dinov3_vit":
        # DINOv3's own class needs torchvision. ViT's takes the same steps from the same file.
        return checkpoint.load(ViTImageProcessorPil)
    # Pin the backend, so that installing torchvision does not change the pixels.
    return checkpoint.load(AutoImageProcessor, backend="pil")


class CachedModel(Pretrained):
    """A model whose outputs are cached on disk."""

    runtime_settings = ("model", "revision", "cache", "cache_gib")
    _preprocessors: tuple[Callable[[Checkpoint], Any], ...] = ()

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        device: str = "cpu",
        dtype: str = "float32",
        cache: str | None = None,
        cache_gib: float = 4.0,
    ) -> None:
        super().__init__(model, revision=revision, device=device)
        self._dtype = check_dtype(dtype)
        self._cache = cache_at(str(cache), cache_gib) if cache else None

    def load(self) -> None:
        """Fetch and load the weights now rather than at first use. They are kept per process."""
        self._network()
        for load in self._preprocessors:
            load(self._checkpoint)

    def _skeleton(self) -> Any:
        from transformers import AutoModel

        return self._checkpoint.skeleton(AutoModel, dtype=torch_dtype(self._dtype))

    def _network(self) -> Any:
        return _model(self._checkpoint, self.fingerprint()["revision"], self._device, self._dtype)

    @cached_property
    def _cache_prefix(self) -> list[object]:
        libraries = [version(name) for name in ("torch", "transformers", "pillow", "av")]
        device_type = self._device.partition(":")[0]
        return [
            type(self).__name__,
            _CACHE_VERSION,
            self.fingerprint(),
            self._dtype,
            device_type,
            libraries,
        ]

    def _postprocess(self, outputs: Any) -> Any:
        import torch

        return torch.nn.functional.normalize(outputs)

    def _cached(
        self, cache_key: object, preprocess: Callable[[], Any], forward: Callable[[Any], Any]
    ) -> Vectors:
        """Return `forward(preprocess())`, computed only on a cache miss."""

        def compute() -> Vectors:
            import torch

            inputs = preprocess()
            with gpu_lock(self._device), torch.inference_mode():
                vectors: Vectors = self._postprocess(forward(inputs).float()).cpu().numpy()
            if not np.isfinite(vectors).all():
                raise MemreelError(f"{self._checkpoint.name} returned NaN. Try dtype=float32.")
            return vectors

        if self._cache is None:
            return compute()
        return self._cache.get([self._cache_prefix, cache_key], compute, on_hit=charge)


class PromptEncoder(CachedModel):
    """Compares prompts with prompts: MiniLM (mean pooling) or Qwen3-Embedding (last token)."""

    overlaps = True
    _preprocessors = (load_tokenizer,)

    def __init__(
        self,
        model: str,
        *,
        pooling: str = "mean",
        query_prefix: str = "",
        max_tokens: int = 512,
        **settings: Any,
    ) -> None:
        super().__init__(model, **settings)
        if pooling not in ("mean", "last"):
            raise MemreelError(f"pooling={pooling} is unknown. Use mean or last.")
        self._pooling, self._query_prefix, self._max_tokens = pooling, query_prefix, max_tokens
        self._latest: tuple[str, Vectors] | None = None

    def embed_query(self, text: str) -> Vectors:
        return self.embed_document(self._query_prefix + text)

    def embed_document(self, text: str) -> Vectors:
        def tokenize() -> Any:
            return load_tokenizer(self._checkpoint)(
                [text], truncation=True, max_length=self._max_tokens, return_tensors="pt"
            )

        def forward(tokens: Any) -> Any:
            hidden = self._network()(**tokens.to(self._device)).last_hidden_state
            return hidden[:, -1] if self._pooling == "last" else hidden.mean(dim=1)

        # Each shot's query is the next shot's newest document.
        if self._latest is None or self._latest[0] != text:
            cache_key = [self._pooling, self._max_tokens, text]
            self._latest = text, self._cached(cache_key, tokenize, forward)[0]
        return self._latest[1]


class FrameEncoder(CachedModel):
    """Compares pictures with pictures, by the class token of a DINO model."""

    overlaps = True
    _preprocessors: tuple[Callable[[Checkpoint], Any], ...] = (_image_processor,)

    def embed_stills(self, clip: Clip, times: Sequence[float]) -> Vectors:
        """Embed `clip.stills(times)`. On a cache hit the clip is not even decoded."""
        cache_key = ["stills", clip.sha256, list(times)]
        return self._cached(cache_key, lambda: self._batches(clip.stills(times)), self._forward)

    def embed_images(self, images: Sequence[Image]) -> Vectors:
        cache_key = ["images", [_hash_pixels(image) for image in images]]
        return self._cached(cache_key, lambda: self._batches(images), self._forward)

    def _batches(self, images: Sequence[Image]) -> tuple[list[Any], list[int]]:
        """Return batches of the unique images, and each input image's row among them."""
        # Equal pictures are embedded once, which also makes their scores tie exactly.
        hashes = [_hash_pixels(image) for image in images]
        unique = dict(zip(hashes, images, strict=True))
        pictures, starts = list(unique.values()), range(0, len(unique), _BATCH_SIZE)
        row_of = {image_hash: row for row, image_hash in enumerate(unique)}
        batches = [self._pixels(pictures[start : start + _BATCH_SIZE]) for start in starts]
        return batches, [row_of[image_hash] for image_hash in hashes]

    def _pixels(self, images: Sequence[Image]) -> Any:
        return _image_processor(self._checkpoint)(images=list(images), return_tensors="pt")

    def _forward(self, inputs: tuple[list[Any], list[int]]) -> Any:
        import torch

        (batches, rows), dtype = inputs, torch_dtype(self._dtype)
        return torch.cat([self._features(batch.to(self._device, dtype)) for batch in batches])[rows]

    def _features(self, inputs: Any) -> Any:
        return self._network()(**inputs).last_hidden_state[:, 0]


class PatchEncoder(FrameEncoder):
    """Also compares pictures position by position, by a DINOv2 model's patch tokens."""

    def embed_patches(self, images: Sequence[Image]) -> Vectors:
        """Return unit vectors of shape (images, patches, dim)."""

        def forward(inputs: Any) -> Any:
            tokens = self._network()(**inputs.to(self._device, torch_dtype(self._dtype)))
            return tokens.last_hidden_state[:, 1:].flatten(0, 1)

        cache_key = ["patches", [_hash_pixels(image) for image in images]]
        vectors = self._cached(cache_key, lambda: self._pixels(images), forward)
        return vectors.reshape(len(images), -1, vectors.shape[-1])


class TextFrameEncoder(FrameEncoder):
    """Compares text with pictures: a SigLIP model."""

    overlaps = True
    _preprocessors = (_image_processor, load_tokenizer)

    def embed_text(self, text: str) -> Vectors:
        def tokenize() -> Any:
            length = self._network().config.text_config.max_position_embeddings
            return load_tokenizer(self._checkpoint)(
                [text],
                padding="max_length",
                truncation=True,
                max_length=length,
                return_tensors="pt",
            )

        def forward(tokens: Any) -> Any:
            # SigLIP was trained without an attention mask.
            ids = tokens["input_ids"].to(self._device)
            return self._network().get_text_features(input_ids=ids).pooler_output

        vector: Vectors = self._cached(["text", text], tokenize, forward)[0]
        return vector

    def _features(self, inputs: Any) -> Any:
        return self._network().get_image_features(**inputs).pooler_output


def _hash_pixels(image: Image) -> str:
    return f"{image.mode}{image.size}{hashlib.sha1(image.tobytes()).hexdigest()}"
