"""One run's past shots, searchable by prompt and by picture."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from adapters import PromptEncoder, TextFrameEncoder
from memories.index import VectorIndex, check_index_device
from testbed import Clip, MemreelError, Reference, Shot

STILLS_PER_SECOND = 1.0


@dataclass(frozen=True)
class Segment:
    shot: Shot
    clip: Clip
    #: One a second, in time order.
    stills: tuple[Reference, ...]


class History:
    """Every clip is recorded as it ends; it is embedded when a search first needs it."""

    def __init__(
        self,
        *,
        prompt_encoder: PromptEncoder | None = None,
        text_frame_encoder: TextFrameEncoder | None = None,
        index_device: str = "cpu",
    ) -> None:
        check_index_device(index_device)
        self.segments: list[Segment] = []
        #: The stills of all segments, oldest first.
        self.stills: list[Reference] = []
        self._prompt_encoder = prompt_encoder
        self._text_frame_encoder = text_frame_encoder
        self._prompt_index = VectorIndex(index_device)
        self._still_index = VectorIndex(index_device)
        self._segments_indexed = 0

    def add(self, shot: Shot, clip: Clip) -> None:
        times = clip.sample_times(STILLS_PER_SECOND)
        stills = tuple(Reference(shot.index, seconds) for seconds in times)
        self.segments.append(Segment(shot, clip, stills))
        self.stills += stills

    def similar_segments(self, prompt: str, count: int) -> list[tuple[Segment, float]]:
        """The segments whose prompts are nearest, best first, each with its cosine."""
        encoder = self._prompt_encoder
        if encoder is None:
            raise MemreelError("Searching prompts needs History(prompt_encoder=...).")
        if not self.segments:
            return []
        for segment in self.segments[len(self._prompt_index) :]:
            self._prompt_index.add(encoder.embed_document(segment.shot.prompt))
        found = self._prompt_index.search(encoder.embed_query(prompt), count)
        return [(self.segments[position], score) for position, score in found]

    def matching_stills(self, prompt: str, count: int) -> list[Reference]:
        """The stills that best match the prompt, best first, scored by their cosine."""
        if not self.segments:
            return []
        for segment in self.segments[self._segments_indexed :]:
            times = [still.seconds for still in segment.stills]
            self._still_index.add(self._picture_encoder().embed_stills(segment.clip, times))
            self._segments_indexed += 1
        found = self._still_index.search(self._picture_encoder().embed_text(prompt), count)
        return [replace(self.stills[position], score=score) for position, score in found]

    def _picture_encoder(self) -> TextFrameEncoder:
        if self._text_frame_encoder is None:
            raise MemreelError("Searching stills needs History(text_frame_encoder=...).")
        return self._text_frame_encoder


class HistoryMemory:
    """A base for memories that only need a `History`. Subclasses write `select`."""

    runtime_settings = ("index_device",)

    def __init__(self, history: History | None = None) -> None:
        self.history = history or History()

    def observe(self, shot: Shot, clip: Clip) -> None:
        self.history.add(shot, clip)


def best(scored: Iterable[Reference], count: int) -> list[Reference]:
    """A stable descending sort, so ties favour the earlier item."""
    return sorted(scored, key=lambda reference: -(reference.score or 0.0))[:count]


def at_least(minimum: int, name: str, value: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < minimum:
        raise MemreelError(f"memory.{name} must be a whole number from {minimum}, not {value!r}.")
    return value
