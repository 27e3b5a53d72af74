"""A CUDA device for the CPU build of PyTorch, strict about what a real one is strict about.

Values are computed on the CPU. A tensor is on the GPU if the counter holds its storage. Networks
with meta weights run at full size for nothing, while small tensors keep their values.
"""

import os
import threading
from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from adapters.machine import devices
from adapters.machine.work_counter import WorkCounter, tensors_in
from generators import kernel_checks, runtime
from testbed.background import thread_setup

aten, Tensor = torch.ops.aten, torch.Tensor
_HOST = torch.device("cpu")
_NEED_ONE_DTYPE = {aten.mm, aten.addmm, aten.bmm, aten.convolution, aten.native_layer_norm}
_TAKE_HOST_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
# Shared by all pretend GPUs, since libraries cache small tensors by the name of their device.
_storages = {}


class PretendGpu(WorkCounter):
    def __init__(self, gib):
        super().__init__()
        self.capacity, self._sizes = gib * 2**30, _storages
        #: The bytes of each copy to the host.
        self.copies_to_host = []
        self.compiled = Counter()
        #: Once it is set, every call fails, as after an illegal memory access.
        self.is_dead = False
        self.thread = threading.local()

    def hold(self, tensor):
        if not self.holds(tensor) and self.held + tensor.untyped_storage().nbytes() > self.capacity:
            raise torch.OutOfMemoryError("CUDA out of memory")
        super().hold(tensor)

    def synchronize(self, *_):
        if self.is_dead:
            raise RuntimeError("CUDA error: an illegal memory access was encountered")

    def run(self, op, args, kwargs):
        """Run one operation of the dispatcher where its operands are."""
        operands = tensors_in((args, kwargs))
        if getattr(self.thread, "is_copying", False) or not any(map(self.holds, operands)):
            return _computed(op, args, kwargs, operands)
        self.synchronize()
        if op.overloadpacket is aten.copy_ and not self.holds(args[0]):
            self.copies_to_host.append(args[1].nbytes)
            return args[0].fill_(1) if args[1].is_meta else op(*args, **kwargs)
        self._check(op, args, operands)
        result = _computed(op, args, kwargs, operands)
        self.record(op, args, kwargs, result)
        return result

    def copy(self, tensor, to_gpu, **conversion):
        self.synchronize()
        if not to_gpu:
            self.copies_to_host.append(tensor.nbytes)
        self.thread.is_copying = True
        try:
            if tensor.is_meta and not to_gpu:
                return torch.ones(tensor.shape, dtype=conversion.get("dtype") or tensor.dtype)
            copy = tensor.to(**conversion | {"copy": True})
        finally:
            self.thread.is_copying = False
        if to_gpu:
            self.hold(copy)
        return copy

    def _check(self, op, args, operands):
        if op.overloadpacket is aten.copy_:
            return
        if op.overloadpacket in _TAKE_HOST_INDICES and self.holds(args[0]):
            operands = tensors_in((args[0], args[2:]))
        if any(tensor.ndim and not self.holds(tensor) for tensor in operands):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {op}")
        if op.overloadpacket in _NEED_ONE_DTYPE and len({t.dtype for t in operands}) > 1:
            raise RuntimeError(f"Expected all tensors to have the same dtype, in {op}")


def _computed(op, args, kwargs, operands):
    # That is how a loader gives values to a buffer that was built on the meta device.
    is_materialised = op.overloadpacket is aten.empty_like and kwargs.get("device") == _HOST
    if is_materialised or not any(tensor.is_meta for tensor in operands):
        return op(*args, **kwargs)
    if op.overloadpacket is aten._local_scalar_dense:
        return 0
    args, kwargs = tree_map_only(Tensor, lambda t: t if t.is_meta else t.to("meta"), (args, kwargs))
    return op(*args, **kwargs | ({"device": "meta"} if "device" in kwargs else {}))


class _Operations(TorchDispatchMode):
    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            return self._gpu.run(op, args, kwargs or {})


