"""Overlap, reuse and replay change what a study costs, and nothing that it holds."""

import os
import shutil
import signal
import textwrap

import pytest

from testbed import find_runs
from testbed.store.run import is_intact
from tests.support.chat_server import everyone_present, serving
from tests.support.data import prompts_file, skeleton, write_json
from tests.support.runs import NOISE, analysis, committed, outcome, start, wait_until

NOTES = """
    def noted(word):
        with open("calls", "a") as file:
            print(word, file=file)
"""
PARTS = """
    import threading, time
    import numpy as np
    from notes import noted
    from testbed import Rendering

    class Painter:
        overlaps = True

        def fingerprint(self):
            return {"weights": "none"}

        def __init__(self, steps=4):
            self.steps, self.canvas = steps, np.zeros((2, 4, 64, 3), np.uint8)

        def generate(self, prompt, references, seed):
            assert threading.current_thread() is threading.main_thread()
            noted("+render")
            time.sleep(0.02)
            shown = [int(np.sum(r.image)) for r in references]
            noise = np.random.default_rng([seed, self.steps, *prompt.encode(), *shown])
            time.sleep(0.02)
            self.canvas[:] = noise.integers(20, 255, (2, 1, 1, 3))
            noted("-render")
            return Rendering(self.canvas, 2)
"""
MEMORY = """
    import time
    from notes import noted
    from testbed import Reference

    class Back:
        overlaps = %s

        def __init__(self, steps=1):
            self.steps, self.past = steps, []

        def select(self, shot, budget):
            return [Reference(self.past[-self.steps:][0], 0)] if self.past else []

        def observe(self, shot, clip):
            noted("+observe")
            time.sleep(0.04)
            self.past.append(len(self.past))
            noted("-observe")
"""


@pytest.fixture
def painter(tmp_path):
    (tmp_path / "notes.py").write_text(textwrap.dedent(NOTES))
    (tmp_path / "parts.py").write_text(textwrap.dedent(PARTS))
    (tmp_path / "back.py").write_text(textwrap.dedent(MEMORY % True))
    for name in "abcd":
        prompts_file(tmp_path, 5, name)
    return ["rollout", "-m", "generator=parts.py:Painter"]


def calls(folder):
    """The number of renders, and each set of calls that were under way at once."""
    active, together, lines = [], set(), (folder / "calls").read_text().split()
    for line in lines:
        (active.append if line[0] == "+" else active.remove)(line[1:])
        together.add(tuple(sorted(active)))
    (folder / "calls").unlink()
    return lines.count("+render"), {found for found in together if len(found) > 1}


@pytest.mark.parametrize(("says", "expected"), [(True, {("observe", "render")}), (False, set())])
def test_a_memory_works_while_the_generator_does_if_it_says_that_it_may(
    memreel, painter, tmp_path, says, expected
):
    (tmp_path / "back.py").write_text(textwrap.dedent(MEMORY % says))
    job = [*painter, "memory=back.py", "stories=[a.txt,b.txt,c.txt,d.txt]"]
    memreel(*job, "out=serial", "overlap=false")
    assert calls(tmp_path) == (20, set())
    assert memreel(*job, "out=together").err.count("memory back `overlaps = True`") == (not says)
    assert calls(tmp_path) == (20, expected)
    assert outcome(tmp_path / "together") == outcome(tmp_path / "serial")


def test_plug_ins_from_two_folders_overlap_unless_their_modules_clash(memreel, painter, tmp_path):
    (tmp_path / "other").mkdir()
    for name in ("notes.py", "back.py"):
        shutil.copy(tmp_path / name, tmp_path / "other")
    memreel(*painter, "memory=other/back.py", "stories=[a.txt,b.txt]")
    assert calls(tmp_path) == (10, set())
    (tmp_path / "other/notes.py").rename(tmp_path / "other/jottings.py")
    (tmp_path / "other/back.py").unlink()
    (tmp_path / "other/far.py").write_text(
        textwrap.dedent(MEMORY % True).replace("notes", "jottings")
    )
    memreel(*painter, "memory=other/far.py", "stories=[a.txt,b.txt]", "out=apart")
    assert calls(tmp_path) == (10, {("observe", "render")})


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_sweep_resumes_to_the_serial_bytes(memreel, tmp_path, how):
    job = ["-m", NOISE, "memory=none,recency,bm25", "seed=1,2", f"stories={prompts_file(tmp_path)}"]
    process = start(*job, "out=a", env=os.environ | {"NOISE_SLEEP": "0.1"})
    wait_until(lambda: committed(tmp_path / "a") >= 5)
    process.send_signal(how)
    said = process.communicate()[1]
    assert committed(tmp_path / "a") < 36 and "Traceback" not in said
    assert how == signal.SIGKILL or not list(tmp_path.rglob(".lock"))
    memreel("rollout", *job, "out=a")
    memreel("rollout", *job, "out=b", "overlap=false", "reuse=false")
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b")


def test_equal_inputs_are_rendered_once(memreel, painter, tmp_path):
    job = [*painter, "memory=none,back.py", "memory.steps=1,2,3", "stories=[a.txt,b.txt]"]
    memreel(*job, "out=all", "reuse=false")
    records = [record for run in find_runs("all") for record in run.records]
    distinct = {(r.prompt, *(r.sha256[ref.image] for ref in r.references)) for r in records}
    assert calls(tmp_path)[0] == 40 > len(distinct)
    assert "reused from equal shots" in memreel(*job, "out=once").err
    assert calls(tmp_path)[0] == len(distinct)
    assert outcome(tmp_path / "once") == outcome(tmp_path / "all")
    shutil.rmtree(tmp_path / "once/none")
    assert all(is_intact(run.folder, r) for run in find_runs("once") for r in run.records)


