"""Choosing a device. Nothing falls back silently."""

import os
import platform
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from memreel.common.errors import DeviceLostError, first_line
from testbed import MemreelError
from testbed.background import thread_setup

DTYPES = ("float32", "float16", "bfloat16")
_in_use: dict[str, int] = {}


def resolve_device(name: str) -> str:
    """Check that the device exists. Under `accelerate launch`, `cuda` is this process's GPU."""
    if name == "cpu":
        return name
    if not re.fullmatch(r"cuda(:\d+)?|mps", name):
        raise MemreelError(f"device={name} is unknown. Use cpu, cuda, cuda:N or mps.")
    _configure_allocator()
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
    index = int(name.partition(":")[2] or current_gpu_index(count))
    if index >= count:
        raise MemreelError(f"GPU {index} was asked for, and this machine has {count}.")
    return f"cuda:{index}"


def use_device(name: str) -> str:
    """Make the device current, so that a bare `cuda` means it on all threads and in plug-ins."""
    _in_use.clear()
    thread_setup.pop("gpu", None)
    use_gpu_of_this_rank()
    device = resolve_device(name)
    if device.startswith("cuda"):
        _use_gpu(int(device.partition(":")[2]))
    return device


def use_device_if_present(name: str) -> None:
    """Use the device if this machine has it. Some commands need no GPU, whatever their stack."""
    with suppress(MemreelError):
        use_device(name)


def other_ranks() -> int:
    """Return how many other processes `accelerate launch` has started."""
    return int(os.environ.get("WORLD_SIZE", "1")) - 1


def use_gpu_of_this_rank() -> None:
    """Make this rank's GPU current, before a plug-in can allocate on another at import."""
    if rank := int(os.environ.get("LOCAL_RANK", "0")):
        _configure_allocator()
        import torch

        if torch.cuda.is_available() and rank < torch.cuda.device_count():
            _use_gpu(rank)


def current_gpu_index(count: int) -> int:
    if "gpu" in _in_use:
        return _in_use["gpu"]
    return int(os.environ.get("LOCAL_RANK", "0")) if count > 1 else 0


def _use_gpu(index: int) -> None:
    import torch

    _in_use["gpu"], thread_setup["gpu"] = index, partial(torch.cuda.set_device, index)
    torch.cuda.set_device(index)


def check_context() -> None:
    """Raise if this process's CUDA context has died. Every later call on it would fail too."""
    if "gpu" not in _in_use:
        return
    import torch

    try:
        torch.cuda.synchronize(_in_use["gpu"])
    except RuntimeError as error:
        raise DeviceLostError(
            f"cuda:{_in_use['gpu']} no longer works in this process ({first_line(error)}). "
            "Finished shots are saved, and the same command resumes."
        ) from error


def _configure_allocator() -> None:
    # Two pipelines with tensors of very different sizes would otherwise fragment the memory.
    # Under WSL this setting fails on some cards.
    if "PYTORCH_ALLOC_CONF" not in os.environ and "microsoft" not in platform.release().lower():
        os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")


def check_convolutions(device: str) -> None:
    """Run test convolutions. Some PyTorch builds see the GPU, but fail later in the VAE."""
    if not device.startswith("cuda"):
        return
    import torch

    try:
        for convolve, sides in ((torch.conv2d, (32, 32)), (torch.conv3d, (4, 32, 32))):
            pixels = torch.ones(1, 16, *sides, device=device, dtype=torch.float16)
            convolve(pixels, pixels.new_ones(16, 16, *[3] * len(sides))).sum().item()
    except RuntimeError as error:
        raise MemreelError(
            f"A convolution fails on {device} ({first_line(error)}). PyTorch {torch.__version__} "
            "and this machine's cuDNN may not match: take the system's cuDNN off LD_LIBRARY_PATH, "
            "or install another PyTorch."
        ) from error


def is_emulated(device: str, dtype: str) -> bool:
    """Return whether this is a CPU that lacks instructions for the dtype, and so is slow."""
    import torch

    native = {"bfloat16": "_is_mkldnn_bf16_supported", "float16": "_is_mkldnn_fp16_supported"}
    return device == "cpu" and dtype in native and not getattr(torch.ops.mkldnn, native[dtype])()


def has_nvidia_driver() -> bool:
    return Path("/dev/nvidiactl").exists()


def driver_advice() -> str | None:
    """Explain why PyTorch may see no GPU on a machine that has one."""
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
    """Return the name and GiB of each CUDA device."""
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    properties = (torch.cuda.get_device_properties(index) for index in range(count))
    return [(gpu.name, gpu.total_memory / 2**30) for gpu in properties]
