"""CPU offloading: move each network to the GPU only while it is in use.

The host keeps the master copy of the weights, and the GPU gets a temporary one. Nothing is copied
back, so offloading allocates no memory and cannot fail.
"""

from collections.abc import Iterable
from typing import Any


def repeated_blocks(network: Any) -> list[Any]:
    names = getattr(network, "_repeated_blocks", None) or network._no_split_modules or ()
    return [module for module in network.modules() if type(module).__name__ in names]


class _WeightGroup:
    def __init__(self, tensors: Iterable[Any], device: str) -> None:
        self._host_copies = [(tensor, tensor.data) for tensor in tensors]
        self._device = device

    def lend(self) -> None:
        for tensor, host_data in self._host_copies:
            tensor.data = host_data.to(self._device, copy=True)

    def offload(self) -> None:
        for tensor, host_data in self._host_copies:
            tensor.data = host_data


class Offloader:
    """Moves a network to the GPU when it is called, and offloads the previous one."""

    def __init__(self, device: str) -> None:
        self._device = device
        #: What is on the GPU: a network and, with `by_block`, one of its blocks.
        self._on_gpu: list[_WeightGroup] = []

    def manage(self, network: Any, by_block: bool) -> None:
        """Hook a network so that calling it moves it to the GPU, whole or block by block."""
        blocks = repeated_blocks(network) if by_block else []
        in_blocks = {id(tensor) for block in blocks for tensor in _tensors(block)}
        self._add_hook(network, (t for t in _tensors(network) if id(t) not in in_blocks), depth=0)
        for block in blocks:
            self._add_hook(block, _tensors(block), depth=1)

    def clear(self, depth: int = 0) -> None:
        while len(self._on_gpu) > depth:
            self._on_gpu.pop().offload()

    def _onload(self, loan: _WeightGroup, depth: int) -> None:
        if loan not in self._on_gpu:
            self.clear(depth)
            # Record it first, so that a transfer that fails part-way is also undone.
            self._on_gpu.append(loan)
            loan.lend()

    def _add_hook(self, module: Any, tensors: Iterable[Any], depth: int) -> None:
        from accelerate.hooks import ModelHook, add_hook_to_module

        loan, onload = _WeightGroup(tensors, self._device), self._onload

        # Use an accelerate hook, because diffusers reads the execution device from it.
        class OnloadHook(ModelHook):  # type: ignore[misc]
            execution_device = self._device

            def pre_forward(self, module: Any, *args: Any, **kwargs: Any) -> Any:
                onload(loan, depth)
                return args, kwargs

        add_hook_to_module(module, OnloadHook())


def _tensors(module: Any) -> list[Any]:
    return [*module.parameters(), *module.buffers()]
