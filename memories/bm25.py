"""A control: lexical retrieval over past prompts with BM25."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import regex

from memories.history.stills import best
from memories.recency import Recency
from testbed import Clip, Reference, Shot

_K1, _B = 1.5, 0.75
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_TOKEN = regex.compile(rf"(?V1)({_UNSPACED}+)|([[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]+)")


def _tokenize(text: str) -> list[str]:
    """Split text into words, or into character bigrams for scripts without spaces."""
    tokens = []
    for run, word in _TOKEN.findall(text.casefold()):
        tokens += [word] if word else [run[i : i + 2] for i in range(max(1, len(run) - 1))]
    return tokens


class Bm25(Recency):
    """The first still of each best-scoring segment; the newest stills if no word matches."""

    overlaps = True

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._segments: dict[int, list[str]] = {}
        self._uses_by_token: dict[str, dict[int, int]] = defaultdict(dict)

    def observe(self, shot: Shot, clip: Clip) -> None:
        # Only a segment's first still is ever selected, so the others would waste capacity.
        self.history.add(shot, clip, clip.sample_times(1)[:1] if self._is_bounded else None)
        self._segments[shot.index] = _tokenize(shot.prompt)
        for token, frequency in Counter(self._segments[shot.index]).items():
            self._uses_by_token[token][shot.index] = frequency

    def keep(self, capacity: int) -> list[Reference]:
        retained = super().keep(capacity)
        for shot in self._segments.keys() - {still.shot for still in retained}:
            for token in set(self._segments.pop(shot)):
                del self._uses_by_token[token][shot]
                if not self._uses_by_token[token]:
                    del self._uses_by_token[token]
        return retained

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        scores = self._scores(shot.prompt)
        if not scores:
            return super().select(shot, budget)
        first_stills = {segment.shot.index: segment.stills[0] for segment in self.history.segments}
        return best(
            (replace(first_stills[shot], score=scores[shot]) for shot in sorted(scores)), budget
        )

    def _scores(self, prompt: str) -> dict[int, float]:
        count = len(self._segments)
        mean_length = sum(map(len, self._segments.values())) / max(count, 1)
        scores: dict[int, float] = defaultdict(float)
        for token in _tokenize(prompt):
            postings = self._uses_by_token.get(token, {})
            idf = math.log(1 + (count - len(postings) + 0.5) / (len(postings) + 0.5))
            for segment, frequency in postings.items():
                length_norm = _K1 * (1 - _B + _B * len(self._segments[segment]) / mean_length)
                scores[segment] += idf * frequency * (_K1 + 1) / (frequency + length_norm)
        return scores
