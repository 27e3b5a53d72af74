"""A bounded memory keeps at most its capacity, and selects only what it kept."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memories import History
from testbed import Clip, Reference, Shot
from testbed.video.encode import write_clip
from tests.memories.test_policies import Encoder, dot, vector
from tests.support.data import ROOT, write_json
from tests.support.readers import LITERAL_READER
from tests.support.runs import NOISE, outcome, records

STORY = ["stories=last_ferry", "shots=7", NOISE]
PLUGIN = """
from memreel import Reference

class Silent:
    def select(self, shot, budget):
        return [Reference(0, 0.5)] * bool(shot.index)
    def observe(self, shot, clip):
        self.shots = shot.index + 1

class Honest(Silent):
    shots = 0
    def keep(self, capacity):
        return [Reference(0, 0.5)] * bool(self.shots)

class Hoarder(Honest):
    def keep(self, capacity):
        return [Reference(shot, 0.5) for shot in range(self.shots)]

class Cheat(Honest):
    def keep(self, capacity):
        return [Reference(self.shots - 1, 0.5)] * bool(self.shots)

class Regretful(Honest):
    def select(self, shot, budget):
        return []
    def keep(self, capacity):
        return [Reference(int(self.shots == 2), 0.5)] * bool(self.shots)
"""


def history_of(durations, capacity=None, **settings):
    history = History(**settings)
    for index, duration in enumerate(durations):
        history.add(Shot(index, f"p{index % 4}"), Clip(None, duration, 1, (2, 2), str(index)))
        if capacity:
            history.keep(capacity)
    return history


def kept_shots(history):
    return [still.shot for still in history.stills]


def test_the_oldest_go_first_or_the_first_and_newest_stay():
    assert kept_shots(history_of([1] * 20, 8)) == [*range(12, 20)]
    assert kept_shots(history_of([1] * 20, 8, evict="middle")) == [0, 1, 2, *range(15, 20)]
    assert kept_shots(history_of([1] * 20, 1, evict="middle")) == [19]


def test_the_privileged_rule_keeps_who_returns():
    casts = [["Ada"], ["Bo"], ["Cy"], ["Di"], ["Bo"], ["Ada"]]
    assert kept_shots(history_of([1] * 4, 2, evict="knows_returns", casts=casts)) == [0, 1]


def test_the_newer_of_two_alike_goes(tmp_path):
    history = History(evict="redundant")
    for index, grey in enumerate([20, 120, 24, 220]):
        write_clip(tmp_path / f"{index}.mp4", np.full((1, 16, 16, 3), grey, np.uint8), 1)
        history.add(Shot(index, "x"), Clip.open(tmp_path / f"{index}.mp4"))
        history.keep(3)
    assert kept_shots(history) == [0, 1, 3]


@given(st.lists(st.tuples(st.integers(1, 4), st.booleans()), min_size=1, max_size=12), st.data())
def test_searches_find_exactly_what_is_left(steps, data):
    encoders = dict.fromkeys(["prompt_encoder", "text_frame_encoder", "frame_encoder"], Encoder())
    history, query = History(**encoders), vector("query", "q")
    for index, (duration, is_searched) in enumerate(steps):
        history.add(Shot(index, f"p{index % 4}"), Clip(None, duration, 1, (2, 2), str(index)))
        history.evict(data.draw(st.lists(st.sampled_from(history.stills), max_size=3)))
        if not (is_searched and history.stills):
            continue
        first = history.stills[0]
        for found, wanted in (
            (history.matching_stills("q", 99), query),
            (history.similar_stills(first, 99), vector(first.shot, first.seconds)),
        ):
            best = sorted(history.stills, key=lambda s: -dot(vector(s.shot, s.seconds), wanted))
            assert [Reference(r.shot, r.seconds) for r in found] == best
        segments = {s.shot.index: cos for s, cos in history.similar_segments("q", 99)}
        cosines = {n: dot(vector("document", f"p{n % 4}"), query) for n in kept_shots(history)}
        assert segments == pytest.approx(cosines, abs=1e-5)


@pytest.mark.parametrize(
    ("memory", "said"),
    [
        ("Silent", "cannot say what it keeps"),
        ("Hoarder", "keeps 3 stills, over its capacity of 2"),
        ("Cheat", "selected 0.5 s of shot 0, which it has not kept"),
        ("Regretful", "took back 0.5 s of shot 0"),
    ],
)
def test_the_testbed_enforces_it(memreel, tmp_path, memory, said):
    (tmp_path / "own.py").write_text(PLUGIN)
    assert said in memreel("rollout", f"memory=own.py:{memory}", "capacity=2", *STORY, ok=False).err


def test_it_is_enforced_in_another_process(memreel, tmp_path):
    (tmp_path / "own.py").write_text(PLUGIN.replace("memreel", "testbed"))
    words = ["memory=process", f"memory.python={sys.executable}", "capacity=2", *STORY]
    memreel("rollout", *words, "memory.target=own.py:Honest")
    for memory, said in (("Cheat", "has not kept"), ("Silent", "cannot say what it keeps")):
        refusal = memreel("rollout", *words, f"memory.target=own.py:{memory}", ok=False)
        assert said in refusal.err


def check_bounded(memreel, tmp_path, *words):
    """It runs under the testbed's checks, and a resumed run is the same."""
    words = [*words, "capacity=3", *STORY]
    memreel("rollout", *words, "out=whole")
    memreel("rollout", *words, "shots=4", "out=parts")
    memreel("rollout", *words, "out=parts")
    assert outcome(tmp_path / "whole") == outcome(tmp_path / "parts")
    (run,) = tmp_path.glob("whole/*_c3*/*/seed_*")
    last = records(run)[-1]
    assert 0 < last["held_bytes"] <= 3 * 512 * 256 * 3
    assert any(record["references"] for record in records(run))


