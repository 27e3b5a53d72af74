"""What the diffusers models share: where they run, and how they are loaded once per process."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from adapters.devices import check_dtype, resolve_device
from testbed import MemreelError

_OFFLOADS = ("none", "model", "sequential")
_pipelines: dict[str, tuple[Hashable, Any]] = {}


@dataclass(frozen=True)
class Runtime:
    device: str
    dtype: str
    offload: str
    attention: str

    @classmethod
    def checked(cls, device: str, dtype: str, offload: str, attention: str) -> "Runtime":
        if offload not in _OFFLOADS:
            raise MemreelError(f"offload={offload} is unknown. Use {', '.join(_OFFLOADS)}.")
        if attention not in ("sdpa", "xformers"):
            raise MemreelError(f"attention={attention} is unknown. Use sdpa or xformers.")
        if attention == "xformers" and (device == "cpu" or not find_spec("xformers")):
            raise MemreelError(
                "attention=xformers needs a CUDA GPU and the `xformers` extra. "
                "Install the extra, or use attention=sdpa."
            )
        if offload != "none" and device == "cpu":
            raise MemreelError(f"offload={offload} needs a GPU. On the CPU use offload=none.")
        return cls(resolve_device(device), check_dtype(dtype), offload, attention)

    def pipeline(self, role: str, key: Hashable, load: Callable[[], Any]) -> Any:
        """The process's pipeline for a role. Asking for another one frees the last."""
        if role not in _pipelines or _pipelines[role][0] != (key, self):
            _pipelines.pop(role, None)
            _pipelines[role] = (key, self), self._placed(load())
        return _pipelines[role][1]

    def _placed(self, pipeline: Any) -> Any:
        pipeline.set_progress_bar_config(disable=True)
        if self.attention == "xformers":
            pipeline.transformer.set_attention_backend("xformers")
        # An offloaded pipeline must never also be moved to the GPU as a whole.
        if self.offload == "model":
            pipeline.enable_model_cpu_offload(device=self.device)
        elif self.offload == "sequential":
            pipeline.enable_sequential_cpu_offload(device=self.device)
        else:
            pipeline.to(self.device)
        return pipeline


def diffusers_class(name: str) -> Any:
    try:
        import diffusers

        diffusers.utils.logging.set_verbosity_error()
        diffusers.utils.logging.disable_progress_bar()
        return getattr(diffusers, name)
    except (ImportError, RuntimeError, OSError) as error:
        lines = str(error).strip().splitlines()
        raise MemreelError(
            f"diffusers cannot import {name} ({lines[-1] if lines else type(error).__name__}). "
            "If xformers is installed, it may not match PyTorch: reinstall or remove it."
        ) from error


def seeded(seed: int) -> Any:
    """Noise is drawn on the CPU, so it is the same with any device and offload mode."""
    import torch

    return torch.Generator("cpu").manual_seed(seed)


def check_size(setting: str, width: int, height: int, multiple: int) -> None:
    if not (isinstance(width, int) and isinstance(height, int)):
        raise MemreelError(f"{setting}.width and {setting}.height must be whole numbers.")
    if min(width, height) < multiple or width % multiple or height % multiple:
        near = (max(multiple, side // multiple * multiple) for side in (width, height))
        raise MemreelError(
            f"{setting}: {width}x{height} does not fit this model, whose sides are multiples of "
            f"{multiple}. Use {'x'.join(map(str, near))}."
        )


def check_frames(frames: int, stride: int) -> None:
    if not isinstance(frames, int) or frames <= stride or frames % stride != 1:
        below = max(stride + 1, (int(frames) - 1) // stride * stride + 1)
        raise MemreelError(
            f"frames={frames} does not fit this model, which needs {stride}k+1. "
            f"Use {below} or {below + stride}."
        )