class _Placement(TorchFunctionMode):
    """Answers where a tensor is, and carries out whatever names a device."""

    def __init__(self, gpu):
        super().__init__()
        self._gpu = gpu

    def __torch_function__(self, op, types, args=(), kwargs=None):
        gpu, kwargs = self._gpu, dict(kwargs or {})
        if op in (Tensor.to, Tensor.type_as, Tensor.cpu, Tensor.cuda):
            return self._moved(op, *args, **kwargs)
        first = args[0] if args else kwargs.get("query")
        if isinstance(first, Tensor) and gpu.holds(first):
            if op == Tensor.device.__get__:
                return torch.device("cuda:0")
            if op == Tensor.is_cuda.__get__:
                return True
            if op in (Tensor.numpy, Tensor.__array__):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
            if op is torch.nn.functional.scaled_dot_product_attention and first.is_meta:
                return gpu.attend(*args, **kwargs)
        kwargs.pop("pin_memory", None)
        if op is torch._C._nn._parse_to or not _is_cuda(kwargs.get("device")):
            return op(*args, **kwargs)
        if kwargs.get("generator"):
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        made = op(*args, **kwargs | {"device": "cpu"})
        return made if gpu.holds(made) else gpu.copy(made, True)

    def _moved(self, op, tensor, *args, copy=False, **kwargs):
        gpu = self._gpu
        if op in (Tensor.cpu, Tensor.cuda):
            to_gpu, dtype, layout = op is Tensor.cuda, None, None
        elif args and isinstance(args[0], Tensor):
            to_gpu, dtype, layout = gpu.holds(args[0]), args[0].dtype, None
        else:
            device, dtype, _, layout = torch._C._nn._parse_to(*args, **kwargs)
            if device == torch.device("meta"):
                return tensor.to(*args, **kwargs)
            to_gpu = gpu.holds(tensor) if device is None else _is_cuda(device)
        conversion = {"dtype": dtype, "memory_format": layout, "copy": copy}
        if to_gpu == gpu.holds(tensor):
            return tensor.to(**conversion)
        return gpu.copy(tensor, to_gpu, **conversion)


def _is_cuda(device):
    return isinstance(device, int) or (device is not None and torch.device(device).type == "cuda")


@contextmanager
def pretend_gpu(gib=80):
    """Give this thread, and those that Memreel starts, one CUDA device. Compiling is only noted."""
    gpu = PretendGpu(gib)
    card = SimpleNamespace(name="Pretend GPU", total_memory=gpu.capacity, major=9, minor=0)
    answers = {
        "is_available": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "get_device_properties": card,
        "get_device_capability": (9, 0),
        "mem_get_info": (2**40, 2**40),
        "memory_reserved": 0,
        "memory_allocated": 0,
        **dict.fromkeys(("set_device", "_lazy_init")),
    }
    functions = {name: mock.Mock(return_value=value) for name, value in answers.items()} | {
        "synchronize": gpu.synchronize,
        "max_memory_reserved": lambda *_: gpu.peak,
    }

    def note_compiling(function, **_):
        gpu.compiled[function.__qualname__] += 1
        return function

    def enter_modes():
        gpu.thread.modes = _Placement(gpu).__enter__(), _Operations(gpu).__enter__()

    with ExitStack() as stack:
        for context in (
            mock.patch.multiple(torch.cuda, **functions),
            mock.patch.object(torch, "compile", note_compiling),
            # In inference mode, a dispatch mode would see `linear` and never its `addmm`.
            mock.patch.object(torch, "inference_mode", torch.no_grad),
            mock.patch.dict(thread_setup, pretend=enter_modes),
            mock.patch.dict(devices._in_use),
            # transformers would load weights on threads of its own.
            mock.patch.dict(os.environ, HF_DEACTIVATE_ASYNC_LOAD="1"),
            _Placement(gpu),
            _Operations(gpu),
        ):
            stack.enter_context(context)
        stack.callback(_forget_the_gpu)
        yield gpu


def _forget_the_gpu():
    from adapters.models import encoders

    runtime.free_pipelines()
    for cached in (encoders._model, kernel_checks.check_compiler):
        cached.cache_clear()
