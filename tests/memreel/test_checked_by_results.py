"""Saved shots are kept, and shared, only where the code and weights at hand would give them."""

import os
import textwrap
import time

import numpy as np
import pytest

import memreel as library
from adapters import FrameEncoder
from memreel.common.command import command_scope
from stories import load_stories
from testbed import find_runs, hashes
from testbed.loop.stopwatch import Stopwatch
from tests.support.data import prompts_file, skeleton, write_json
from tests.support.runs import NOISE, analysis, clips_below
from tests.support.videos import steady

BACK = """
    import pathlib, random
    from memreel import Reference

    class Back:
        def __init__(self, anchor: bool = False, limit=None):
            self.note("built")
            self.steps = int(pathlib.Path("steps").read_text())
        def select(self, shot, budget):
            source = max(0, shot.index - self.steps)
            return [Reference(source, 0.5)] if shot.index else []
        def observe(self, shot, clip):
            pass
        def close(self):
            self.note("closed")
        def note(self, word):
            print(word, file=open("calls", "a"))
"""
TUNED = """
    import os, pathlib
    import numpy as np
    from memreel import Rendering

    class Tuned:
        def __init__(self, weights=None, size=8):
            if size > 8:
                raise MemoryError("no room for a second")
            weights = weights or pathlib.Path(__file__).with_name("w")
            self.level = pathlib.Path(weights).read_bytes()[-9]
        def generate(self, prompt, references, seed):
            frames = np.full((2, 2, 64, 3), self.level, np.uint8)
            frames[1] += 9
            return Rendering(frames * np.uint8("DARK" not in os.environ), 2)

    class Proven(Tuned):
        def fingerprint(self):
            return {"level": self.level}
"""


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(text))


@pytest.fixture
def job(tmp_path):
    write(tmp_path / "back.py", BACK)
    write(tmp_path / "steps", "1")
    return ["rollout", "-m", NOISE, "memory=back.py", f"stories={prompts_file(tmp_path, 5)}"]


def calls(folder):
    words = (folder / "calls").read_text().split()
    (folder / "calls").unlink()
    return words.count("built"), words.count("closed")


def test_a_mended_crash_and_a_renamed_variable_just_resume(memreel, job, tmp_path):
    write(tmp_path / "back.py", BACK.replace("(source, 0.5)", "(sorce, 0.5)"))
    assert "NameError" in memreel(*job, ok=False).error
    write(tmp_path / "back.py", BACK)
    assert "2 shots made, 1 kept" in memreel(*job, "shots=3").err
    write(tmp_path / "back.py", BACK.replace("source", "origin"))
    assert "2 shots made, 3 kept" in memreel(*job).err
    assert not find_runs("runs/default")[0].manifest.changes


@pytest.mark.parametrize("words", [[], ["shots=4"], ["seed=7"]])
def test_a_changed_data_file_is_refused_in_any_run_of_the_condition(memreel, job, tmp_path, words):
    memreel(*job, "shots=4")
    write(tmp_path / "steps", "2")
    assert "other references, first for shot 2" in memreel(*job, *words, ok=False).error
    assert len(find_runs("runs/default")) == 1
    memreel(*job, *words, "adopt=true")
    assert any(run.manifest.changes for run in find_runs("runs/default"))


def test_overwrite_finds_every_run_that_the_memory_disowns(memreel, job, tmp_path):
    memreel(*job, "seed=1,2,3")
    write(tmp_path / "steps", "2")
    assert memreel(*job, "seed=1,2,3", "overwrite=true").err.count("5 shots made") == 3


def test_a_memory_is_built_once_a_run_and_one_finished_run_stands_for_all(memreel, job, tmp_path):
    memreel(*job, "seed=1,2,3")
    assert calls(tmp_path) == (3, 3)
    memreel(*job, "seed=1,2,3")
    assert calls(tmp_path) == (1, 1)


def test_a_memory_that_never_repeats_goes_by_its_code(memreel, job, tmp_path):
    write(tmp_path / "back.py", code := BACK.replace("0.5)", "random.random())"))
    memreel(*job, "shots=3")
    assert "Seed its randomness" in memreel(*job, "shots=4").err
    write(tmp_path / "back.py", code.replace("source", "origin"))
    assert "may have been edited" in memreel(*job, ok=False).error


