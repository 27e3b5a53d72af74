"""Plug-ins are imported plainly, and a generator is known by the files that it loaded."""

import inspect
import os
import sys
import textwrap
from pathlib import Path

import pytest

from adapters.plugins.loader import locate
from memreel.common.command import command_scope
from testbed import find_runs
from tests.support.data import prompts_file, skeleton, write_json
from tests.support.runs import NOISE

GENERATOR = """
    import importlib, os, sys
    import numpy as np
    from memreel import Rendering
    {top}

    class Grey:
        def __init__(self, weights=None):
            {constructor}
        def fingerprint(self):
            return {{"library": 1}}
        def generate(self, prompt, references, seed):
            {call}
            frames = np.full((2, 8, 8, 3), level.LEVEL, np.uint8)
            frames[1] += 9
            return Rendering(frames, 2)
"""
MEMORY = """
    import os, sys
    from memreel import Reference
    {top}

    class Back:
        def select(self, shot, budget):
            {call}
            return [Reference(max(0, shot.index - level.LEVEL), 0)] if shot.index else []
        def observe(self, shot, clip):
            pass
"""
IMPORTS = {
    "at the top": {"top": "import level"},
    "in the constructor": {"constructor": "global level; import level"},
    "in a call": {"call": "import level"},
    "by a computed name": {"call": "level = importlib.import_module('lev' + 'el')"},
}


