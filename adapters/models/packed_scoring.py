"""Score many multiple-choice questions about one prompt, in one forward pass after its prefill.

The questions' tokens form a trie, which is packed into one sequence. A tree attention mask lets
each token see the prompt and its own ancestors, so the prompt's KV cache is held only once.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

Tokens = tuple[int, ...]


class NotFiniteError(ArithmeticError):
    """The model's logits hold NaN or infinity."""


@dataclass(frozen=True)
class Fork:
    """A node at which the options' token sequences diverge. Options are given by index."""

    context: Tokens
    by_next_token: Mapping[int, Sequence[int]]
    #: Options that end at this node, as "1" does while "12" continues.
    ending: Sequence[int]


class Choice:
    """A question, as the tokens that would follow the prompt for each of its options."""

    def __init__(self, options: Sequence[Sequence[int]]) -> None:
        self.size = len(options)
        self.forks = list(_forks(dict(enumerate(map(tuple, options)))))


def _forks(options: Mapping[int, Tokens]) -> Iterator[Fork]:
    columns = zip(*options.values(), strict=False)
    context = tuple(column[0] for column in takewhile(lambda c: len(set(c)) == 1, columns))
    ending, by_next_token = [], defaultdict(list)
    for option, tokens in options.items():
        if tokens == context:
            ending.append(option)
        else:
            by_next_token[tokens[len(context)]].append(option)
    if by_next_token:
        yield Fork(context, by_next_token, ending)
    for group in by_next_token.values():
        yield from _forks({option: options[option] for option in group})


def option_probabilities(
    model: Any, prompt: Mapping[str, Any], choices: Sequence[Choice]
) -> list[list[float]]:
    """Return the probability with which constrained sampling would give each option."""
    import torch

    contexts = list(dict.fromkeys(fork.context for choice in choices for fork in choice.forks))
    if not contexts:
        return [[1.0] * choice.size for choice in choices]
    logits = next_token_logits(model, prompt, contexts).float()
    if not logits.isfinite().all():
        raise NotFiniteError
    tokens = sorted({t for choice in choices for fork in choice.forks for t in fork.by_next_token})
    columns = logits.log_softmax(-1)[:, torch.tensor(tokens, device=logits.device)].tolist()
    log_probabilities = {
        context: dict(zip(tokens, row, strict=True))
        for context, row in zip(contexts, columns, strict=True)
    }
    return [_probabilities(choice, log_probabilities) for choice in choices]


def _probabilities(
    choice: Choice, log_probabilities: Mapping[Tokens, Mapping[int, float]]
) -> list[float]:
    result = np.ones(choice.size)
    for fork in choice.forks:
        logprobs = np.array(
            [log_probabilities[fork.context][token] for token in fork.by_next_token]
        )
        if fork.ending:
            # Many tokens can end a value, so all mass not on a continuation counts as ending.
            probs = np.exp(logprobs)
            result[list(fork.ending)] *= max(0.0, 1 - probs.sum())
        else:
            probs = np.exp(logprobs - np.logaddexp.reduce(logprobs))
        for group, prob in zip(fork.by_next_token.values(), probs, strict=True):
            result[list(group)] *= prob
    return list(map(float, result))


def next_token_logits(model: Any, prompt: Mapping[str, Any], contexts: Sequence[Tokens]) -> Any:
    """Return the logits that follow the prompt and each context. No context may be empty."""
    import torch

    cache = model(**prompt, use_cache=True, logits_to_keep=1).cache
    length = prompt["input_ids"].shape[1]
    # Under M-RoPE a picture takes fewer positions than tokens. The offset is the last picture's.
    offset = getattr(model.base_model, "rope_deltas", None) if "pixel_values" in prompt else None
    start = length + (0 if offset is None else int(offset))

    paths = dict.fromkeys(c[:depth] for c in contexts for depth in range(1, len(c) + 1))
    nodes = {path: index for index, path in enumerate(paths)}
    visible = np.eye(len(nodes), dtype=bool)
    for path, index in nodes.items():
        if path[:-1]:
            visible[index] |= visible[nodes[path[:-1]]]

    def tensor(values: Any) -> Any:
        return torch.as_tensor(values, device=model.device)

    mask = torch.zeros(len(nodes), length + len(nodes), dtype=model.dtype, device=model.device)
    mask[:, length:].masked_fill_(tensor(~visible), torch.finfo(model.dtype).min)
    return model(
        input_ids=tensor([[path[-1] for path in nodes]]),
        position_ids=tensor([[start + len(path) - 1 for path in nodes]]),
        attention_mask=mask[None, None],
        cache=cache,
        logits_to_keep=tensor([nodes[context] for context in contexts]),
    ).logits[0]


def can_pack(config: Any) -> bool:
    """Return whether every layer obeys the tree mask. Recurrent and windowed ones do not."""
    text = config.get_text_config()
    if layers := getattr(text, "layer_types", None):
        return set(layers) == {"full_attention"}
    return not getattr(text, "sliding_window", None)