def test_an_edited_memory_repeats_a_replay_without_a_flag(memreel, job, tmp_path):
    memreel(*job, "memory=none", "out=source")
    replay = ["rollout", "memory=back.py", "generator=replay", "generator.source=source/none"]
    memreel(*replay)
    write(tmp_path / "steps", "3")
    memreel(*replay)
    assert find_runs("runs/default")[0].records[4].references[0].shot == 1


@pytest.mark.parametrize("word", ["anchor=off", "anchor=No", "anchor=on", "limit=None"])
def test_text_is_no_switch(memreel, job, word):
    assert "Use true, false or null" in memreel(*job, f"memory.{word}", ok=False).error


def test_what_is_transparent_stays_hidden(memreel, job, tmp_path):
    picture = "image=__import__('PIL.Image').Image.new('RGBA', (4, 4), (255, 0, 0, 0))"
    write(tmp_path / "back.py", BACK.replace("0.5)", f"0.5, {picture})"))
    memreel(*job, "shots=2")
    assert "2 kept" in memreel(*job).err
    assert np.all(np.asarray(find_runs("runs/default")[0].reference_images(1)[0]) == 128)


def test_a_notebooks_generator_needs_a_fingerprint_to_resume(job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cell = textwrap.dedent(TUNED).replace("self.level = ", "self.level = LEVEL or ")
    cell = cell.replace('weights or pathlib.Path(__file__).with_name("w")', "None")

    def roll_out(name, level, **settings):
        exec(cell, names := {"__name__": "__main__", "LEVEL": level})
        return library.rollout(generator=names[name], stories="plain.txt", out=name, **settings)

    roll_out("Tuned", 50, shots=2)
    with pytest.raises(library.MemreelError, match="has no fingerprint"):
        roll_out("Tuned", 50)
    assert roll_out("Tuned", 50, adopt=True).runs[0].manifest.changes[0].shot == 2
    roll_out("Proven", 50, shots=2)
    with pytest.raises(library.MemreelError, match="level was 50 and is now 90"):
        roll_out("Proven", 90)
    assert not roll_out("Proven", 50).runs[0].manifest.changes


@pytest.fixture
def tuned(tmp_path):
    for folder, level in (("v1", "A"), ("v2", "z")):
        write(tmp_path / folder / "tuned.py", TUNED)
        write(tmp_path / folder / "w", level * 5_000_000)
    return ["rollout", "-m", f"stories={prompts_file(tmp_path, 2)}", "out=a"]


def test_a_generator_without_a_fingerprint_shares_shots_only_with_itself(memreel, tuned):
    said = memreel(*tuned, "generator=v1/tuned.py:Tuned,v2/tuned.py:Tuned", "name=x").err
    assert "reused" not in said and len(clips_below("a")) == 2
    assert "reused" not in memreel(*tuned, "generator=v1/tuned.py:Tuned", "name=again").err
    assert "2 reused" in memreel(*tuned, "generator=v1/tuned.py:Tuned", "memory=bm25,recency").err


def test_a_fingerprint_shares_shots_between_commands_unless_they_are_flagged(
    memreel, tuned, monkeypatch
):
    tuned.append("generator=v1/tuned.py:Proven")
    with monkeypatch.context() as patch:
        patch.setenv("DARK", "1")
        memreel(*tuned, "name=dark")
    said = memreel(*tuned, "name=first").err
    assert "black" not in said and "reused" not in said
    assert "2 reused" in memreel(*tuned, "name=second").err


def test_a_file_that_a_setting_names_is_digested_whole_and_once(
    memreel, tuned, tmp_path, monkeypatch
):
    read, whole = [], hashes.hash_file
    monkeypatch.setattr(hashes, "hash_file", lambda path: read.append(path) or whole(path))
    tuned += ["generator=v1/tuned.py:Tuned", "generator.weights=v2/w"]
    memreel(*tuned, "shots=1")
    memreel(*tuned, "shots=1")
    assert len(read) == 1
    with (tmp_path / "v2/w").open("r+b") as file:
        os.pwrite(file.fileno(), b"retrained", 70_000)
    assert "the file that generator.weights names" in memreel(*tuned, ok=False).error


def test_a_local_model_is_digested_whole(tiny, tmp_path):
    def revision(weights):
        (tmp_path / "config.json").write_bytes((tiny.dinov3 / "config.json").read_bytes())
        (tmp_path / "model.safetensors").write_bytes(bytes(70_000) + weights + bytes(5_000_000))
        with command_scope():
            return FrameEncoder(str(tmp_path)).fingerprint()["revision"]

    assert revision(b"base") != revision(b"more")


def test_a_second_generator_that_does_not_fit_gives_its_own_error(memreel, tuned):
    said = memreel(
        *tuned, "generator=v1/tuned.py:Tuned", "generator.size=8,9", "seed=1,2", ok=False
    )
    assert (
        said.err.count("(MemoryError: no room for a second") == 2
        and said.err.count("2 shots made") == 2
    )


def test_retries_wait_ever_longer(memreel, job, monkeypatch):
    waits = []
    monkeypatch.undo()
    monkeypatch.setattr(
        "testbed.loop.render_queue.RenderQueue.pause", lambda _, seconds: waits.append(seconds)
    )
    monkeypatch.setenv("NOISE_FAULT", "number 0")
    folder = job[-1].partition("=")[2]
    memreel("rollout", NOISE, job[-1], f"out={folder}.runs", ok=False)
    assert waits == [3, 9]


def test_a_cached_embedding_costs_what_it_cost(tiny, tmp_path, monkeypatch):
    clip, watch = library.Clip.open(steady(tmp_path / "a.mp4", 2)), Stopwatch()
    encoder, forward = FrameEncoder(str(tiny.dinov3), cache=str(tmp_path)), FrameEncoder._forward
    monkeypatch.setattr(FrameEncoder, "_forward", lambda *a: time.sleep(0.3) or forward(*a))
    encoder.embed_stills(clip, [0])
    monkeypatch.setattr(FrameEncoder, "_forward", None)
    with watch.timing("cached"):
        encoder.embed_stills(clip, [0])
    assert watch.seconds["cached"] >= 0.3


@pytest.mark.parametrize("damage", [lambda clip, other: clip[:900], lambda clip, other: other])
def test_a_changed_clip_is_named_and_the_film_stays(memreel, job, tmp_path, damage):
    memreel(*job)
    (run,) = find_runs("runs/default")
    film, (first, second) = (
        (run.folder / "film.mp4").read_bytes(),
        (run.clip(i).path for i in (1, 2)),
    )
    first.write_bytes(damage(first.read_bytes(), second.read_bytes()))
    assert "damaged   missing or changed: shots/0001/clip.mp4" in memreel("status").out
    assert "damaged clips, of shots 1" in memreel("film", "runs/default", ok=False).error
    assert (run.folder / "film.mp4").read_bytes() == film


def test_a_condition_without_shots_is_named_and_left_out(memreel, study, monkeypatch):
    monkeypatch.setenv("NOISE_FAULT", " ")
    memreel("rollout", NOISE, "stories=last_ferry", "name=broken", f"out={study}", ok=False)
    assert "broken has no shots" in memreel("analyze", study).err
    assert list(analysis(study)["diff"]) == ["recency_b3"]


def test_like_keeps_how_a_study_was_played_and_gold_that_came_later(memreel, tmp_path):
    (story,) = load_stories(write_json(tmp_path / "gold/tale.json", skeleton()))
    write(tmp_path / "tale.txt", "\n".join(prompt.text for prompt in story.prompts))
    job = ["rollout", "video.frames=2", "shots=2", "out=a", "reuse=false", "film=false"]
    memreel(*job, "stories=tale.txt")
    memreel(*job, "stories=gold/tale.json")
    assert "reused" not in memreel("rollout", "like=a", "memory=bm25").err
    assert all(run.story.gold for run in find_runs("a")) and not list(tmp_path.rglob("film.mp4"))


def test_name_lookup_knows_a_name_that_has_only_begun_sentences(memreel, job, tmp_path):
    write(
        tmp_path / "plain.txt",
        "Ysolde waits.\nThe rain falls.\nRain stops.\nThe end.\nYsolde runs.",
    )
    memreel(*job, "memory=name_lookup")
    records = find_runs("runs/default")[0].records
    assert [[r.shot for r in record.references] for record in records] == [[], [], [], [], [0]]
