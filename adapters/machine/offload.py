"""Networks that take turns on a GPU.

The host keeps the only lasting copy of the weights, and the GPU borrows them. So nothing is ever
copied back, and putting everything in its place needs no memory and cannot fail.
"""

from collections.abc import Iterable
from typing import Any


def repeated_blocks(network: Any) -> list[Any]:
    names = getattr(network, "_repeated_blocks", None) or network._no_split_modules or ()
    return [module for module in network.modules() if type(module).__name__ in names]


class _Loan:
    def __init__(self, tensors: Iterable[Any], device: str) -> None:
        self._at_home = [(tensor, tensor.data) for tensor in tensors]
        self._device = device

    def lend(self) -> None:
        for tensor, home in self._at_home:
            tensor.data = home.to(self._device, copy=True)

    def take_back(self) -> None:
        for tensor, home in self._at_home:
            tensor.data = home


class Offloader:
    """Brings a network to the GPU when it is called, and sends the last one back."""

    def __init__(self, device: str) -> None:
        self._device = device
        #: A network, and with `by_block` one of its blocks.
        self._lent: list[_Loan] = []

    def manage(self, network: Any, by_block: bool) -> None:
        """Bring a network to the GPU when it is called: whole, or `by_block`."""
        blocks = repeated_blocks(network) if by_block else []
        in_blocks = {id(tensor) for block in blocks for tensor in _tensors(block)}
        self._hook(network, (t for t in _tensors(network) if id(t) not in in_blocks), depth=0)
        for block in blocks:
            self._hook(block, _tensors(block), depth=1)

    def clear(self, depth: int = 0) -> None:
        while len(self._lent) > depth:
            self._lent.pop().take_back()

    def _bring(self, loan: _Loan, depth: int) -> None:
        if loan not in self._lent:
            self.clear(depth)
            # Noted first, so that a loan that fails half-way is taken back too.
            self._lent.append(loan)
            loan.lend()

    def _hook(self, module: Any, tensors: Iterable[Any], depth: int) -> None:
        from accelerate.hooks import ModelHook, add_hook_to_module

        loan, bring = _Loan(tensors, self._device), self._bring

        # accelerate's kind of hook, because diffusers asks those where to put a network's inputs.
        class Borrowing(ModelHook):  # type: ignore[misc]
            execution_device = self._device

            def pre_forward(self, module: Any, *args: Any, **kwargs: Any) -> Any:
                bring(loan, depth)
                return args, kwargs

        add_hook_to_module(module, Borrowing())


def _tensors(module: Any) -> list[Any]:
    return [*module.parameters(), *module.buffers()]
