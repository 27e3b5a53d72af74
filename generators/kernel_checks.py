"""Smoke tests for a pipeline's kernels, so that a fault shows before weights are downloaded."""

from functools import cache
from importlib import import_module
from typing import Any

from adapters.machine.devices import torch_dtype
from generators.runtime import COMPILE_OPTIONS, compile_failure, library_class
from memreel.common.errors import first_line
from testbed import MemreelError

#: Relative error by norm. Quantised attention is off by a few percent, and noise by over 100%.
_TOLERANCE = 0.15


def check_attention(name: str, device: str, dtype: str) -> None:
    """Compare an attention backend with SDPA in float32 on the CPU, on random tokens."""
    import torch

    backends = [backend.value for backend in library_class("diffusers", "AttentionBackendName")]
    if name not in ("sdpa", *backends):
        raise MemreelError(
            f"attention={name} is unknown. Use sdpa, or one of diffusers' backends: "
            f"{', '.join(backends)}."
        )
    remedy = "Install another PyTorch" if name == "sdpa" else "Use attention=sdpa"
    # Query, key and value, each (batch, tokens, heads, channels).
    tokens = _randn(3, 1, 384, 2, 128).to(torch_dtype(dtype))
    attend = torch.nn.functional.scaled_dot_product_attention
    expected = attend(*tokens.float().transpose(2, 3)).transpose(1, 2)
    dispatch = import_module("diffusers.models.attention_dispatch")
    try:
        with dispatch.attention_backend("native" if name == "sdpa" else name):
            result = dispatch.dispatch_attention_fn(*tokens.to(device)).cpu()
    except Exception as error:
        raise MemreelError(
            f"attention={name} does not work on {device} ({first_line(error)}). {remedy}."
        ) from error
    if not _is_close(result, expected):
        raise MemreelError(f"attention={name} gives wrong results on {device}. {remedy}.")


@cache
def check_compiler(device: str) -> None:
    """Compile a small function, and compare its result with the uncompiled one's."""
    import torch

    def normalised(values: Any) -> Any:
        return torch.nn.functional.silu(values / values.norm(dim=1, keepdim=True))

    values = _randn(64, 256)
    try:
        result = torch.compile(normalised, options=COMPILE_OPTIONS)(values.to(device)).cpu()
    except Exception as error:
        raise compile_failure(device, error) from error
    if not _is_close(result, normalised(values)):
        raise compile_failure(device, ArithmeticError("its results are wrong"))


def _randn(*shape: int) -> Any:
    import torch

    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _is_close(result: Any, expected: Any) -> bool:
    if result.shape != expected.shape:
        return False
    return bool((result.float() - expected).norm() <= _TOLERANCE * expected.norm())
