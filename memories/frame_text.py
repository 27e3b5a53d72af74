"""The paper's Text-frame."""

from adapters import TextFrameEncoder
from memories.history import History, HistoryMemory
from testbed import Reference, Shot


class FrameText(HistoryMemory):
    """The stills of the whole history that best match the prompt."""

    overlaps = True

    def __init__(self, text_frame_encoder: TextFrameEncoder, *, index_device: str = "cpu") -> None:
        super().__init__(History(text_frame_encoder=text_frame_encoder, index_device=index_device))

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        return self.history.matching_stills(shot.prompt, budget)
