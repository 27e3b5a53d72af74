"""Whose code a run holds, and what happens when that code changes or misbehaves."""

import json
import shutil
import subprocess
import sys
import textwrap

import pytest

from memreel.common.errors import PACKAGES
from testbed import find_runs
from tests.support.data import ROOT, prompts_file, skeleton, write_json
from tests.support.runs import NOISE, analysis, records

MEMORY = """
    from testbed import Reference
    from utils import STEPS

    class Back:
        def __init__(self, cache=0):
            pass

        def select(self, shot, budget):
            return [Reference(max(0, shot.index - STEPS), 0)] if shot.index else []

        def observe(self, shot, clip):
            pass
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def plug_in(folder, steps):
    write(folder / "utils.py", f"STEPS = {steps}")
    return write(folder / "back.py", MEMORY)


@pytest.fixture
def job(tmp_path):
    return ["rollout", NOISE, f"stories={prompts_file(tmp_path, 4)}", "out=a"]


def last_sources(out):
    return sorted(run.records[-1].references[0].shot for run in find_runs(out))


def test_comments_change_nothing_and_a_helpers_constant_does(memreel, job, tmp_path):
    path = plug_in(tmp_path / "mine", 1)
    job.append(f"memory={path}")
    memreel(*job, "shots=2")
    path.write_text(f'"""Mine."""\n# A remark\n{path.read_text()}')
    assert "1 shot made" in memreel(*job, "shots=3").err
    write(tmp_path / "mine/utils.py", "STEPS = 2")
    assert "other references, first for shot 2" in memreel(*job, ok=False).error
    assert "refused" in memreel(*job, "--dry-run", ok=False).out
    assert "4 shots to make" in memreel(*job, "overwrite=true", "--dry-run").out
    assert next(tmp_path.glob("a/*/*/*/source/memory/utils.py")).read_text() == "STEPS = 1"
    assert "from shot 3 on" in memreel(*job, "adopt=true").err
    assert "other references" in records(find_runs("a")[0].folder)[3]["changes"][0]
    assert "0 shots made" in memreel(*job).err


def test_two_plug_ins_of_one_name_keep_their_own_helpers(memreel, job, tmp_path):
    memreel(*job, "-m", f"memory={plug_in(tmp_path / 'v1', 1)},{plug_in(tmp_path / 'v2', 3)}")
    assert last_sources("a") == [0, 2]


def test_a_setting_named_like_one_of_ours_still_tells_conditions_apart(memreel, job, tmp_path):
    memreel(*job, "-m", f"memory={plug_in(tmp_path, 1)}", "memory.cache=1,2")
    assert len(find_runs("a")) == 2


def test_the_last_word_wins(memreel, job, tmp_path):
    memreel(*job, f"memory={plug_in(tmp_path, 1)}", "memory=recency", "shots=1")
    assert [run.manifest.memory for run in find_runs("a")] == ["recency"]


def test_a_users_experiment_preset_is_swept(memreel, job, tmp_path):
    preset = "# @package _global_\nhydra: {sweeper: {params: {seed: '1,2', budget: '1,2'}}}"
    write(tmp_path / "mine/experiment/grid.yaml", preset)
    words = ["memory=recency", "--config-dir", "mine", "-m", "+experiment=grid", "--dry-run"]
    assert "4 jobs" in memreel(*job, *words).out


@pytest.mark.integration
def test_an_edit_inside_a_clone_is_refused_if_it_changes_results(job, tmp_path):
    for package in (*PACKAGES, "conf"):
        shutil.copytree(ROOT / package, tmp_path / "clone" / package)

    def python(*words):
        command = [sys.executable, *map(str, words)]
        return subprocess.run(command, cwd=tmp_path / "clone", capture_output=True, text=True)

    def edit(name, old, new):
        path = tmp_path / "clone" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    job = [
        "-m",
        "memreel.cli",
        "rollout",
        *job[2:],
        "memory=recency",
        "video.frames=3",
        "video.fps=1",
    ]
    assert python(*job, "shots=2").returncode == 0
    edit("memories/recency.py", "The newest", "The latest")
    edit("generators/pan.py", "rng", "dice")
    assert "1 shot made, 2 kept" in python(*job, "shots=3").stderr
    edit("generators/pan.py", "uniform(0.2, 0.8)", "uniform(0.0, 0.1)")
    assert "shot 2 now renders differently" in python(*job).stderr
    edit("memories/recency.py", "[: -budget - 1 : -1]", "[:budget]")
    assert "other references, first for shot 1" in python(*job).stderr
    assert "1 shot made, 3 kept" in python(*job, "adopt=true").stderr


def test_code_that_differs_within_a_study_is_named_in_the_analysis(memreel, tmp_path):
    story = write_json(tmp_path / "tale.json", skeleton())
    job = ["rollout", f"memory={plug_in(tmp_path, 1)}", f"stories={story}", "video.frames=2"]
    memreel(*job, "budget=1")
    memreel(*job, "budget=2", "shots=3")
    plug_in(tmp_path, 2)
    memreel(*job, "budget=2", "adopt=true")
    memreel(*job, "budget=3")
    memreel("score")
    shown = memreel("analyze", "runs/default").out
    assert "back_b1 and back_b3 ran two versions" in shown and "at shot 3" in shown


def test_a_condition_added_after_a_new_setting_is_paired(memreel, study):
    for path in study.glob("none/*/*/manifest.json"):
        manifest = json.loads(path.read_text())
        del manifest["identity"]["generator.video.zoom"]
        write_json(path, manifest | {"at_default": []})
    memreel("analyze", study)
    assert "recency_b3" in analysis(study)["diff"]


def test_research_code_may_change_directory_and_parse_arguments(memreel, job, tmp_path):
    code = """
        import argparse, os
        import numpy as np
        from testbed import Rendering

        argparse.ArgumentParser().parse_args()

        class Lazy:
            def generate(self, prompt, references, seed):
                os.chdir(os.path.dirname(__file__))
                return Rendering(np.full((2, 8, 8, 3), int(open("grey").read()), np.uint8), 2)
    """
    write(tmp_path / "repo/grey", "99")
    memreel(*job, f"generator={write(tmp_path / 'repo/lazy.py', code)}")
    assert find_runs(tmp_path / "a")[0].finished and not list(tmp_path.glob("repo/**/*.mp4"))


def test_state_without_restore_is_saved_and_a_resume_replays(memreel, job, tmp_path):
    code = """
        class Tally:
            seen = 0
            def select(self, shot, budget): return []
            def observe(self, shot, clip): self.seen += 1
            def state(self): return self.seen
    """
    job.append(f"memory={write(tmp_path / 'stats.py', code)}")
    memreel(*job, "shots=2")
    memreel(*job)
    assert [record.memory_state for record in find_runs("a")[0].records] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("torch.rand(2, 8, 8, 3, requires_grad=True).bfloat16(), np.float32(2)", None),
        ("frames, 2, keyframe=frames[0], report={'a': np.float32(1)}", None),
        ("frames.transpose(0, 3, 1, 2), 2", "shapes.py, line 5"),
        ("frames, 'fast'", "shapes.py, line 5"),
        ("{}['frames'], 2", "shapes.py, line 8"),
    ],
)
def test_an_odd_result_is_converted_or_refused_at_once(memreel, job, tmp_path, returned, message):
    code = f"""
        import numpy as np, torch
        from testbed import Rendering
        class Shapes:
            def generate(self, prompt, references, seed):
                open("calls", "a").write("x")
                frames = np.full((2, 8, 8, 3), 99, np.uint8)
                return Rendering({returned})
    """
    path = write(tmp_path / "shapes.py", code)
    result = memreel(*job, f"generator={path}", "shots=1", ok=not message)
    assert (tmp_path / "calls").read_text() == "x" and (message or "1 shot made") in result.err


@pytest.mark.parametrize(
    "prompts",
    [
        ["红色的灯笼挂在门口", "小猫睡觉", "大雨落下", "他提起红色的灯笼"],
        ["Красный фонарь висит", "Кошка спит", "Идёт дождь", "Он берёт красный фонарь"],
    ],
)
def test_bm25_reads_any_script(memreel, job, tmp_path, prompts):
    write(tmp_path / "plain.txt", "\n".join(prompts))
    memreel(*job, "memory=bm25", "budget=1")
    assert last_sources("a") == [0]
