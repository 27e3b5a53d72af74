"""A complete memory: the middle of the earlier shots whose prompts share the most rare words.

memreel check-memory memory=examples/word_memory.py:WordMemory
python rollout.py memory=examples/word_memory.py:WordMemory shots=12
"""

import re
from collections import Counter

from memreel import Clip, Reference, Shot


class WordMemory:
    def __init__(self, shortest: int = 4) -> None:
        self.word = re.compile(rf"\w{{{shortest},}}")
        self.past: list[tuple[int, set[str], float]] = []
        self.uses: Counter[str] = Counter()

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        asked = sorted(set(self.word.findall(shot.prompt.lower())))
        scored = [
            Reference(index, middle, score=sum(1 / self.uses[w] for w in asked if w in words))
            for index, words, middle in self.past
        ]
        return sorted((r for r in scored if r.score), key=lambda r: -(r.score or 0))[:budget]

    def observe(self, shot: Shot, clip: Clip) -> None:
        words = set(self.word.findall(shot.prompt.lower()))
        self.past.append((shot.index, words, clip.duration / 2))
        self.uses.update(words)
