"""Networks without weights: built from their config files, to be measured, checked or filled."""

import weakref
from collections.abc import Callable, Iterable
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


def working_bytes(model: Any, run: Callable[[Any], object]) -> int:
    """Return the peak bytes of the tensors that `run(model)` makes, without computing any."""
    import torch
    from torch.overrides import TorchFunctionMode
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    model = model.to("meta")
    sizes = {id(tensor.untyped_storage()): 0 for tensor in (*model.parameters(), *model.buffers())}
    peak = 0

    class Counting(TorchDispatchMode):  # type: ignore[misc]
        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            nonlocal peak
            result = op(*args, **kwargs or {})
            for storage in (t.untyped_storage() for t in tree_leaves(result) if torch.is_tensor(t)):
                if id(storage) not in sizes:
                    sizes[id(storage)] = storage.nbytes()
                    weakref.finalize(storage, sizes.pop, id(storage))
            peak = max(peak, sum(sizes.values()))
            return result

    class FusedAttention(TorchFunctionMode):  # type: ignore[misc]
        """Real kernels never hold the matrix of scores, as the meta device's would."""

        def __torch_function__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if op is torch.nn.functional.scaled_dot_product_attention:
                return torch.empty_like(args[0] if args else kwargs["query"])
            return op(*args, **kwargs or {})

    with torch.no_grad(), torch.device("meta"), FusedAttention(), Counting():
        run(model)
    return peak
