"""Networks without weights: built from their config files, to be measured, checked or filled."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any


def skeleton(kind: Any, folder: Path, dtype: Any = None, config: Any = None) -> Any:
    """Build a network without weights, in the dtypes that loading would give it."""
    import torch
    from accelerate import init_empty_weights
    from transformers import AutoConfig

    with init_empty_weights(include_buffers=False):
        if hasattr(kind, "load_config"):
            model = kind.from_config(kind.load_config(folder))
        else:
            build = getattr(kind, "from_config", None) or kind._from_config
            model = build(config or AutoConfig.from_pretrained(folder), dtype=dtype)
    if not hasattr(kind, "load_config"):
        model.tie_weights()
    elif dtype is not None:
        exact = set(model._keep_in_fp32_modules or ())
        for name, tensor in model.state_dict(keep_vars=True).items():
            if tensor.is_floating_point():
                tensor.data = tensor.data.to(torch.float32 if exact & {*name.split(".")} else dtype)
    return model.eval()


def bytes_of(tensors: Iterable[Any]) -> int:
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
