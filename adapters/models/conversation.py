"""Schema-constrained greedy replies in a growing conversation, fast enough for a CPU.

Each call reuses the KV cache of the tokens that it shares with the last one. A forward pass costs
about the same for one token as for sixteen, so each step also checks a draft: the tokens that the
schema forces, or else those that followed the same tokens earlier (prompt lookup).
"""

from collections.abc import Sequence
from typing import Any

from adapters.models.decoding import eos_ids_of, schema_matcher
from adapters.models.packed_scoring import NotFiniteError
from adapters.servers.chat import Message
from adapters.servers.completions import Completion

_DRAFT_TOKENS = 16
_LONGEST_NGRAM = 4


class Conversation:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._eos_ids = eos_ids_of(model, tokenizer)
        self._cache: Any = None
        #: The tokens whose keys and values the cache holds.
        self._cached: list[int] = []

    def reply(self, prompt: Sequence[int], schema: Message, max_tokens: int) -> Completion:
        import torch

        matcher = schema_matcher(self._model, self._tokenizer, schema)
        tokens = list(prompt)
        while not matcher.is_stopped() and len(tokens) - len(prompt) < max_tokens:
            if forced := matcher.compute_ff_tokens():
                matcher.consume_tokens(forced)
                tokens += forced
                continue
            draft = _look_up(tokens)
            draft = draft[: matcher.validate_tokens(draft)]
            for logits, drafted in zip(self._logits(tokens, draft), [*draft, None], strict=True):
                allowed = torch.frombuffer(
                    bytearray(matcher.compute_logit_bias()), dtype=torch.uint8
                )
                token = int(logits.masked_fill(allowed == 0, -torch.inf).argmax())
                matcher.consume_token(token)
                tokens.append(token)
                if token != drafted or matcher.is_stopped():
                    break
        text = self._tokenizer.decode(tokens[len(prompt) :], skip_special_tokens=True).strip()
        return Completion(text, "stop" if matcher.is_accepting() else "length")

    def _logits(self, tokens: list[int], draft: list[int]) -> Any:
        """Return the logits after `tokens`, and after each token of the draft."""
        import torch

        pairs = zip(self._cached, tokens[:-1], strict=False)
        shared = next((i for i, (a, b) in enumerate(pairs) if a != b), None)
        shared = min(len(self._cached), len(tokens) - 1) if shared is None else shared
        cache, stale = self._cache if shared else None, len(self._cached) - shared
        # If the pass fails, the cache holds only some layers' tokens.
        self._cache, self._cached = None, []
        if cache is not None and stale:
            cache.crop(-stale)
        inputs = torch.tensor([[*tokens[shared:], *draft]], device=self._model.device)
        output = self._model(inputs, cache=cache, use_cache=True, logits_to_keep=len(draft) + 1)
        self._cache, self._cached = output.cache, [*tokens, *draft]
        logits = output.logits[0].float().cpu()
        if not logits.isfinite().all():
            raise NotFiniteError
        return logits


def _look_up(tokens: list[int]) -> list[int]:
    """Return what followed the latest earlier occurrence of the last few tokens."""
    for size in range(_LONGEST_NGRAM, 0, -1):
        for end in range(len(tokens) - 1, size - 1, -1):
            if tokens[end - size : end] == tokens[-size:]:
                return tokens[end : end + _DRAFT_TOKENS]
    return []