def write(path, text="", **parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    filled = {"top": "", "constructor": "pass", "call": "pass"} | parts
    path.write_text(textwrap.dedent(text.format(**filled)))
    return path


@pytest.fixture
def job(tmp_path):
    return ["rollout", "-m", f"stories={prompts_file(tmp_path, 3).name}", "out=a"]


@pytest.mark.parametrize("how", IMPORTS)
def test_a_loaded_helper_counts_and_its_comments_do_not(memreel, job, tmp_path, how):
    helper = write(tmp_path / "mine/level.py", "LEVEL = 50")
    job.append(f"generator={write(tmp_path / 'mine/grey.py', GENERATOR, **IMPORTS[how])}")
    memreel(*job, "shots=1")
    assert next(tmp_path.glob("a/*/*/*/source/generator/level.py")).read_text() == "LEVEL = 50"
    helper.write_text("LEVEL = 50  # Grey.")
    assert "1 shot made, 1 kept" in memreel(*job, "shots=2").err
    assert "2 reused" in memreel(*job, "shots=2", "name=same").err
    helper.write_text("LEVEL = 90")
    assert "code of its generator was edited" in memreel(*job, ok=False).error
    assert "reused" not in memreel(*job, "name=other").err


def test_a_helper_on_a_path_that_the_generator_adds_counts(memreel, job, tmp_path):
    helper = write(tmp_path / "repo/level.py", "LEVEL = 50")
    constructor = f"global level; sys.path.insert(0, '{helper.parent}'); import level"
    job.append(f"generator={write(tmp_path / 'mine/grey.py', GENERATOR, constructor=constructor)}")
    memreel(*job, "shots=1")
    helper.write_text("LEVEL = 90")
    assert "../repo/level.py" in memreel(*job, ok=False).error


def test_a_helper_counts_in_another_process(memreel, job, tmp_path):
    helper = write(tmp_path / "mine/level.py", "LEVEL = 50")
    code = """
        class Grey:
            def generate(self, prompt, references, seed, folder):
                import level
                open(folder + "/0.ppm", "wb").write(b"P6 2 2 255 " + bytes([level.LEVEL] * 12))
                return dict(frames=[folder + "/0.ppm"], fps=1)
    """
    job += ["generator=process", f"generator.python={sys.executable}"]
    job.append(f"generator.target={write(tmp_path / 'mine/grey.py', code)}:Grey")
    memreel(*job, "shots=1")
    assert "1 shot made, 1 kept" in memreel(*job, "shots=2").err
    helper.write_text("LEVEL = 90")
    assert "was edited (level.py)" in memreel(*job, ok=False).error


def test_a_memorys_helper_is_the_generators_only_if_that_imports_it_too(memreel, job, tmp_path):
    write(tmp_path / "level.py", "LEVEL = 50")
    write(tmp_path / "scores.py", "NOTE = 1")
    write(tmp_path / "back.py", MEMORY, top="import level, scores")
    write(tmp_path / "grey.py", GENERATOR, call="import level")
    job += ["memory=back.py", "generator=grey.py"]
    memreel(*job, "shots=1")
    write(tmp_path / "scores.py", "NOTE = 2")
    assert "1 shot made, 1 kept" in memreel(*job, "shots=2").err
    write(tmp_path / "level.py", "LEVEL = 90")
    assert "was edited (level.py)" in memreel(*job, ok=False).error


@pytest.mark.parametrize("name", ["weights.npz", "run/step_9/ema/shard.safetensors", "vocab.txt"])
def test_every_file_of_a_named_folder_counts(memreel, job, tmp_path, name):
    write(tmp_path / "mine/level.py", "LEVEL = 50")
    weights = write(tmp_path / "model" / name, "before")
    job += [f"generator={write(tmp_path / 'mine/grey.py', GENERATOR, top='import level')}"]
    job += ["generator.weights=model", "out=model/study"]
    memreel(*job, "shots=1")
    assert "1 shot made, 1 kept" in memreel(*job, "shots=2").err
    weights.write_text("after!")
    assert "the file that generator.weights names" in memreel(*job, ok=False).error


def test_a_folder_that_is_too_large_to_hash_is_refused(memreel, job, tmp_path, monkeypatch):
    monkeypatch.setattr("testbed.hashes.MAX_FILES_IN_A_FOLDER", 1)
    write(tmp_path / "level.py", "LEVEL = 50")
    write(tmp_path / "grey.py", GENERATOR, top="import level")
    refusal = memreel(*job, "generator=grey.py", "generator.weights=.", ok=False)
    assert "runtime_settings" in refusal.error


@pytest.mark.parametrize("part", ["judge", "measures"])
def test_scores_are_taken_again_after_an_edit_of_a_late_helper(memreel, tmp_path, part):
    code = """
        from memreel import Answer, Verdict
        class Scorer:
            def frames_to_see(self, clip):
                return [0]
            def judge(self, question, frames):
                answer = Answer(present=self.see())
                return Verdict(answers=dict.fromkeys(self.ids(question), answer))
            def measure(self, run, shot):
                return dict(seen=int(self.see()))
            def ids(self, question):
                return [candidate.entity_id for candidate in question.roster]
            def see(self):
                print(file=open("calls", "a"))
                from level import SEES
                return SEES
    """
    write(tmp_path / "mine/scorer.py", code)
    story = write_json(tmp_path / "tale.json", skeleton())
    memreel("rollout", f"stories={story}", "shots=1", "video.frames=2")
    calls = []
    for sees in (True, True, False, False):
        write(tmp_path / "mine/level.py", f"SEES = {sees}")
        memreel("score", "judge=exact", f"{part}=mine/scorer.py:Scorer")
        calls.append(len((tmp_path / "calls").read_text()))
    assert calls == [1, 1, 2, 2]


def test_a_class_is_not_patched_and_the_process_is_left_as_it_was(tmp_path):
    write(tmp_path / "level.py", "LEVEL = 1")
    top = "import level; os.chdir(os.path.dirname(__file__)); sys.path.append('more')"
    path, before = write(tmp_path / "back.py", MEMORY, top=top), (Path.cwd(), sys.path[:], sys.argv)
    with command_scope():
        select = locate(str(path)).select
        assert inspect.getfile(select) == str(path) and not hasattr(select, "__wrapped__")
        assert Path.cwd() == tmp_path
    assert (Path.cwd(), sys.path, sys.argv) == before and "level" not in sys.modules


def test_a_memory_and_a_generator_keep_their_own_modules(memreel, job, tmp_path):
    write(tmp_path / "theirs/level.py", "LEVEL = 50")
    write(tmp_path / "mine/level.py", "LEVEL = 1")
    write(tmp_path / "theirs/grey.py", GENERATOR, **IMPORTS["in the constructor"])
    write(tmp_path / "mine/back.py", MEMORY, top="import level")
    memreel(*job, "generator=theirs/grey.py", "memory=mine/back.py", "seed=1,2")
    for run in find_runs("a"):
        assert run.records[2].references[0].shot == 1
        assert abs(run.clip(2).frames([0])[0].getpixel((0, 0))[0] - 50) < 3


def test_a_late_import_of_a_name_that_two_folders_have_is_refused(memreel, job, tmp_path):
    for folder, level in (("v1", 1), ("v2", 2)):
        write(tmp_path / folder / "level.py", f"LEVEL = {level}")
        write(tmp_path / folder / "back.py", MEMORY, call="import level")
    said = memreel(*job, NOISE, "memory=v1/back.py,v2/back.py", ok=False).err
    assert "imports `level`" in said and "memory=process" in said
    assert not any(run.records for run in find_runs("a"))
    memreel(*job, NOISE, "memory=v2/back.py", "out=b")
    assert find_runs("b")[0].records[2].references[0].shot == 0


def test_relative_paths_hold_when_a_plug_in_changes_directory_at_import(memreel, job, tmp_path):
    moving = "import level; os.chdir(os.path.dirname(__file__))"
    write(tmp_path / "mine/steps.txt", "1")
    write(tmp_path / "mine/level.py", "LEVEL = 1")
    write(tmp_path / "mine/back.py", MEMORY, top=moving, call="open('steps.txt').read()")
    memreel(*job, NOISE, "memory=mine/back.py", "seed=1,2")
    assert all(run.finished for run in find_runs(tmp_path / "a")) and Path.cwd() == tmp_path
    assert not {"a", "runs"} & {*os.listdir(tmp_path / "mine")}  # noqa: PTH208

    write(tmp_path / "theirs/grey.py", GENERATOR, top="os.chdir(os.path.dirname(__file__))")
    refusal = memreel(*job, "generator=theirs/grey.py", "memory=mine/back.py", ok=False)
    assert "different directories" in refusal.error and "process" in refusal.error


def test_a_plug_in_cannot_end_the_command_as_a_success(memreel, job, tmp_path):
    write(tmp_path / "back.py", MEMORY, call="sys.exit(0)")
    assert "back.py, line 8" in memreel(*job, NOISE, "memory=back.py", ok=False).error
