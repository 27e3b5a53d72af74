"""Choosing a device. Nothing falls back silently."""

import os
import re
from pathlib import Path
from typing import Any

from testbed import MemreelError

DTYPES = ("float32", "float16", "bfloat16")


def resolve_device(name: str) -> str:
    """Check that the device exists. Under `accelerate launch`, `cuda` is this process's GPU."""
    if name == "cpu":
        return name
    if not re.fullmatch(r"cuda(:\d+)?|mps", name):
        raise MemreelError(f"device={name} is unknown. Use cpu, cuda, cuda:N or mps.")
    if "PYTORCH_ALLOC_CONF" not in os.environ:
        # Two pipelines with tensors of very different sizes would otherwise fragment the memory.
        os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
    import torch

    if name == "mps":
        if not torch.backends.mps.is_available():
            raise MemreelError("device=mps needs an Apple GPU, and none is available. Use cpu.")
        return name
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not count:
        raise MemreelError(
            "This needs a CUDA GPU, and PyTorch finds none. "
            + (driver_advice() or "Use stack=laptop here; `memreel doctor` says what fits.")
        )
    index = int(name.partition(":")[2] or own_gpu(count))
    if index >= count:
        raise MemreelError(f"GPU {index} was asked for, and this machine has {count}.")
    return f"cuda:{index}"


def own_gpu(count: int) -> int:
    return int(os.environ.get("LOCAL_RANK", "0")) if count > 1 else 0


def has_nvidia_driver() -> bool:
    return Path("/dev/nvidiactl").exists()


def driver_advice() -> str | None:
    """Why PyTorch may see no GPU on a machine that has one."""
    import torch

    if not has_nvidia_driver() or os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return None
    built_for = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU alone"
    return (
        f"An NVIDIA driver is installed, and this PyTorch is built for {built_for}. Install the "
        "build for the CUDA version that `nvidia-smi` shows: see docs/gpu.md."
    )


def check_dtype(name: str) -> str:
    if name not in DTYPES:
        raise MemreelError(f"The dtype {name!r} is unknown. Use one of {', '.join(DTYPES)}.")
    return name


def torch_dtype(name: str) -> Any:
    import torch

    return getattr(torch, check_dtype(name))


def gpus() -> list[tuple[str, float]]:
    """The name and GiB of each CUDA device."""
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    found = (torch.cuda.get_device_properties(index) for index in range(count))
    return [(gpu.name, gpu.total_memory / 2**30) for gpu in found]
