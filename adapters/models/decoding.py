"""Greedy decoding of free text, or of JSON constrained to a schema by llguidance."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from adapters.models.packed_scoring import NotFiniteError
from adapters.servers.chat import Message, strict_schema
from adapters.servers.completions import Completion
from testbed import MemreelError

# With flexible whitespace, a small model can emit it forever.
_JSON_FORMAT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def generate(
    model: Any, tokenizer: Any, prompt: Mapping[str, Any], max_tokens: int, schema: Message | None
) -> Completion:
    model_eos = model.generation_config.eos_token_id
    eos_ids = [*(model_eos if isinstance(model_eos, list) else [model_eos]), tokenizer.eos_token_id]
    eos_ids = [token for token in dict.fromkeys(eos_ids) if token is not None]
    length = prompt["input_ids"].shape[1]
    processors: list[Any] = [_check_finite]
    if schema:
        vocabulary = _vocabulary(
            tokenizer, model.config.get_text_config().vocab_size, tuple(eos_ids)
        )
        processors.append(_SchemaMask(vocabulary, schema, length))
    tokens = model.generate(
        **prompt,
        max_new_tokens=max_tokens,
        do_sample=False,
        repetition_penalty=1.0,
        eos_token_id=eos_ids,
        logits_processor=processors,
    )[0, length:].tolist()
    reply = tokenizer.decode(tokens, skip_special_tokens=True).strip()
    return Completion(reply, "stop" if tokens[-1] in eos_ids else "length")


def _check_finite(tokens: Any, logits: Any) -> Any:
    if not logits.max().isfinite():
        raise NotFiniteError
    return logits


@lru_cache(maxsize=2)
def _vocabulary(tokenizer: Any, size: int, eos_ids: tuple[int, ...]) -> Any:
    from llguidance.hf import from_tokenizer

    return from_tokenizer(tokenizer, n_vocab=size, eos_token=list(eos_ids))


class _SchemaMask:
    """A logits processor that masks the tokens that would violate the schema."""

    def __init__(self, vocabulary: Any, schema: Message, prompt_length: int) -> None:
        from llguidance import LLMatcher

        grammar = LLMatcher.grammar_from_json_schema(
            strict_schema(schema) | {"x-guidance": _JSON_FORMAT}
        )
        self._matcher = LLMatcher(vocabulary, grammar, log_level=0)
        self._prompt_length = prompt_length

    def __call__(self, tokens: Any, logits: Any) -> Any:
        import torch

        if tokens.shape[1] > self._prompt_length:
            self._matcher.consume_token(int(tokens[0, -1]))
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        if self._matcher.is_error():
            cause = self._matcher.get_error().splitlines()[0]
            raise MemreelError(f"The reply cannot be constrained to its schema ({cause}).")
        return logits.masked_fill(allowed.to(logits.device) == 0, -torch.inf)
