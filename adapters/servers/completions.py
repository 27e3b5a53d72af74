"""Parse a chat completion, stripping reasoning blocks and markup."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_THINKING_ENDS = re.compile(r"</(?:think|thinking|seed:think)>|\[/THINK]|◁/think▷")
_THINKING_STARTS = re.compile(r"<(?:think|thinking|seed:think)>|\[THINK]|◁think▷")
_MARKUP = re.compile(r"<\|\w+\|>|</?answer>")


@dataclass(frozen=True)
class Completion:
    text: str
    #: The server's `finish_reason`.
    ending: str | None = None
    #: The probability of yes among yes and no, where the server gave log-probabilities.
    yes_probability: float | None = None
    #: The model name that the server reported.
    model: str | None = None
    #: The text came from the reasoning field, where drafts precede the answer.
    has_drafts: bool = False
    #: The probability of true among true and false, for each scored field of a JSON reply.
    true_probabilities: Mapping[tuple[str, ...], float] = field(default_factory=dict)

    @property
    def is_cut_off(self) -> bool:
        return self.ending == "length"


def parse_completion(reply: Any) -> Completion:
    choice = reply["choices"][0]
    message, finish_reason = choice["message"], choice.get("finish_reason")
    content = _extract_text(message.get("content"))
    # A reasoning parser can put a whole constrained reply in the reasoning field. Use it, unless
    # it was truncated and so is only a draft.
    if has_drafts := not content.strip() and finish_reason != "length":
        content = _extract_text(message.get("reasoning") or message.get("reasoning_content"))
    answer = _THINKING_STARTS.split(_THINKING_ENDS.split(content)[-1])[0]
    tokens = (choice.get("logprobs") or {}).get("content") or []
    model = _extract_text(reply.get("model")) or None
    text = _MARKUP.sub("", answer).strip()
    return Completion(text, finish_reason, _yes_probability(tokens), model, has_drafts)


def _extract_text(content: Any) -> str:
    if isinstance(content, list):
        parts = (part for part in content if isinstance(part, dict))
        content = "".join(str(p.get("text", "")) for p in parts if "text" in p.get("type", "text"))
    # A lone surrogate could not be saved.
    return str(content or "").encode(errors="replace").decode()


def _yes_probability(tokens: list[dict[str, Any]]) -> float | None:
    def word(token: dict[str, Any]) -> str:
        return re.sub(r"[\W_▁Ġ]", "", token["token"]).lower()

    ends = [i for i, token in enumerate(tokens) if _THINKING_ENDS.search(token["token"])]
    for token in tokens[max(ends, default=-1) + 1 :]:
        if word(token) in ("yes", "no") and token.get("top_logprobs"):
            options = {t["token"]: t for t in [token, *token["top_logprobs"]]}.values()
            yes, no = (
                sum(math.exp(t["logprob"]) for t in options if word(t) == answer)
                for answer in ("yes", "no")
            )
            return round(yes / (yes + no), 6) if yes + no else None
    return None
