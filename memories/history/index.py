"""Exact nearest neighbours through FAISS, with ties going to the earlier entry."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adapters.machine.devices import current_gpu_index
from adapters.models.embedding_cache import Vectors
from testbed import MemreelError

# FAISS sums in float32, in an order that depends on a vector's position.
_ROUNDING_ERROR = 1e-5
_SPARE_CANDIDATES = 16
_GPU_MAX_K = 2048
_GPU_SCRATCH_BYTES = 64 * 2**20


def cosines(vectors: Vectors, query: Vectors) -> NDArray[np.float64]:
    """Return dot products in float64, so that equal rows score equally at any position."""
    scores: NDArray[np.float64] = (vectors.astype(np.float64) * query).sum(axis=1)
    return scores


def check_index_device(device: str) -> None:
    if device not in ("cpu", "cuda"):
        raise MemreelError(f"index_device={device} is unknown. Use cpu or cuda.")
    if device == "cuda":
        import faiss

        if not hasattr(faiss, "StandardGpuResources") or not faiss.get_num_gpus():
            raise MemreelError(
                "index_device=cuda needs faiss-gpu and a GPU. Install it as docs/memories.md "
                "says, or use index_device=cpu."
            )


@cache
def _gpu_resources() -> Any:
    import faiss

    resources = faiss.StandardGpuResources()
    # By default FAISS reserves up to 1.5 GiB, which the generator needs.
    resources.setTempMemory(_GPU_SCRATCH_BYTES)
    return resources


class VectorIndex:
    """Unit vectors, numbered in the order in which they were added."""

    def __init__(self, device: str = "cpu") -> None:
        self._device = device
        self._cpu: Any = None
        self._gpu: Any = None

    def __len__(self) -> int:
        return 0 if self._cpu is None else int(self._cpu.ntotal)

    def add(self, vectors: Vectors) -> None:
        import faiss

        rows = _finite_rows(vectors)
        if self._cpu is None:
            self._cpu = faiss.IndexFlatIP(rows.shape[1])
            if self._device == "cuda":
                gpu = current_gpu_index(faiss.get_num_gpus())
                self._gpu = faiss.index_cpu_to_gpu(_gpu_resources(), gpu, self._cpu)
        self._cpu.add(rows)
        if self._gpu is not None:
            self._gpu.add(rows)

    def remove(self, positions: Sequence[int]) -> None:
        """Remove entries by position. Later entries shift down."""
        if not positions:
            return
        self._cpu.remove_ids(np.array(positions, np.int64))
        if self._gpu is not None:
            self._gpu.reset()
            self._gpu.add(self._cpu.reconstruct_n(0, len(self)))

    def search(self, query: Vectors, count: int) -> list[tuple[int, float]]:
        """Return the best entries and their scores, as a stable descending sort of all would."""
        row = _finite_rows(query)
        count = min(count, len(self))
        if count <= 0:
            return []
        # FAISS breaks ties arbitrarily, so widen the search until no tie spans the cut-off.
        k = count + _SPARE_CANDIDATES
        while True:
            k = min(k, len(self))
            index = self._gpu if self._gpu is not None and k <= _GPU_MAX_K else self._cpu
            (approx_scores,), (ids,) = index.search(row, k)
            if k == len(self) or approx_scores[-1] < approx_scores[count - 1] - _ROUNDING_ERROR:
                break
            k *= 8
        scores = cosines(self._cpu.reconstruct_batch(ids), row[0])
        return [(int(ids[i]), float(scores[i])) for i in np.lexsort((ids, -scores))[:count]]


def _finite_rows(vectors: Vectors) -> Vectors:
    rows = np.ascontiguousarray(np.atleast_2d(vectors), dtype=np.float32)
    if not np.isfinite(rows).all():
        # FAISS would answer with id -1, which Python reads as the newest entry.
        raise MemreelError("An embedding holds NaN or infinity. Check the encoder and its dtype.")
    return rows
