"""Prompt embeddings, encoded in batches so that the text encoder need not stay loaded."""

from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from generators.runtime import Runtime, free_pipelines
from testbed import MemreelError

#: Both FLUX.2 and Wan pad every prompt to this many tokens.
TOKENS = 512
_BATCH_TOKENS = 64 * TOKENS
#: One batch for each of the runs that a process interleaves.
MAX_CACHED_TOKENS = 4 * _BATCH_TOKENS

Encode = Callable[[str], Any]


class PromptCache:
    """An LRU cache in host memory. A miss also encodes the upcoming prompts.

    The text encoder is loaded between shots, when no activations occupy the GPU. It stays loaded
    once prompts keep coming that were not known ahead, as a memory's text and captions are not.
    """

    def __init__(self, new_encoder: Callable[[bool], Encode], runtime: Runtime) -> None:
        self._new_encoder, self._runtime = new_encoder, runtime
        self._upcoming: list[str] = []
        self._rows: OrderedDict[str, Any] = OrderedDict()
        self._unexpected = 0
        self._loaded: Encode | None = None

    def expect(self, texts: Iterable[str]) -> None:
        """Register the texts that shots will need, in order, and encode the first batch."""
        if upcoming := list(dict.fromkeys(texts)):
            self._upcoming = upcoming
            self._encode_from(upcoming[0])

    def get(self, text: str) -> Any:
        """Return the text's embedding as a batch of one, on the pipeline's device."""
        import torch

        if text not in self._rows:
            self._unexpected += text not in self._upcoming
            self._encode_from(text)
        self._rows.move_to_end(text)
        rows = self._rows[text].to(self._runtime.device)
        return torch.nn.functional.pad(rows, (0, 0, 0, TOKENS - len(rows)))[None]

    def _encode_from(self, first: str) -> None:
        pending = (
            self._upcoming[self._upcoming.index(first) :] if first in self._upcoming else [first]
        )
        if not (missing := [text for text in pending if text not in self._rows]):
            return
        with self._runtime.gpu_context():
            if not self._try_batch(missing):
                # The pipelines reload on their next use.
                free_pipelines()
                self._encode_batch(missing)
        if not self._loaded:
            free_pipelines([])
        while sum(map(len, self._rows.values())) > MAX_CACHED_TOKENS:
            self._rows.popitem(last=False)

    def _try_batch(self, texts: Sequence[str]) -> bool:
        """Encode a batch with the pipelines still loaded. Return False on out-of-memory."""
        import torch

        try:
            self._encode_batch(texts)
        except torch.OutOfMemoryError:
            return False
        return True

    def _encode_batch(self, texts: Sequence[str]) -> None:
        # A single one may be a saved shot that is rendered again as a check.
        if self._unexpected > 1 and not self._loaded:
            self._loaded = self._new_encoder(True)
        encode, tokens = self._loaded or self._new_encoder(False), 0
        for text in texts:
            self._rows[text] = _strip_padding(encode(text))
            if (tokens := tokens + len(self._rows[text])) >= _BATCH_TOKENS:
                return


def _strip_padding(batch: Any) -> Any:
    """Return an embedding on the host, without the rows of zeros that Wan appends."""
    rows = batch[0].cpu()
    if not rows.isfinite().all():
        raise MemreelError("The text encoder returned NaN. Try dtype=bfloat16 or float32.")
    used = max(rows.any(dim=1).nonzero().flatten().tolist(), default=0) + 1
    return rows[:used].clone()
