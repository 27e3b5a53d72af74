"""Count a full-size network's FLOPs and memory on meta tensors."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import flop_registry

from testbed.components import Work

_aten = torch.ops.aten
_MOVE_NO_DATA = {
    _aten.empty,
    _aten.empty_like,
    _aten.empty_strided,
    _aten.new_empty,
    _aten._unsafe_view,
}


class WorkCounter:
    """Accumulates FLOPs and memory traffic, and tracks the memory of live tensors."""

    def __init__(self) -> None:
        self.work, self.held, self.peak = Work(), 0, 0
        self._sizes: dict[int, int] = {}
        self._lock = threading.RLock()

    def holds(self, tensor: Any) -> bool:
        return id(tensor.untyped_storage()) in self._sizes

    def hold(self, tensor: Any) -> None:
        """Count the tensor's storage until it is freed."""
        storage = tensor.untyped_storage()
        with self._lock:
            if id(storage) not in self._sizes:
                self._sizes[id(storage)] = storage.nbytes()
                self.held += storage.nbytes()
                self.peak = max(self.peak, self.held)
                weakref.finalize(storage, self._free, id(storage))

    def record(self, op: Any, args: Any, kwargs: Any, result: Any) -> None:
        """Count one operation of the dispatcher."""
        inputs, outputs = tensors_in((args, kwargs)), tensors_in(result)
        for tensor in outputs:
            self.hold(tensor)
        if formula := flop_registry.get(op.overloadpacket):
            self._add_flops(formula(*args, **kwargs, out_val=result), inputs[0])
        elif outputs and not op.is_view and op.overloadpacket not in _MOVE_NO_DATA:
            # A copy does not read its target, nor a lookup all of its table.
            skips_first = op.overloadpacket in (_aten.copy_, _aten.embedding)
            self.work += Work(traffic=sum(map(_bytes_accessed, inputs[skips_first:] + outputs)))

    def attend(self, query: Any, key: Any, *_: Any, **__: Any) -> Any:
        """Count attention as a fused kernel, which never holds the matrix of scores."""
        self._add_flops(4 * query.numel() * key.shape[-2], query)
        return torch.empty_like(query)

    def _add_flops(self, flops: int, operand: Any) -> None:
        self.work += Work(flops, float32_flops=flops if operand.dtype == torch.float32 else 0)

    def _free(self, key: int) -> None:
        with self._lock:
            self.held -= self._sizes.pop(key)


def count_work(model: Any, run: Callable[[Any], object]) -> tuple[Work, int]:
    """Return the work of `run(model)` and the peak bytes that it adds, without computing."""
    counter, model = WorkCounter(), model.to("meta")
    for tensor in (*model.parameters(), *model.buffers()):
        counter.hold(tensor)
    weights = counter.held

    class CountingMode(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            result = op(*args, **kwargs or {})
            counter.record(op, args, kwargs or {}, result)
            return result

    class FusedAttention(TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            is_attention = op is torch.nn.functional.scaled_dot_product_attention
            return (counter.attend if is_attention else op)(*args, **kwargs or {})

    with torch.no_grad(), torch.device("meta"), FusedAttention(), CountingMode():
        run(model)
    return counter.work, counter.peak - weights


def tensors_in(tree: Any) -> list[Any]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _bytes_accessed(tensor: Any) -> int:
    """Return a tensor's bytes. A broadcast dimension is read once."""
    count: int = tensor.element_size()
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        count *= size if stride else 1
    return count
