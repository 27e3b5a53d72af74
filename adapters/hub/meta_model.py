"""Build models on the meta device from their configs, without loading weights."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any


def skeleton(model_class: Any, folder: Path, dtype: Any = None, config: Any = None) -> Any:
    """Build a network without weights, in the dtypes that loading would give it."""
    import torch
    from accelerate import init_empty_weights
    from transformers import AutoConfig

    with init_empty_weights(include_buffers=False):
        if hasattr(model_class, "load_config"):
            model = model_class.from_config(model_class.load_config(folder))
        else:
            build = getattr(model_class, "from_config", None) or model_class._from_config
            model = build(config or AutoConfig.from_pretrained(folder), dtype=dtype)
    if not hasattr(model_class, "load_config"):
        model.tie_weights()
    elif dtype is not None:
        fp32_modules = set(model._keep_in_fp32_modules or ())
        for name, tensor in model.state_dict(keep_vars=True).items():
            if tensor.is_floating_point():
                tensor.data = tensor.data.to(
                    torch.float32 if fp32_modules & {*name.split(".")} else dtype
                )
    return model.eval()


def total_bytes(tensors: Iterable[Any]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def stored_shapes(folder: Path) -> dict[str, tuple[int, ...]]:
    """Read the shape of every tensor from the headers of a folder's safetensors files."""
    from safetensors import safe_open

    shapes: dict[str, tuple[int, ...]] = {}
    for path in sorted(folder.glob("*.safetensors")):
        with safe_open(path, "pt") as file:
            names = file.keys()
            shapes |= {name: tuple(file.get_slice(name).get_shape()) for name in names}
    return shapes
