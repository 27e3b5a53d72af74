"""Full-size models with random weights, for testing a run before any download."""

import json
import zlib
from functools import cache
from itertools import product
from pathlib import Path
from string import ascii_letters, ascii_lowercase
from tempfile import TemporaryDirectory
from typing import Any

import yaml

#: A model name with this prefix loads the architecture with random weights.
PREFIX = "random:"
# A prime, so that no two rows of a matrix start at the same place in the pool.
_POOL_SIZE = 1_048_573


@cache
def _shapes() -> dict[str, dict[str, Any]]:
    shapes: dict[str, dict[str, Any]]
    shapes = dict(yaml.safe_load(Path(__file__).with_name("shapes.yaml").read_bytes()))
    return shapes


def has_shape(name: str) -> bool:
    return name in _shapes()


def shape_folder(name: str) -> Path:
    """Return a folder like the model's on the Hub, with no weights and a stand-in tokenizer."""
    return Path(_write_shape_folder(name).name)


@cache
def _write_shape_folder(name: str) -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="memreel-")
    for filename, document in _shapes()[name].items():
        path = Path(folder.name, filename)
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(document))
    settings = _shapes()[name].get("tokenizer_config.json")
    tokenizer = _word_tokenizer(settings) if settings else _byte_tokenizer()
    for subfolder in ("", "tokenizer"):
        tokenizer.save_pretrained(Path(folder.name, subfolder))
    return folder


@cache
def _byte_tokenizer() -> Any:
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    tokens = ["<pad>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({token: number for number, token in enumerate(tokens)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel()
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", chat_template="{{ messages[0].content }}"
    )


def _word_tokenizer(settings: dict[str, Any]) -> Any:
    """Build a tokenizer with one token per word, so that prompt lengths are realistic.

    A word is identified by its first three letters.
    """
    from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    letter = ["", *ascii_lowercase]
    words = map("".join, product(["", "Ġ"], ascii_letters, letter, letter))
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = dict.fromkeys([*settings["extra_special_tokens"], *alphabet, *words])
    vocabulary = {token: number for number, token in enumerate(tokens)}
    backend = Tokenizer(models.BPE(vocabulary, [], ignore_merges=True))
    backend.normalizer = normalizers.Replace(Regex("(?<=[A-Za-z]{3})[A-Za-z]+"), "")
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=backend, **settings)


def fill(skeleton: Any, device: str = "cpu") -> Any:
    """Initialise a model's meta parameters with deterministic random values."""
    import torch

    for name, empty in skeleton.named_parameters():
        values = random_tensor(name, empty.shape, empty.dtype, device)
        torch.utils.swap_tensors(empty, torch.nn.Parameter(values, requires_grad=False))
    return skeleton


def random_tensor(name: str, shape: Any, dtype: Any, device: str = "cpu") -> Any:
    """Fill a tensor from a pool of random values, scaled so that activations stay finite."""
    import torch

    if name.endswith("gamma") or len(shape) < 2:
        return torch.full(shape, float(not name.endswith("bias")), dtype=dtype, device=device)
    pool = _pool().roll(zlib.crc32(name.encode()) % _POOL_SIZE)[: shape.numel()]
    pool = (pool * shape[1:].numel() ** -0.5).to(dtype).to(device)
    values = torch.empty(shape, dtype=dtype, device=device)
    for chunk in values.view(-1).split(_POOL_SIZE):
        chunk.copy_(pool[: len(chunk)])
    return values


@cache
def _pool() -> Any:
    import torch

    return torch.randn(_POOL_SIZE, generator=torch.Generator().manual_seed(0))
