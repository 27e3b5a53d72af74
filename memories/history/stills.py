"""One run's past shots, searchable by prompt and by picture."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL.Image import Image

from adapters import FrameEncoder, PromptEncoder, TextFrameEncoder
from adapters.models.embedding_cache import Vectors
from memories.history.eviction import Rule, get_rule
from memories.history.index import VectorIndex, check_index_device
from testbed import Clip, MemreelError, Reference, Shot

STILLS_PER_SECOND = 1.0


@dataclass(frozen=True)
class PastShot:
    shot: Shot
    clip: Clip
    #: The stills that have not been evicted, in time order.
    stills: tuple[Reference, ...]
    #: The times of all its original stills, which are embedded as one batch.
    times: tuple[float, ...] = ()


class _EmbeddedStills:
    """One encoder's embeddings of the stills. Clips are embedded lazily."""

    def __init__(self, encoder: FrameEncoder, device: str) -> None:
        self._encoder, self._index = encoder, VectorIndex(device)
        self._indexed: list[Reference] = []
        self._unindexed: dict[int, Vectors] = {}

    def embed(self, segment: PastShot) -> Vectors:
        shot = segment.shot.index
        if shot not in self._unindexed:
            self._unindexed[shot] = self._encoder.embed_stills(segment.clip, segment.times)
        return self._unindexed[shot][[segment.times.index(s.seconds) for s in segment.stills]]

    def search(self, segments: Sequence[PastShot], query: Vectors, count: int) -> list[Reference]:
        last = self._indexed[-1].shot if self._indexed else -1
        for segment in segments[bisect_right(segments, last, key=_shot_index) :]:
            self._index.add(self.embed(segment))
            self._indexed += segment.stills
            del self._unindexed[segment.shot.index]
        hits = self._index.search(query, count)
        return [replace(self._indexed[position], score=score) for position, score in hits]

    def forget(self, stills: Set[Reference], shots: Iterable[int]) -> None:
        self._index.remove([i for i, still in enumerate(self._indexed) if still in stills])
        self._indexed = [still for still in self._indexed if still not in stills]
        for shot in shots:
            self._unindexed.pop(shot, None)


