"""Turn a chat message into a local model's inputs, with PIL alone."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from adapters.hub.checkpoints import Checkpoint
from adapters.models.packed_scoring import Choice
from adapters.servers.chat import Message, image_in, text
from testbed import MemreelError

# Stand in a rendered template for what differs between the questions about one prompt.
_QUESTION, _REPLY = "\ue000", "\ue001"


class ChatTemplate:
    """A model's chat template, with its tokenizer and, for a VLM, its image processor."""

    def __init__(self, checkpoint: Checkpoint, has_vision: bool) -> None:
        from transformers import AutoTokenizer

        self._name, self._has_vision = checkpoint.name, has_vision
        self.tokenizer = checkpoint.load(AutoTokenizer)
        self._processor = _processor(checkpoint, self.tokenizer) if has_vision else self.tokenizer
        self._template = self._processor.chat_template or self.tokenizer.chat_template
        if not self._template:
            raise MemreelError(f"{self._name} has no chat template. Use an instruct model.")
        added = self.tokenizer.added_tokens_decoder.values()
        self._control_tokens = [token.content for token in added if token.special]
        # A story's rosters ask about the same entities again and again.
        self._choice = lru_cache(maxsize=1024)(self._tokenized)

    def prompt(self, content: Sequence[Message]) -> Any:
        """Return the inputs from which a reply is generated."""
        rendered = self._render([self._turn("user", content)], add_generation_prompt=True)
        return self._inputs(rendered, content)

    def branches(
        self, content: Sequence[Message], questions: Sequence[tuple[str, tuple[str, ...]]]
    ) -> tuple[Any, list[Choice]]:
        """Return the content's inputs, and a choice for each question and its possible replies.

        A question's text, which may be empty, ends the user's turn.
        """
        turns = [self._turn("user", [*content, text(_QUESTION)])]
        rendered = self._render([*turns, self._turn("assistant", [text(_REPLY)])])
        shared, _, rest = rendered.rpartition(_QUESTION)
        between = rest.partition(_REPLY)[0]
        choices = [self._choice(self._plain(q) + between, replies) for q, replies in questions]
        return self._inputs(shared, content), choices

    def _tokenized(self, opening: str, replies: tuple[str, ...]) -> Choice:
        texts = [opening + reply for reply in replies]
        return Choice(self.tokenizer(texts, add_special_tokens=False)["input_ids"])

    def _turn(self, role: str, content: Sequence[Message]) -> Message:
        parts = [
            text(self._plain(part["text"])) if part["type"] == "text" else {"type": "image"}
            for part in content
        ]
        if self._has_vision:
            return {"role": role, "content": parts}
        if {"type": "image"} in parts:
            raise MemreelError(f"{self._name} cannot see pictures. Use a vision-language model.")
        return {"role": role, "content": "".join(part["text"] for part in parts)}

    def _plain(self, words: str) -> str:
        if token := next((token for token in self._control_tokens if token in words), None):
            raise MemreelError(
                f"The text holds {token}, which is a control token of {self._name}. Reword it."
            )
        return words

    def _render(self, turns: Sequence[Message], **options: Any) -> str:
        rendered = self.tokenizer.apply_chat_template(
            turns, chat_template=self._template, tokenize=False, enable_thinking=False, **options
        )
        return str(rendered)

    def _inputs(self, rendered: str, content: Sequence[Message]) -> Any:
        from transformers import BatchFeature

        images = [image_in(part) for part in content if part["type"] != "text"]
        pictures = {"images": [images]} if images else {}
        inputs = self._processor(
            text=[rendered], **pictures, add_special_tokens=False, return_tensors="pt"
        )
        return BatchFeature(dict(inputs))


def _processor(checkpoint: Checkpoint, tokenizer: Any) -> Any:
    """Load a VLM's processor without its video processor, which would need torchvision."""
    from transformers import PROCESSOR_MAPPING, AutoConfig, AutoImageProcessor, Idefics3Processor

    config = checkpoint.load(AutoConfig)
    # Named, so that installing torchvision does not change the pixels.
    images = checkpoint.load(AutoImageProcessor, backend="pil")
    kind = PROCESSOR_MAPPING[type(config)]
    if config.model_type in ("smolvlm", "idefics3"):
        # SmolVLM's own class needs num2words, for videos. Idefics3's lays pictures out alike.
        kind = Idefics3Processor
        # One tile a picture, as for a video's frames, instead of up to 17.
        images.do_image_splitting, images.size = False, images.max_image_size

    class StillsProcessor(kind):  # type: ignore[misc, valid-type]
        @classmethod
        def get_attributes(cls) -> list[str]:
            return [name for name in kind.get_attributes() if name != "video_processor"]

    parts: dict[str, Any] = dict.fromkeys(kind.get_attributes())
    parts |= {"image_processor": images, "tokenizer": tokenizer}
    return checkpoint.load(StillsProcessor, **parts)
