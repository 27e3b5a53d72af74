"""Prompts as a pipeline's text encoder gives them, worked out once and kept on disk."""

import random
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from adapters.machine.devices import torch_dtype
from adapters.models.embedding_cache import EmbeddingCache
from generators.runtime import Runtime, free_pipelines
from testbed import MemreelError

#: Both FLUX.2 and Wan pad every prompt to this many tokens.
TOKENS = 512
# A sweep's prompts may outweigh `cache_gib`, and must last as long as it runs.
_KEPT_SECONDS = 14 * 24 * 3600

Encode = Callable[[str], Any]


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="memreel-")


class PromptCache:
    """Encoded prompts on disk. The text encoder is freed again before anything renders."""

    def __init__(
        self,
        new_encoder: Callable[[], Encode],
        key: Callable[[], object],
        runtime: Runtime,
        folder: str | None,
        limit_gib: float,
    ) -> None:
        self._new_encoder, self._key, self._runtime = new_encoder, key, runtime
        self._folder = Path(folder or _scratch().name).expanduser()
        self._disk = EmbeddingCache(self._folder, int(limit_gib * 2**30), "prompts", _KEPT_SECONDS)

    def fill(self, texts: Iterable[str]) -> None:
        key = self._key()
        missing = [text for text in dict.fromkeys(texts) if not self._disk.holds([key, text])]
        if not missing:
            return
        free_pipelines()
        # Processes that start together then share the work, without a lock.
        random.SystemRandom().shuffle(missing)
        with self._runtime.recovering():
            encode = self._new_encoder()
            for text in missing:
                self._disk.get([key, text], lambda: _packed(encode(text)))  # noqa: B023, F821
                if not self._disk.holds([key, text]):
                    raise MemreelError(
                        f"Encoded prompts cannot be saved in {self._folder}. Free some space, or "
                        "name another folder with cache=."
                    )
            del encode
        free_pipelines([])

    def get(self, text: str) -> Any:
        """Return the text's embedding as a batch of one, on the pipeline's device."""
        import torch

        def encode_beside_the_pipelines() -> Any:
            with self._runtime.recovering():
                packed = _packed(self._new_encoder()(text))
            free_pipelines([])
            return packed

        packed = self._disk.get([self._key(), text], encode_beside_the_pipelines)
        rows = torch.from_numpy(packed).view(torch_dtype(self._runtime.dtype))
        padded = torch.nn.functional.pad(rows, (0, 0, 0, TOKENS - len(rows)))
        return padded[None].to(self._runtime.device)


def _packed(batch: Any) -> Any:
    """Return each token's bytes without Wan's padding, since NumPy has no bfloat16."""
    import torch

    rows = batch[0].cpu()
    if not rows.isfinite().all():
        raise MemreelError("The text encoder returned NaN. Try dtype=bfloat16 or float32.")
    used = max(rows.any(dim=1).nonzero().flatten().tolist(), default=0) + 1
    return rows[:used].contiguous().view(torch.uint8).numpy()
