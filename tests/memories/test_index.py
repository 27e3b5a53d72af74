from unittest.mock import Mock

import faiss
import numpy as np
import pytest

from memories import History
from memories.history.index import VectorIndex
from testbed import MemreelError


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


def test_too_few_entries_are_not_padded_and_nan_is_refused():
    index, vectors = VectorIndex(), unit(np.eye(3))
    assert index.search(vectors[0], 8) == []
    index.add(vectors)
    assert index.search(vectors[2], 8) == [(2, 1.0), (0, 0.0), (1, 0.0)]
    with pytest.raises(MemreelError, match="NaN"):
        index.search(np.full(3, np.nan), 1)


def test_a_tie_far_wider_than_the_search_goes_to_the_earliest():
    roll = np.random.default_rng(0)
    distinct, which = unit(roll.normal(size=(4, 77))), roll.integers(0, 4, 3001)
    index = VectorIndex()
    index.add(distinct[which])
    assert [i for i, _ in index.search(distinct[1], 5)] == np.flatnonzero(which == 1)[:5].tolist()


def test_a_gpu_index_is_used_up_to_its_limit(monkeypatch):
    asked = []

    class Gpu(faiss.IndexFlatIP):
        def search(self, query, k):
            assert k <= 2048
            asked.append(k)
            return super().search(query, k)

    monkeypatch.setattr(faiss, "StandardGpuResources", Mock, raising=False)
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "2")
    to_gpu = Mock(side_effect=lambda _, __, cpu: Gpu(cpu.d))
    monkeypatch.setattr(faiss, "index_cpu_to_gpu", to_gpu, raising=False)
    vectors, index = unit(np.random.default_rng(1).normal(size=(5000, 16))), VectorIndex("cuda")
    index.add(vectors)
    exact = np.argsort(-(vectors.astype(float) @ vectors[0]), kind="stable").tolist()
    for count in (10, 3000):
        assert [i for i, _ in index.search(vectors[0], count)] == exact[:count]
    assert len(asked) == 1 and to_gpu.call_args.args[1] == 2


def test_a_gpu_index_is_not_silently_replaced(monkeypatch):
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 0)
    with pytest.raises(MemreelError, match="faiss-gpu"):
        History(index_device="cuda")