class History:
    """A run's clips and stills. Each is embedded when a search first needs it."""

    def __init__(
        self,
        *,
        prompt_encoder: PromptEncoder | None = None,
        text_frame_encoder: TextFrameEncoder | None = None,
        frame_encoder: FrameEncoder | None = None,
        index_device: str = "cpu",
        evict: str | Rule = "oldest",
        casts: Sequence[Sequence[str]] = (),
    ) -> None:
        """Start empty. `evict` is a rule or its name, and `casts` is for the privileged rule."""
        check_index_device(index_device)
        #: The shots with at least one still left, oldest first.
        self.segments: list[PastShot] = []
        #: The stills of all segments, oldest first.
        self.stills: list[Reference] = []
        self.latest_shot = -1
        self._rule = get_rule(evict, casts) if isinstance(evict, str) else evict
        self._prompt_index = VectorIndex(index_device)
        encoders = {"text_frame_encoder": text_frame_encoder, "frame_encoder": frame_encoder}
        self._embedded = {k: _EmbeddedStills(e, index_device) for k, e in encoders.items() if e}
        self._encoders: dict[str, Any] = {"prompt_encoder": prompt_encoder, **encoders}

    def add(self, shot: Shot, clip: Clip, times: Sequence[float] | None = None) -> None:
        """Record a still at each of these times, or by default one a second."""
        times = tuple(clip.sample_times(STILLS_PER_SECOND) if times is None else times)
        stills = tuple(Reference(shot.index, seconds) for seconds in times)
        self.segments.append(PastShot(shot, clip, stills, times))
        self.stills += stills
        self.latest_shot = shot.index

    def segment(self, shot: int) -> PastShot | None:
        """Return a shot's segment, or None if all of its stills were evicted."""
        position = bisect_left(self.segments, shot, key=_shot_index)
        matches = self.segments[position : position + 1]
        return matches[0] if matches and matches[0].shot.index == shot else None

    def clip(self, shot: int) -> Clip:
        return self._require_segment(shot).clip

    def keep(self, capacity: int) -> list[Reference]:
        """Evict until at most `capacity` stills remain, and return them."""
        if len(self.stills) > capacity:
            self.evict(self._rule(self, len(self.stills) - capacity))
        return list(self.stills)

    def evict(self, stills: Iterable[Reference]) -> None:
        evicted = {Reference(still.shot, still.seconds) for still in stills}
        remaining = [
            replace(s, stills=tuple(r for r in s.stills if r not in evicted)) for s in self.segments
        ]
        emptied = {
            i: segment.shot.index for i, segment in enumerate(remaining) if not segment.stills
        }
        self._prompt_index.remove([i for i in emptied if i < len(self._prompt_index)])
        for embedded in self._embedded.values():
            embedded.forget(evicted, emptied.values())
        self.segments = [segment for segment in remaining if segment.stills]
        self.stills = [still for still in self.stills if still not in evicted]

    def similar_segments(self, prompt: str, count: int) -> list[tuple[PastShot, float]]:
        """Return the segments whose prompts are nearest, best first, each with its cosine."""
        encoder = self._encoder("prompt_encoder")
        if not self.segments:
            return []
        for segment in self.segments[len(self._prompt_index) :]:
            self._prompt_index.add(encoder.embed_document(segment.shot.prompt))
        hits = self._prompt_index.search(encoder.embed_query(prompt), count)
        return [(self.segments[position], score) for position, score in hits]

    def matching_stills(self, prompt: str, count: int) -> list[Reference]:
        """Return the stills that best match the prompt, best first, scored by their cosine."""
        if not self.segments:
            return []
        query = self._encoder("text_frame_encoder").embed_text(prompt)
        return self._embedded["text_frame_encoder"].search(self.segments, query, count)

    def similar_stills(self, picture: Reference | Image, count: int) -> list[Reference]:
        """Return the stills most like a picture or a kept still, scored by their cosine."""
        encoder = self._encoder("frame_encoder")
        (query,) = (
            self.vectors([picture])
            if isinstance(picture, Reference)
            else encoder.embed_images([picture])
        )
        return self._embedded["frame_encoder"].search(self.segments, query, count)

    def vectors(self, stills: Sequence[Reference], encoder: str = "frame_encoder") -> Vectors:
        """Return a unit vector for each of these kept stills."""
        self._encoder(encoder)
        rows = []
        for still in stills:
            segment = self._require_segment(still.shot)
            position = [stored.seconds for stored in segment.stills].index(still.seconds)
            rows.append(self._embedded[encoder].embed(segment)[position])
        return np.stack(rows) if rows else np.zeros((0, 0), np.float32)

    def _require_segment(self, shot: int) -> PastShot:
        if (segment := self.segment(shot)) is None:
            raise KeyError(f"the history has no still of shot {shot}")
        return segment

    def _encoder(self, name: str) -> Any:
        if self._encoders[name] is None:
            raise MemreelError(f"This needs History({name}=...).")
        return self._encoders[name]


def _shot_index(segment: PastShot) -> int:
    return segment.shot.index


class HistoryMemory:
    """A base for memories that only need a `History`. Subclasses write `select`."""

    runtime_settings = ("index_device",)
    #: Whether the memory has a capacity. Set before the first shot.
    _is_bounded = False

    def __init__(
        self,
        history: History | None = None,
        *,
        evict: str = "oldest",
        index_device: str = "cpu",
        **settings: Any,
    ) -> None:
        """Take a history, or build one from these settings."""
        self.history = history or History(evict=evict, index_device=index_device, **settings)

    def observe(self, shot: Shot, clip: Clip) -> None:
        self.history.add(shot, clip)

    def keep(self, capacity: int) -> list[Reference]:
        self._is_bounded = True
        return self.history.keep(capacity)


def best(scored: Iterable[Reference], count: int) -> list[Reference]:
    """Return the references with the highest scores. Ties favour the earlier one."""
    return sorted(scored, key=lambda reference: -(reference.score or 0.0))[:count]


def check_int_at_least(minimum: int, name: str, value: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or value < minimum:
        raise MemreelError(f"memory.{name} must be a whole number from {minimum}, not {value!r}.")
    return value
