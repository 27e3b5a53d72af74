"""The paper's judge: a vision-language model behind a chat interface."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from PIL.Image import Image

from adapters.servers.chat import Chat, ChatClient, Message, picture, text, whole
from adapters.servers.completions import Completion
from analysis.judges import prompts, replies
from testbed import Clip, MemreelError
from testbed.judge import FOLLOW_UPS, Answer, Question, Verdict
from testbed.video.decode import evenly_spaced

_YES_NO_TOKENS = 8


class ModelMismatchError(MemreelError):
    def __init__(self, served: str | None) -> None:
        super().__init__(
            f"The server now answers with another model ({served or 'the one asked for'}). "
            "Repeat the command: that model's verdicts get a label of their own."
        )
        self.served = served


class ChatJudge:
    """Asks a VLM about the whole roster in one call, or with `mode=yes_no` once per entry."""

    def __init__(
        self,
        chat: Chat,
        /,
        *,
        mode: str,
        frames: int,
        max_side: int,
        concurrency: int,
        max_tokens: int | None = None,
        schema: bool = True,
    ) -> None:
        if mode not in ("roster", "yes_no"):
            raise MemreelError(f"judge.mode={mode} is unknown. Use roster or yes_no.")
        limits = {"frames": (frames, 64), "concurrency": (concurrency, 256)}
        for setting, (value, maximum) in limits.items():
            if not isinstance(value, int) or not 1 <= value <= maximum:
                raise MemreelError(f"judge.{setting} must be a whole number from 1 to {maximum}.")
        if not isinstance(max_side, int | float) or max_side < 1:
            raise MemreelError("judge.max_side must be a number of pixels, such as 832.")
        self._chat, self.concurrency = chat, concurrency
        self._mode, self._frames, self._max_side = mode, frames, max_side
        self._max_tokens, self._schema = max_tokens, schema
        self._use_short_replies = max_tokens is not None

    def fingerprint(self) -> dict[str, Any]:
        return {"wording": prompts.WORDING_VERSION}

    def frames_to_see(self, clip: Clip) -> list[int]:
        return evenly_spaced(clip.frame_count, self._frames)

    def judge(self, question: Question, frames: Sequence[Image]) -> Verdict:
        images: list[Message] = []
        for number, frame in enumerate(frames, start=1):
            images += [text(f"Frame {number} of {len(frames)}:"), picture(frame, self._max_side)]
        if self._mode == "yes_no":
            return self._judge_per_entity(question, images)
        content = [*images, text(prompts.roster_text(question))]
        document, completions = self.ask_for_json(content, self._reply_schema(question))
        answers = replies.roster_answers(document or {}, question)
        is_parsed = answers and replies.has_valid_presence(document or {}, answers)
        for eid, answer in answers.items():
            if answer.present is not None:
                score = completions[-1].true_probabilities.get(("items", eid, "present"))
                answers[eid] = answer.model_copy(update={"score": score})
        texts = tuple(reply.text for reply in completions)
        return Verdict(answers=answers, parse_error=not is_parsed, replies=texts)

    def ask_for_json(
        self, content: list[Message], schema: Message
    ) -> tuple[dict[str, Any] | None, list[Completion]]:
        """Ask for a JSON object, retrying once with a reminder. Return it and the raw replies."""
        completions: list[Completion] = []
        for parts in (content, [*content, text(prompts.JSON_REMINDER)]):
            reply = self._chat.complete(parts, self._max_tokens, schema if self._schema else None)
            completions.append(whole(self._validate_reply(reply), self._max_tokens))
            document = replies.json_object(reply.text, schema["properties"], reply.has_drafts)
            if document is not None:
                return document, completions
        return None, completions

    def _judge_per_entity(self, question: Question, images: list[Message]) -> Verdict:
        completions = self._ask_yes_no(images, [prompts.yes_no_text(c) for c in question.roster])
        answers = {
            c.entity_id: Answer(
                present=present, score=None if present is None else reply.yes_probability
            )
            for c, reply in zip(question.roster, completions, strict=True)
            for present in [replies.yes_or_no(reply.text)]
        }
        return Verdict(
            answers=answers,
            parse_error=all(answer.present is None for answer in answers.values()),
            unasked=FOLLOW_UPS,
            replies=tuple(reply.text for reply in completions),
        )

    def _ask_yes_no(self, images: list[Message], questions: Sequence[str]) -> list[Completion]:
        """Ask with a small token limit, and switch to the full one if the model reasons first."""
        completions: list[Completion] = []
        if self._use_short_replies:
            short = map(
                self._validate_reply, self._chat.yes_or_no(images, questions, _YES_NO_TOKENS)
            )
            completions += takewhile(_is_complete_answer, short)
        for reply in self._chat.yes_or_no(images, questions[len(completions) :], self._max_tokens):
            self._use_short_replies = False
            completions.append(whole(self._validate_reply(reply), self._max_tokens))
        return completions

    def _reply_schema(self, question: Question) -> dict[str, Any]:
        return prompts.reply_schema(question)

    def _validate_reply(self, reply: Completion) -> Completion:
        """Return the reply. A subclass raises here to reject it."""
        return reply


def _is_complete_answer(reply: Completion) -> bool:
    return not reply.is_cut_off or replies.yes_or_no(reply.text) is not None


class VlmJudge(ChatJudge):
    """The VLM judge with its model behind any OpenAI-compatible server."""

    name = "vlm"
    runtime_settings = ("url", "key_env", "concurrency", "timeout", "retries", "backoff")

    def __init__(
        self,
        *,
        mode: str = "roster",
        frames: int = 10,
        max_side: int = 832,
        max_tokens: int | None = 1536,
        temperature: float | None = 0,
        schema: bool = True,
        concurrency: int = 8,
        **server: Any,
    ) -> None:
        self.client = ChatClient(temperature=temperature, **server)
        super().__init__(
            self.client,
            mode=mode,
            frames=frames,
            max_side=max_side,
            concurrency=concurrency,
            max_tokens=max_tokens,
            schema=schema,
        )
        self._requested_model = str(server.get("model"))
        #: The served models to accept, as `mismatched_model` names them. Empty accepts any.
        self.accepted: set[str | None] = set()

    def mismatched_model(self, served: str) -> str | None:
        """Return the served model's name, or None if it is the one that the settings name."""
        requested, actual = (
            name.removesuffix("@main").rstrip("/").rpartition("/")[2]
            for name in (self._requested_model, served)
        )
        return None if requested.casefold() == actual.casefold() else actual

    def _validate_reply(self, reply: Completion) -> Completion:
        if reply.model and self.accepted:
            served = self.mismatched_model(reply.model)
            if served not in self.accepted:
                raise ModelMismatchError(served)
        return reply