@pytest.mark.parametrize("rule", ["oldest", "middle", "redundant", "knows_returns"])
def test_each_rule_resumes(memreel, tmp_path, rule):
    check_bounded(memreel, tmp_path, "memory=random", f"memory.evict={rule}")


@pytest.mark.parametrize("memory", ["recency", "anchor_recent", "bm25", "name_lookup", "last_seen"])
def test_memories_without_models(memreel, tmp_path, memory):
    check_bounded(memreel, tmp_path, f"memory={memory}")


@pytest.mark.parametrize(
    "memory",
    ["frame_text", "seg_uniform", "seg_dino", "seg_frame", "ledger", f"{ROOT}/examples/mmr.py:Mmr"],
)
def test_memories_with_models(memreel, tmp_path, tiny, memory):
    parts = ["locator=contrast", LITERAL_READER, *tiny.encoders]
    check_bounded(memreel, tmp_path, f"memory={memory}", *parts)


def test_room_for_everything_changes_nothing(memreel, tmp_path):
    memreel("rollout", "-m", "memory=bm25", "capacity=null,999", *STORY, "out=o")
    unbounded, roomy = (next(tmp_path.glob(f"o/{n}/*/*")) for n in ("bm25_b3", "bm25_b3_c999"))
    chosen = [[shot["references"] for shot in records(run)] for run in (unbounded, roomy)]
    assert chosen[0] == chosen[1]


def test_it_is_tuned_on_a_replay(memreel, tmp_path):
    write_json(tmp_path / "s.json", ["a boat", "a dog", "a cat", "a boat"])
    memreel("rollout", "stories=s.json", NOISE, "out=source")
    replay = ["stories=s.json", "generator=replay", "generator.source=source/none"]
    memreel("rollout", "-m", "memory=bm25", "budget=1", "capacity=2,8", *replay, "out=o")
    last = [records(run)[-1]["references"] for run in sorted(tmp_path.glob("o/*/s/*"))]
    assert [reference["shot"] for (reference,) in last] == [1, 0]


@pytest.mark.parametrize(
    ("words", "said"),
    [(["capacity=0"], "capacity"), (["memory.evict=best"], "Use oldest, middle, redundant")],
)
def test_bad_settings(memreel, words, said):
    assert said in memreel("rollout", "memory=recency", *words, *STORY, ok=False).error
