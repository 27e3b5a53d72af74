"""Where and how a diffusers pipeline runs, and how it recovers when the GPU is full."""

import gc
import traceback
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from adapters.hub.checkpoints import silence_libraries
from adapters.machine.devices import check_dtype, resolve_device
from adapters.machine.gpu_turns import gpu_lock
from adapters.machine.offload import Offloader
from memreel.common.errors import first_line
from testbed import MemreelError

OFFLOADS = ("none", "model", "sequential")
#: Otherwise kernels are autotuned by timing, and two processes could render different pixels.
COMPILE_OPTIONS = {"deterministic": True}
_pipelines: dict[str, tuple[Hashable, Any]] = {}


@dataclass(frozen=True)
class Runtime:
    device: str
    dtype: str
    offload: str
    attention: str
    #: True, False, or `auto`, which compiles only on CUDA, since a CPU gains nothing.
    compile: bool | str = False

    @classmethod
    def validated(
        cls, device: str, dtype: str, offload: str, attention: str, compile: bool | str
    ) -> "Runtime":
        if offload not in OFFLOADS:
            raise MemreelError(f"offload={offload} is unknown. Use {', '.join(OFFLOADS)}.")
        if offload != "none" and device == "cpu":
            raise MemreelError(f"offload={offload} needs a GPU. On the CPU use offload=none.")
        if not (isinstance(compile, bool) or compile == "auto"):
            raise MemreelError(f"compile={compile} is unknown. Use auto, true or false.")
        return cls(resolve_device(device), check_dtype(dtype), offload, attention, compile)

    @property
    def compiles(self) -> bool:
        return self.device.startswith("cuda") if self.compile == "auto" else bool(self.compile)

    def pipeline(self, role: str, key: Hashable, load: Callable[[], Any]) -> Any:
        """Return the process's cached pipeline for a role. A new key frees the old pipeline."""
        if role not in _pipelines or _pipelines[role][0] != (key, self):
            free_pipelines([role])
            with self.gpu_context():
                _pipelines[role] = (key, self), load()
        return _pipelines[role][1]

    def place(self, network: Any) -> Any:
        if self.offload == "none":
            return network.to(self.device)
        _offloader(self.device).manage(network, by_block=self.offload == "sequential")
        return network

    def compile_each(self, modules: Iterable[Any], dynamic: bool) -> None:
        """Compile each module's `forward`. Hooks, such as those of offloading, stay outside."""
        import torch

        # PyTorch stops compiling past these limits. Wan's decoder alone exceeds the default of 8.
        config = import_module("torch._dynamo.config")
        for limit, minimum in (("recompile_limit", 256), ("accumulated_recompile_limit", 4096)):
            setattr(config, limit, max(getattr(config, limit), minimum))
        for module in modules:
            module.forward = torch.compile(module.forward, dynamic=dynamic, options=COMPILE_OPTIONS)

    @contextmanager
    def gpu_context(self, vae_remedies: Sequence[str] = ()) -> Iterator[None]:
        """Take a turn on the GPU, explain out-of-memory errors, and offload weights on exit.

        `vae_remedies` are the settings to suggest if memory runs out in the VAE.
        """
        import torch

        try:
            with gpu_lock(self.device):
                yield
        except torch.OutOfMemoryError as error:
            frames = traceback.extract_tb(error.__traceback__)
            in_vae = any("autoencoders" in frame.filename for frame in frames)
            # The failed call's activations live on in its traceback.
            traceback.clear_frames(error.__traceback__)
            raise MemreelError(self._oom_message(vae_remedies if in_vae else ())) from error
        finally:
            _offloader(self.device).clear()

    def _oom_message(self, vae_remedies: Sequence[str]) -> str:
        stronger_modes = OFFLOADS[OFFLOADS.index(self.offload) + 1 :]
        # Sequential offloading still puts the whole VAE on the GPU, so it would not help.
        stronger_modes = () if vae_remedies and self.offload == "model" else stronger_modes
        options = [f"offload={mode}, which gives identical output" for mode in stronger_modes[:1]]
        options += [f"{setting} in a new run" for setting in vae_remedies]
        return (
            f"{self.device} ran out of memory. Stop other programs on it, or use "
            f"{', or '.join(options) or 'smaller frames or a lower budget in a new run'}."
        )


def compile_failure(device: str, error: Exception) -> MemreelError:
    cause = first_line(getattr(error, "inner_exception", error))
    return MemreelError(
        f"torch.compile does not work on {device} ({cause}). It needs a C compiler and Python's "
        "headers. Install them, or add compile=false."
    )


@cache
def _offloader(device: str) -> Offloader:
    return Offloader(device)


def free_pipelines(roles: Sequence[str] | None = None) -> None:
    import torch

    for role in list(_pipelines) if roles is None else roles:
        _pipelines.pop(role, None)
    # Hooks create reference cycles, which only the garbage collector frees.
    gc.collect()
    torch.cuda.empty_cache()


def library_class(library: str, name: str) -> Any:
    """Return a class that a `model_index.json` names."""
    if library not in ("diffusers", "transformers"):
        raise MemreelError(f"This model needs {library}.{name}, which Memreel does not load.")
    try:
        silence_libraries()
        import diffusers

        diffusers.utils.logging.set_verbosity_error()
        diffusers.utils.logging.disable_progress_bar()
        return getattr(import_module(library), name)
    except (ImportError, RuntimeError, OSError) as error:
        lines = str(error).strip().splitlines()
        raise MemreelError(
            f"{library} cannot import {name} ({lines[-1] if lines else type(error).__name__}). "
            "If xformers is installed, it may not match PyTorch: reinstall or remove it."
        ) from error
