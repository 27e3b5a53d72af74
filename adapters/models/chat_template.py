"""Turn a chat message into a local model's inputs, with PIL alone."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any

from adapters.hub.checkpoints import Checkpoint
from adapters.models.packed_scoring import Choice
from adapters.servers.chat import Message, decode_image, text
from testbed import MemreelError

# Placeholders for the parts of a rendered template that vary between questions.
_QUESTION, _REPLY = "\ue000", "\ue001"
#: Some templates state today's date, which would let a reply change overnight.
_FIXED_DATE = "{% macro strftime_now(format) %}01 July 2025{% endmacro %}"


class ChatTemplate:
    """A model's chat template, with its tokenizer and, for a VLM, its image processor."""

    def __init__(self, checkpoint: Checkpoint, has_vision: bool) -> None:
        from transformers import AutoTokenizer

        self._name, self._has_vision = checkpoint.name, has_vision
        self.tokenizer = checkpoint.load(AutoTokenizer)
        self._processor = (
            _load_processor(checkpoint, self.tokenizer) if has_vision else self.tokenizer
        )
        self._template = self._processor.chat_template or self.tokenizer.chat_template
        if not self._template:
            raise MemreelError(f"{self._name} has no chat template. Use an instruct model.")
        added = self.tokenizer.added_tokens_decoder.values()
        self._control_tokens = [token.content for token in added if token.special]
        # A story's rosters ask about the same entities again and again.
        self._cached_choice = lru_cache(maxsize=1024)(self._tokenize_choice)

    def prompt(self, content: Sequence[Message]) -> Any:
        """Return the inputs from which a reply is generated."""
        rendered = self._render([self._build_turn("user", content)], add_generation_prompt=True)
        return self._encode(rendered, content)

    def conversation(self, turns: Sequence[str]) -> Any:
        """Return the inputs for a reply to turns of text, which alternate from the user's."""
        roles = cycle(("user", "assistant"))
        built = [
            self._build_turn(role, [text(turn)]) for role, turn in zip(roles, turns, strict=False)
        ]
        return self._encode(self._render(built, add_generation_prompt=True), [])

    def branches(
        self, content: Sequence[Message], questions: Sequence[tuple[str, tuple[str, ...]]]
    ) -> tuple[Any, list[Choice]]:
        """Return the content's inputs, and a choice for each question and its possible replies.

        A question's text, which may be empty, ends the user's turn.
        """
        turns = [self._build_turn("user", [*content, text(_QUESTION)])]
        rendered = self._render([*turns, self._build_turn("assistant", [text(_REPLY)])])
        prefix, _, rest = rendered.rpartition(_QUESTION)
        separator = rest.partition(_REPLY)[0]
        choices = [
            self._cached_choice(self._reject_control_tokens(q) + separator, replies)
            for q, replies in questions
        ]
        return self._encode(prefix, content), choices

    def _tokenize_choice(self, prefix: str, replies: tuple[str, ...]) -> Choice:
        texts = [prefix + reply for reply in replies]
        return Choice(self.tokenizer(texts, add_special_tokens=False)["input_ids"])

    def _build_turn(self, role: str, content: Sequence[Message]) -> Message:
        parts = [
            text(self._reject_control_tokens(part["text"]))
            if part["type"] == "text"
            else {"type": "image"}
            for part in content
        ]
        if self._has_vision:
            return {"role": role, "content": parts}
        if {"type": "image"} in parts:
            raise MemreelError(f"{self._name} cannot see pictures. Use a vision-language model.")
        return {"role": role, "content": "".join(part["text"] for part in parts)}

    def _reject_control_tokens(self, content: str) -> str:
        if token := next((token for token in self._control_tokens if token in content), None):
            raise MemreelError(
                f"The text holds {token}, which is a control token of {self._name}. Reword it."
            )
        return content

    def _render(self, turns: Sequence[Message], **options: Any) -> str:
        template = _FIXED_DATE + self._template
        rendered = self.tokenizer.apply_chat_template(
            turns, chat_template=template, tokenize=False, enable_thinking=False, **options
        )
        return str(rendered)

    def _encode(self, rendered: str, content: Sequence[Message]) -> Any:
        from transformers import BatchFeature

        images = [decode_image(part) for part in content if part["type"] != "text"]
        pictures = {"images": [images]} if images else {}
        inputs = self._processor(
            text=[rendered], **pictures, add_special_tokens=False, return_tensors="pt"
        )
        return BatchFeature(dict(inputs))


def _load_processor(checkpoint: Checkpoint, tokenizer: Any) -> Any:
    """Load a VLM's processor without its video processor, which would need torchvision."""
    from transformers import PROCESSOR_MAPPING, AutoConfig, AutoImageProcessor, Idefics3Processor

    config = checkpoint.load(AutoConfig)
    # Pin the backend, so that installing torchvision does not change the pixels.
    image_processor = checkpoint.load(AutoImageProcessor, backend="pil")
    processor_class = PROCESSOR_MAPPING[type(config)]
    if config.model_type in ("smolvlm", "idefics3"):
        # SmolVLM's processor needs num2words for video. Idefics3's handles images the same way.
        processor_class = Idefics3Processor
        # One tile per image, as for video frames, instead of up to 17.
        image_processor.do_image_splitting, image_processor.size = (
            False,
            image_processor.max_image_size,
        )

    class StillsProcessor(processor_class):  # type: ignore[misc, valid-type]
        @classmethod
        def get_attributes(cls) -> list[str]:
            return [name for name in processor_class.get_attributes() if name != "video_processor"]

    parts: dict[str, Any] = dict.fromkeys(processor_class.get_attributes())
    parts |= {"image_processor": image_processor, "tokenizer": tokenizer}
    return checkpoint.load(StillsProcessor, **parts)