def test_only_an_intact_shot_of_the_same_generator_is_reused(memreel, painter, tmp_path):
    job = [*painter, "stories=a.txt"]
    memreel(*job, "memory=back.py")
    calls(tmp_path)
    memreel(*job, "memory=back.py", "memory.steps=1", "generator.steps=4")
    assert calls(tmp_path)[0] == 0
    memreel(*job, "generator.steps=5", "name=other")
    assert calls(tmp_path)[0] == 5
    for clip in tmp_path.glob("runs/default/back*/a/*/shots/0000/clip.mp4"):
        clip.write_bytes(b"damaged")
    memreel(*job)
    assert calls(tmp_path)[0] == 5


def test_a_branchs_control_is_rendered(memreel, painter, tmp_path):
    memreel(*painter, "memory=none,back.py", "stories=a.txt")
    calls(tmp_path)
    memreel("branch", "runs/default", "--shots", "2", "--references", "none")
    assert calls(tmp_path)[0] == 2


def test_the_film_can_be_made_later(memreel, painter, tmp_path):
    memreel(*painter, "stories=a.txt", "out=now")
    memreel(*painter, "stories=a.txt", "out=later", "film=false")
    assert not list(tmp_path.glob("later/**/film.mp4"))
    memreel("film", "later")
    assert outcome(tmp_path / "later") == outcome(tmp_path / "now")


def test_a_replay_scores_references_without_a_render_or_a_judge(memreel, study, tmp_path):
    with serving(everyone_present) as server:
        memreel(
            "score", study / "recency_b3", "judge=vlm", f"judge.url={server.url}", "judge.frames=1"
        )
    source = ["generator=replay", f"generator.source={study / 'recency_b3'}", "out=tuning"]
    said = memreel(
        "rollout", "-m", "memory=recency,anchor_recent", "memory.anchors=1,2", *source
    ).err
    assert "open-loop" in said and "6 runs, 78 shots" in said
    memreel("analyze", study, "--judge", "exact")
    shutil.move(study, tmp_path / "moved")
    memreel("score", "tuning")
    shown = memreel("analyze", "tuning", "--judge", "exact").out
    closed, opened = analysis(tmp_path / "moved"), analysis("tuning")
    assert (
        opened["point"]["recency_b3"]["ref_recall"] == closed["point"]["recency_b3"]["ref_recall"]
    )
    assert "recall" not in opened["point"]["recency_b3"] and "Open-loop" in shown
    overlap = opened["overlap"]["anchor_recent_b3_anchors-1"]
    assert 0 < overlap["recency_b3"] < 1 == overlap["anchor_recent_b3_anchors-2"]
    assert "chose the same references" in shown and "Overlap of selections" in shown
    memreel("analyze", "tuning", "--judge", "vlm")
    assert len(list(tmp_path.glob("tuning/**/*.mp4"))) == 26
    memreel("report", "tuning")


@pytest.mark.parametrize(
    ("source", "words", "message"),
    [("", [], "one condition's folder"), ("none", ["seed=5"], "no run of story")],
)
def test_a_replay_needs_runs_that_exist(memreel, study, source, words, message):
    job = ["generator=replay", f"generator.source={study / source}", *words]
    assert message in memreel("rollout", *job, ok=False).error


def test_like_makes_a_condition_that_pairs(memreel, tmp_path):
    story = write_json(tmp_path / "tale.json", skeleton())
    settings = ["video.frames=2", "keyframe.tag_along=0", "seed=3,4", "shots=3", "budget=2"]
    memreel("rollout", "-m", "memory=none,recency", f"stories={story}", *settings, "out=a")
    job = ["rollout", "memory=bm25", f"stories={story}", "out=a", "--dry-run"]
    assert "none has other seeds" in memreel(*job).err
    assert "generator.keyframe.tag_along=0, not 0.3" in memreel(*job, "seed=3").err
    story.unlink()
    assert "warning" not in memreel("rollout", "memory=bm25", "like=a").err
    memreel("score", "a")
    memreel("analyze", "a")
    assert "bm25_b2" in analysis("a")["diff"] and not analysis("a")["left_out"]
    config = memreel("rollout", "like=a", "seed=9", "video.frames=5", "--cfg").out
    assert "seed: 9" in config and "frames: 5" in config and "tag_along: 0\n" in config


def test_like_rebuilds_a_plug_in_and_a_gpu_stack(memreel, painter, tiny):
    for name, words in (("a", [*painter[2:], "generator.steps=7"]), ("b", tiny.diffusion)):
        memreel("rollout", *words, "stories=a.txt", "shots=1", f"out={name}")
        assert "1 reused" in memreel("rollout", f"like={name}", "memory=recency").err


def test_stories_are_added_in_one_fixed_order(memreel):
    def stories(count):
        lines = memreel("rollout", f"first={count}", "--dry-run").out.splitlines()
        return [line.split("/")[1] for line in lines[:count]]

    assert stories(6)[:3] == stories(3) and sorted(stories(10)) != stories(10)


def test_a_seed_that_another_setting_uses_is_still_swept(memreel):
    shown = memreel("rollout", "-m", "seed=1,2", "out=x${seed}", "--cfg").out
    assert "out: x1" in shown and "out: x2" in shown
