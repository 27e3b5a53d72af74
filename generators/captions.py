"""Tell a model what each reference shows, in the words that the model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import Formatter

from testbed import MemreelError, ReferenceImage

_FIELDS = {"number", "caption"}


@dataclass(frozen=True)
class CaptionTemplate:
    """A line such as `Image {number} shows {caption}.` With None, captions are not sent."""

    template: str | None

    def __post_init__(self) -> None:
        try:
            fields = {field for _, field, _, _ in Formatter().parse(self.template or "")} - {None}
        except (TypeError, ValueError):
            fields = set()
        if self.template is not None and fields != _FIELDS:
            raise MemreelError(
                "caption_template needs {number} and {caption}, and no other braces. "
                "null leaves the captions out."
            )

    def bind(self, prompt: str, references: Sequence[ReferenceImage]) -> str:
        """Put a line before the prompt for each captioned reference. Numbers count from 1."""
        lines = [
            self.template.format(number=number, caption=caption)
            for number, reference in enumerate(references, start=1)
            if self.template and (caption := " ".join((reference.caption or "").split()))
        ]
        return "\n".join([*lines, prompt])
