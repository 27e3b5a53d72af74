"""The VLM judge with its model in this process, so that no server is needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from PIL.Image import Image

from adapters.models.local_chat import LocalChat
from analysis.judges import prompts
from analysis.judges.runner import JudgeUnavailableError
from analysis.judges.vlm import ChatJudge
from testbed import MemreelError
from testbed.components import Component, Footprint, Work
from testbed.judge import Question, Verdict

#: Part of the judge's label. Bump it when the scoring of answers changes.
_SCORING_VERSION = 1
# For cost estimates, based on Qwen3-VL with one clip and a roster of ten.
_PIXELS_PER_TOKEN, _TEXT_TOKENS, _FLOPS_PER_BYTE, _WORKING_BYTES = 1024, 1000, 700, 3 * 2**30
_MEMORY_ADVICE = "lower judge.frames or judge.max_side, or name a smaller judge.model"


class LocalVlmJudge(ChatJudge, Component):
    """Scores every possible answer instead of decoding a reply, so none is unparsable."""

    name = "local_vlm"
    runtime_settings = ("model", "revision", "concurrency")
    checkpoint_settings = ("model",)

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        device: str = "cpu",
        dtype: str = "float32",
        mode: str = "roster",
        frames: int = 10,
        max_side: int = 832,
        concurrency: int = 4,
    ) -> None:
        self._model, self._bytes_per_weight = model, 4 if dtype == "float32" else 2
        self._local = LocalChat(
            model, revision=revision, device=device, dtype=dtype, memory_advice=_MEMORY_ADVICE
        )
        super().__init__(
            self._local, mode=mode, frames=frames, max_side=max_side, concurrency=concurrency
        )

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {"scoring": _SCORING_VERSION} | self._local.fingerprint()

    def check(self) -> None:
        if not self._local.has_vision:
            raise MemreelError(f"judge.model={self._model} cannot see pictures. Name a VLM.")
        if not self._local.can_score:
            raise MemreelError(
                f"judge.model={self._model} has recurrent or windowed layers, which cannot score "
                "packed questions. Serve it, and use judge=vlm."
            )
        self._local.check()

    def fetch(self) -> None:
        self._local.fetch()

    def footprints(self, budget: int) -> Iterator[Footprint]:
        """Yield the model's cost. Its work is one prefill, at two operations for each weight."""
        (footprint,) = self._local.footprints(budget)
        pixels = self._frames * self._max_side**2 * 9 / 16
        tokens = pixels / _PIXELS_PER_TOKEN + _TEXT_TOKENS
        flops = 2 * tokens * footprint.weights / self._bytes_per_weight
        work = Work(flops, traffic=flops / _FLOPS_PER_BYTE)
        yield replace(footprint, work=work, working=_WORKING_BYTES)

    def load(self) -> None:
        """Only check the model. Weights load lazily, since every verdict may be cached."""
        self.check()

    def unload(self) -> None:
        self._local.unload()

    def judge(self, question: Question, frames: Sequence[Image]) -> Verdict:
        try:
            self._local.load()
        except MemreelError as error:
            raise JudgeUnavailableError(str(error)) from error
        return super().judge(question, frames)

    def _reply_schema(self, question: Question) -> dict[str, Any]:
        return prompts.closed_reply_schema(question)
