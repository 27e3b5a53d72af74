"""Generators that remember, and the checks of a generator's contract."""

import sys
import textwrap

import pytest

from testbed import find_runs
from tests.support.data import ROOT, prompts_file
from tests.support.runs import analysis, clips_below, outcome

GENERATORS = """
    import os
    import numpy as np
    from memreel import Rendering, StreamingGenerator

    def clip(*numbers, side=16):
        colour = np.random.default_rng(numbers).integers(0, 255, 3)
        return Rendering(np.full((2, side, side, 3), colour, np.uint8), 2)

    class Stream(StreamingGenerator):
        def start(self, seed):
            self.past = [seed]

        def generate(self, prompt, references, seed):
            with open("calls", "a") as file:
                print(len(self.past) - 1, file=file)
            if len(self.past) == 3 and os.path.exists("fail"):
                os.remove("fail")
                self.past.append(0)
                raise RuntimeError("out of memory")
            self.past.append(seed + (len(self.past) == 2 and os.path.exists("drift")))
            return clip(*self.past)

    class Forgetless(Stream):
        def start(self, seed):
            self.past = getattr(self, "past", [seed])

    class Plain:
        def generate(self, prompt, references, seed):
            return clip(seed)

    class Undeclared:
        calls = 0

        def start(self, seed):
            raise AssertionError("a method's name declares nothing")

        def generate(self, prompt, references, seed):
            self.calls += 1
            return clip(self.calls)

    class Unseeded:
        def generate(self, prompt, references, seed):
            return clip(*os.urandom(8))

    class Growing:
        def generate(self, prompt, references, seed):
            return clip(seed, side=16 + 2 * len(references))

    class ChannelsFirst:
        def generate(self, prompt, references, seed):
            return Rendering(np.zeros((2, 3, 16, 16), np.uint8), 2)
"""
ELSEWHERE = [
    f"generator.python={sys.executable}",
    f"generator.target={ROOT}/examples/other_environment.py:Continuing",
]


@pytest.fixture
def job(tmp_path):
    (tmp_path / "mine.py").write_text(textwrap.dedent(GENERATORS))
    return ["rollout", "-m", "generator=mine.py:Stream", f"stories={prompts_file(tmp_path, 4)}"]


def calls(folder):
    found = [*map(int, (folder / "calls").read_text().split())]
    (folder / "calls").unlink()
    return found


def test_stories_play_one_at_a_time_and_share_no_shot(memreel, job, tmp_path):
    memreel(*job, "memory=none,recency", "seed=1,2")
    assert calls(tmp_path) == [0, 1, 2, 3] * 4
    memreel(*job, "memory=none,recency", "seed=1,2")
    assert not (tmp_path / "calls").exists()
    words = ["runs/default", "--shots", "1", "--references", "none"]
    assert "streaming generator" in memreel("branch", *words, ok=False).error


def test_a_resume_and_a_retry_play_from_the_start(memreel, job, tmp_path):
    memreel(*job, "memory=recency", "out=whole")
    memreel(*job, "memory=recency", "out=parts", "shots=2")
    calls(tmp_path)
    assert (
        "plays again from shot 0" in memreel(*job, "memory=recency", "out=parts", "--dry-run").out
    )
    (tmp_path / "fail").touch()
    assert "2 shots made, 2 kept" in memreel(*job, "memory=recency", "out=parts").err
    assert calls(tmp_path) == [0, 1, 2, 0, 1, 2, 3]
    find_runs("parts")[0].clip(1).path.unlink()
    assert "1 shot made, 3 kept" in memreel(*job, "memory=recency", "out=parts").err
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")


def test_shots_move_aside_from_the_first_that_differs(memreel, job, tmp_path):
    memreel(*job, "shots=3", "out=a")
    before = clips_below(tmp_path / "a")
    (tmp_path / "drift").touch()
    assert "Set aside 2 shots" in memreel(*job, "out=a").err
    memreel(*job, "out=b")
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b")
    assert before <= clips_below(tmp_path / "a")


def test_one_in_another_interpreter(memreel, job, tmp_path):
    job = [*job[:2], job[3], "generator=process_streaming", *ELSEWHERE]
    memreel(*job, "out=whole")
    memreel(*job, "out=parts", "shots=2")
    memreel(*job, "out=parts")
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")
    assert find_runs("whole")[0].manifest.generator == "continuing"
    memreel("check-generator", "generator=process_streaming", *ELSEWHERE)


def test_the_example_goes_through_to_a_table(memreel):
    words = [f"generator={ROOT}/examples/last_frame.py", "generator.frames=3"]
    memreel("rollout", "-m", *words, "memory=none,recency", "stories=last_ferry", "shots=4")
    memreel("score", "runs/default")
    memreel("analyze", "runs/default")
    assert analysis("runs/default")["diff"]["recency_b3"]["recall"]["diff"] > 0


@pytest.mark.parametrize(
    ("name", "failing"),
    [
        ("Plain", None),
        ("Stream", None),
        ("ChannelsFirst", "shapes"),
        ("Growing", "shapes"),
        ("Unseeded", "repeatability"),
        ("Undeclared", "undeclared state"),
        ("Forgetless", "undeclared state"),
    ],
)
def test_each_check_has_a_generator_that_fails_it(memreel, job, name, failing):
    said = memreel("check-generator", f"generator=mine.py:{name}", ok=not failing).out
    assert f"FAIL  {failing}:" in said if failing else said.count("ok ") == 3
