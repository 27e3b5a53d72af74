"""Each policy against a brute-force reading of the protocol, on histories full of ties."""

import hashlib
import math
import random
import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import memories
from testbed import Clip, Shot

WORDS = ["Ada", "boat", "SHORE", "灯塔", "7"]


def vector(*key):
    """One of only six unit vectors, so that ties are everywhere."""
    choice = hashlib.md5(repr(key).encode()).digest()[0] % 6
    values = np.random.default_rng(choice).normal(size=24)
    return (values / np.linalg.norm(values)).astype(np.float32)


def dot(first, second):
    return math.fsum(float(a) * float(b) for a, b in zip(first, second, strict=True))


class Encoder:
    def __init__(self):
        self.embedded = []

    def embed_query(self, text):
        return vector("query", text)

    def embed_document(self, text):
        return vector("document", text)

    embed_text = embed_query

    def embed_stills(self, clip, times):
        self.embedded.append(clip.sha256)
        return np.stack([vector(int(clip.sha256), time) for time in times])


def times(duration, rate):
    first = min(0.5 / rate, duration / 2)
    return [first + i / rate for i in range(100) if first + i / rate < duration]


def top(items, score, count):
    return sorted(items, key=score, reverse=True)[:count]


def all_stills(past):
    return [(shot, time) for shot, (_, duration) in enumerate(past) for time in times(duration, 1)]


def shortlist(past, prompt):
    scores = [dot(vector("document", text), vector("query", prompt)) for text, _ in past]
    return [(shot, scores[shot]) for shot in top(range(len(past)), scores.__getitem__, 5)]


def frame_text(past, prompt, budget):
    return top(all_stills(past), lambda still: dot(vector(*still), vector("query", prompt)), budget)


def by_segment(past, prompt, budget, candidates):
    pool = {
        (shot, time): cosine - 1e-6 * (rank + position)
        for rank, (shot, cosine) in enumerate(shortlist(past, prompt), 1)
        for position, time in enumerate(candidates(shot), 1)
    }
    return top(pool, pool.get, budget)


def seg_uniform(past, prompt, budget):
    return by_segment(past, prompt, budget, lambda shot: times(past[shot][1], 1))


def seg_dino(past, prompt, budget):
    def keyframes(shot):
        chosen, *rest = ([time] for time in times(past[shot][1], 2))
        while rest and len(chosen) < 3:
            pick = min(
                rest, key=lambda t: max(dot(vector(shot, *t), vector(shot, c)) for c in chosen)
            )
            rest.remove(pick)
            chosen += pick
        return sorted(chosen)

    return by_segment(past, prompt, budget, keyframes)


def seg_frame(past, prompt, budget):
    a = [(shot, time) for shot, _ in shortlist(past, prompt) for time in times(past[shot][1], 1)]
    b = top(a, lambda still: dot(vector(*still), vector("query", prompt)), 4 * budget)
    return top(
        a, lambda s: sum(1 / (61 + ranks.index(s)) for ranks in (a, b) if s in ranks), budget
    )


def recency(past, prompt, budget):
    return all_stills(past)[::-1][:budget]


def anchor_recent(past, prompt, budget):
    pinned = all_stills(past)[: min(3, budget // 2)]
    return (pinned + [s for s in recency(past, prompt, 999) if s not in pinned])[:budget]


def bm25(past, prompt, budget):
    documents = [re.findall(r"\w+", text.casefold()) for text, _ in past]

    def score(shot):
        total, length = 0.0, len(documents[shot]) * len(past) / sum(map(len, documents))
        for token in re.findall(r"\w+", prompt.casefold()):
            holders, uses = sum(token in d for d in documents), documents[shot].count(token)
            idf = math.log(1 + (len(past) - holders + 0.5) / (holders + 0.5))
            total += idf * uses * 2.5 / (uses + 1.5 * (0.25 + 0.75 * length))
        return round(total, 12)

    best = top([shot for shot in range(len(past)) if score(shot) > 0], score, budget)
    return [(shot, times(past[shot][1], 1)[0]) for shot in best] or recency(past, prompt, budget)


def random_stills(past, prompt, budget):
    clock = np.cumsum([0.0, *(duration for _, duration in past)]).tolist()[-1]
    seed = int(hashlib.sha256(f"0:{prompt}:{clock}".encode()).hexdigest()[:16], 16)
    stills = all_stills(past)
    random.Random(seed).shuffle(stills)
    return stills[:budget]


POLICIES = {
    frame_text: lambda encoder: memories.FrameText(encoder),
    seg_uniform: lambda encoder: memories.SegUniform(encoder),
    seg_dino: lambda encoder: memories.SegDino(encoder, encoder),
    seg_frame: lambda encoder: memories.SegFrame(encoder, encoder),
    recency: lambda _: memories.Recency(),
    anchor_recent: lambda _: memories.AnchorRecent(),
    bm25: lambda _: memories.Bm25(),
    random_stills: lambda _: memories.RandomStills(),
}
prompts = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join)
stories = st.lists(
    st.tuples(prompts, st.sampled_from([0.4, 1.2, 2.5, 5.04, 11.0])), min_size=1, max_size=12
)


def play(memory, story, budget):
    selections = []
    for index, (prompt, duration) in enumerate(story):
        shot = Shot(index, prompt)
        selections.append([(r.shot, r.seconds) for r in memory.select(shot, budget)])
        memory.observe(shot, Clip(None, duration, 1, (2, 2), str(index)))
    return selections


@pytest.mark.parametrize("brute_force", POLICIES, ids=lambda function: function.__name__)
@given(story=stories, budget=st.sampled_from([1, 2, 3, 4, 8, 16]))
def test_selection_equals_brute_force(brute_force, story, budget):
    expected = [
        brute_force(story[:index], prompt, budget) for index, (prompt, _) in enumerate(story)
    ]
    assert play(POLICIES[brute_force](Encoder()), story, budget) == expected


@pytest.mark.parametrize(
    ("plan", "budget", "expected"),
    [
        ([], 3, [3]),
        ([0, 0, 1, 2], 3, [0, 1, 3]),
        ([0, 0, 1], 2, [0, 3]),
        ([3, 1], 3, [3, 1]),
        ([0, 1], 1, [0]),
    ],
)
def test_last_seen_cuts_before_it_removes_repeats(plan, budget, expected):
    selections = play(memories.LastSeen([[]] * 4 + [plan]), [("x", 5.04)] * 5, budget)
    assert selections[0] == [] and selections[4] == [(shot, 2.52) for shot in expected]


@given(stories, st.integers(1, 8))
def test_spread_gives_no_segment_a_second_still_before_each_has_one(story, budget):
    encoder = Encoder()
    for memory in (
        memories.SegUniform(encoder, spread=True),
        memories.SegDino(encoder, encoder, spread=True),
        memories.SegFrame(encoder, encoder, spread=True),
    ):
        for index, selection in enumerate(play(memory, story, budget)):
            assert len({shot for shot, _ in selection}) == min(index, budget, 5)


@given(stories)
def test_only_what_a_selection_needs_is_embedded_and_only_once(story):
    encoder = Encoder()
    used = {
        str(shot)
        for found in play(memories.SegDino(encoder, encoder), story, 3)
        for shot, _ in found
    }
    assert set(encoder.embedded) <= used and max(Counter(encoder.embedded).values(), default=1) == 1
    encoder = Encoder()
    play(memories.SegDino(encoder, encoder), story, 1)
    play(memories.FrameText(encoder), story, 3)
    assert encoder.embedded == [str(shot) for shot in range(len(story) - 1)]
