"""An in-process chat model: vision-language, or text only."""

import gc
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from adapters.hub.checkpoints import Pretrained
from adapters.machine.devices import check_dtype, torch_dtype
from adapters.models.chat_template import ChatTemplate
from adapters.models.closed_schemas import ClosedField, closed_fields, fill_schema
from adapters.models.conversation import Conversation
from adapters.models.decoding import generate
from adapters.models.packed_scoring import NotFiniteError, can_pack, option_probabilities
from adapters.servers.chat import Message
from adapters.servers.completions import Completion
from memreel.common.log import inform
from testbed import MemreelError

Result = TypeVar("Result")

_YES_AND_NO = ("Yes", "yes", "No", "no")
#: Components that use the same model share its weights, while any of them holds a reference.
_loaded: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()
#: One call runs at a time, while other threads prepare their inputs.
_lock = threading.RLock()


class LocalChat(Pretrained):
    """A thread-safe `Chat` that runs its model through transformers.

    Multiple-choice questions are scored from logits instead of decoded, each independently.
    """

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        device: str = "cpu",
        dtype: str = "float32",
        memory_advice: str = "use a smaller model",
    ) -> None:
        super().__init__(model, revision=revision, device=device)
        self._dtype, self._memory_advice = check_dtype(dtype), memory_advice
        self._network: Any = None
        #: By their first turn.
        self._conversations: dict[str, Conversation] = {}

    @property
    def has_vision(self) -> bool:
        from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING

        return type(self._config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING

    @property
    def can_score(self) -> bool:
        return can_pack(self._config)

    def check(self) -> None:
        self._template.prompt([{"type": "text", "text": "Hello."}])

    def load(self) -> None:
        key = (self._checkpoint, self.fingerprint()["revision"], self._device, self._dtype)
        with _lock:
            if self._network is None:
                self._network = _loaded.get(key)
            if self._network is None:
                self._network = _loaded[key] = self._call_with_error_hints(self._load_weights)

    def unload(self) -> None:
        """Release the weights. The next call reloads them."""
        was_loaded, self._network, self._conversations = self._network is not None, None, {}
        if was_loaded and self._device.startswith("cuda"):
            import torch

            gc.collect()
            torch.cuda.empty_cache()

    def complete(
        self, content: list[Message], max_tokens: int | None, schema: Message | None = None
    ) -> Completion:
        if schema and self.can_score and (fields := closed_fields(schema)) is not None:
            return self._score_schema(content, schema, fields)
        prompt, tokenizer = self._template.prompt(content), self._template.tokenizer
        context = self._config.get_text_config().max_position_embeddings
        if (remaining := context - prompt["input_ids"].shape[1]) < 1:
            raise self._too_long_error(context)
        limit = min(max_tokens or remaining, remaining)
        return self._run(prompt, lambda model, p: generate(model, tokenizer, p, limit, schema))

    def converse(self, turns: Sequence[str], schema: Message, max_tokens: int | None) -> Completion:
        prompt = self._template.conversation(turns)
        context = self._config.get_text_config().max_position_embeddings
        if (remaining := context - prompt["input_ids"].shape[1]) < (max_tokens or 1):
            raise self._too_long_error(context)
        limit = max_tokens or remaining

        def reply(model: Any, inputs: Any) -> Completion:
            new = Conversation(model, self._template.tokenizer)
            conversation = self._conversations.setdefault(turns[0], new)
            return conversation.reply(inputs["input_ids"][0].tolist(), schema, limit)

        return self._run(prompt, reply)

    def yes_or_no(
        self, content: list[Message], questions: Sequence[str], max_tokens: int | None
    ) -> Iterator[Completion]:
        for probabilities in self._score(content, [(q, _YES_AND_NO) for q in questions]):
            yes = round(sum(probabilities[:2]) / sum(probabilities), 6)
            yield Completion("Yes" if yes > 0.5 else "No", "stop", yes_probability=yes)

    def _score_schema(
        self, content: list[Message], schema: Message, fields: Sequence[ClosedField]
    ) -> Completion:
        scores = self._score(content, [("", field.replies) for field in fields])
        values, true_probabilities = {}, {}
        for field, probabilities in zip(fields, scores, strict=True):
            values[field.path] = field.values[probabilities.index(max(probabilities))]
            pairs = zip(field.values, probabilities, strict=True)
            booleans = {value: p for value, p in pairs if isinstance(value, bool)}
            if total := sum(booleans.values()):
                true_probabilities[field.path] = round(booleans.get(True, 0) / total, 6)
        reply = json.dumps(fill_schema(schema, values), ensure_ascii=False)
        return Completion(reply, "stop", true_probabilities=true_probabilities)

    def _score(
        self, content: list[Message], questions: Sequence[tuple[str, tuple[str, ...]]]
    ) -> list[list[float]]:
        if not self.can_score:
            raise MemreelError(f"{self._checkpoint.name} lacks full attention. Use another model.")
        prompt, choices = self._template.branches(content, questions)
        longest = max((len(fork.context) for choice in choices for fork in choice.forks), default=0)
        context = self._config.get_text_config().max_position_embeddings
        if prompt["input_ids"].shape[1] + longest > context:
            raise self._too_long_error(context)
        return self._run(prompt, lambda model, p: option_probabilities(model, p, choices))

    def _too_long_error(self, context: int) -> MemreelError:
        return MemreelError(
            f"The question exceeds the {context:,} tokens that {self._checkpoint.name} takes. "
            "Shorten it, or use another model."
        )

    def _run(self, prompt: Any, forward: Callable[[Any, Any], Result]) -> Result:
        import torch
        from torch.nn.attention import SDPBackend, sdpa_kernel

        # cuDNN attention re-plans for every sequence length, and lengths rarely repeat here.
        kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        with _lock:
            self.load()
            model = self._network
            with torch.inference_mode(), sdpa_kernel(kernels):
                return self._call_with_error_hints(
                    lambda: forward(model, prompt.to(self._device, model.dtype))
                )

    def _call_with_error_hints(self, call: Callable[[], Result]) -> Result:
        import torch

        try:
            return call()
        except torch.OutOfMemoryError:
            problem = (
                f"ran out of memory on {self._device}. Free it of other programs, or "
                f"{self._memory_advice}."
            )
        except NotFiniteError:
            wider = "bfloat16" if self._dtype == "float16" else "float32"
            advice = "Check its weights" if self._dtype == wider else f"Set its dtype to {wider}"
            problem = f"returned NaN in {self._dtype}. {advice}."
        # Raise outside `except`, so that no traceback keeps the failed pass's tensors alive.
        raise MemreelError(f"{self._checkpoint.name} {problem}")

    def _load_weights(self) -> Any:
        inform(f"Loading {self._checkpoint.name} on {self._device}")
        # Straight onto the device: the host may not hold a copy for every rank.
        options = {"dtype": torch_dtype(self._dtype), "device_map": self._device}
        return self._checkpoint.load_weights(self._model_class, **options).to(self._device).eval()

    def _skeleton(self) -> Any:
        return self._checkpoint.skeleton(self._model_class, dtype=torch_dtype(self._dtype))

    @cached_property
    def _config(self) -> Any:
        from transformers import CONFIG_MAPPING, AutoConfig

        if self._checkpoint.config("config.json").get("model_type") not in CONFIG_MAPPING:
            raise MemreelError(
                f"transformers does not know the architecture of {self._checkpoint.name}, and a "
                "model's own code is never run. Use another model, or a server."
            )
        return self._checkpoint.load(AutoConfig, trust_remote_code=False)

    @property
    def _model_class(self) -> Any:
        from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

        return AutoModelForImageTextToText if self.has_vision else AutoModelForCausalLM

    @cached_property
    def _template(self) -> ChatTemplate:
        return ChatTemplate(self._checkpoint, self.has_vision)
