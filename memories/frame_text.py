"""The paper's Text-frame."""

from typing import Any

from adapters import TextFrameEncoder
from memories.history.stills import HistoryMemory
from testbed import Reference, Shot


class FrameText(HistoryMemory):
    """The stills of the whole history that best match the prompt."""

    overlaps = True

    def __init__(self, text_frame_encoder: TextFrameEncoder, **settings: Any) -> None:
        super().__init__(text_frame_encoder=text_frame_encoder, **settings)

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        return self.history.matching_stills(shot.prompt, budget)
