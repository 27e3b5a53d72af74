"""A black clip is rendered again before a memory sees it, a bounded number of times."""

import json
import random
from pathlib import Path

import pytest

from testbed import find_runs
from tests.support.data import prompts_file

GENERATOR = """
import json
from pathlib import Path
import numpy as np
from PIL import Image
from memreel import Rendering

class Dark:
    def fingerprint(self):
        return {"weights": 1}

    def generate(self, prompt, references, seed):
        calls, dark = (json.loads(Path(f"{n}.json").read_text()) for n in ("calls", "dark"))
        is_black = len(calls) in dark
        Path("calls.json").write_text(json.dumps([*calls, seed]))
        frames = np.random.default_rng(seed).integers(0, 255, (1, 16, 16, 3), np.uint8)
        frames *= not is_black
        return Rendering(frames, 1, Image.fromarray(frames[0]))
"""


@pytest.fixture
def roll(memreel, tmp_path):
    """Roll out, with the calls of these numbers black. Return the run, and each call's seed."""
    Path("dark.py").write_text(GENERATOR)
    job = ["rollout", "generator=dark.py:Dark", f"stories={prompts_file(tmp_path, 3)}", "out=a"]

    def rolled(name, dark, *words):
        Path("calls.json").write_text("[]")
        Path("dark.json").write_text(json.dumps(list(dark)))
        memreel(*job, f"name={name}", *words)
        return find_runs(f"a/{name}")[0], json.loads(Path("calls.json").read_text())

    return rolled


def test_a_passing_fault_leaves_the_clips_of_a_clean_run(roll):
    clean, _ = roll("clean", [], "memory=recency", "reuse=false")
    run, seeds = roll("faulty", [1], "memory=recency", "reuse=false")
    assert seeds == [2026, 2027, 2027, 2028]
    assert [r.sha256 for r in run.records] == [r.sha256 for r in clean.records]
    assert [(r.black_retries, r.flags) for r in run.records] == [(0, []), (1, []), (0, [])]


def test_a_shot_that_stays_black_is_kept_flagged_and_not_shared(roll):
    run, seeds = roll("night", range(1, 5))
    assert len(seeds) == 6 and len({*seeds[1:5]}) == 3
    assert [r.flags for r in run.records] == [[], ["black"], []]
    assert roll("night", range(9))[1] == []
    other, seeds = roll("day", [])
    assert seeds == [2027] and not other.records[1].flags
    assert roll("once", range(9), "retries=0", "reuse=false")[1] == [2026, 2027, 2028]


def test_conditions_retry_with_the_same_seeds_whatever_was_black_before(roll):
    draw, ladders = random.Random(0), set()
    for number, memory in enumerate(["none", "recency", "bm25", "none"]):
        before = draw.randrange(4)
        dark = [*range(before), *range(before + 1, before + 4)]
        run, seeds = roll(f"c{number}", dark, f"memory={memory}", "reuse=false")
        assert [record.seed for record in run.records] == [2026, 2027, 2028]
        assert not any(record.flags for record in run.records)
        ladders.add(tuple(seeds[before + 1 :]))
    assert len(ladders) == 1


def test_a_retried_shots_keyframe_is_repaired_with_the_seed_that_made_it(roll):
    roll("first", [0, 1])
    run, seeds = roll("copy", [])
    keyframe = run.folder / run.records[0].keyframe
    saved = keyframe.read_bytes()
    keyframe.unlink()
    roll("copy", [])
    assert not seeds and keyframe.read_bytes() == saved
