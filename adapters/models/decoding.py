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
    eos_ids = eos_ids_of(model, tokenizer)
    length = prompt["input_ids"].shape[1]
    processors: list[Any] = [_check_finite]
    if schema:
        processors.append(_SchemaMask(schema_matcher(model, tokenizer, schema), length))
    tokens = model.generate(
        **prompt,
        max_new_tokens=max_tokens,
        do_sample=False,
        repetition_penalty=1.0,
        eos_token_id=list(eos_ids),
        logits_processor=processors,
    )[0, length:].tolist()
    reply = tokenizer.decode(tokens, skip_special_tokens=True).strip()
    return Completion(reply, "stop" if tokens[-1] in eos_ids else "length")


def eos_ids_of(model: Any, tokenizer: Any) -> tuple[int, ...]:
    model_eos = model.generation_config.eos_token_id
    eos_ids = [*(model_eos if isinstance(model_eos, list) else [model_eos]), tokenizer.eos_token_id]
    return tuple(token for token in dict.fromkeys(eos_ids) if token is not None)


def schema_matcher(model: Any, tokenizer: Any, schema: Message) -> Any:
    """Return an llguidance matcher, which says which tokens keep a reply within the schema."""
    from llguidance import LLMatcher

    size = model.config.get_text_config().vocab_size
    vocabulary = _vocabulary(tokenizer, size, eos_ids_of(model, tokenizer))
    grammar = LLMatcher.grammar_from_json_schema(
        strict_schema(schema) | {"x-guidance": _JSON_FORMAT}
    )
    return LLMatcher(vocabulary, grammar, log_level=0)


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

    def __init__(self, matcher: Any, prompt_length: int) -> None:
        self._matcher, self._prompt_length = matcher, prompt_length

    def __call__(self, tokens: Any, logits: Any) -> Any:
        import torch

        if tokens.shape[1] > self._prompt_length:
            self._matcher.consume_token(int(tokens[0, -1]))
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        if self._matcher.is_error():
            cause = self._matcher.get_error().splitlines()[0]
            raise MemreelError(f"The reply cannot be constrained to its schema ({cause}).")
        return logits.masked_fill(allowed.to(logits.device) == 0, -torch.inf)
