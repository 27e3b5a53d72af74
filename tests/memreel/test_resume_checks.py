"""What a resume checks by running code again, and what it promises beforehand."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from adapters.plugins import sources
from generators import Pan
from memories import Recency
from memreel.rollouts import job as job_module
from testbed import find_runs
from testbed.store import writer
from tests.support.data import ROOT, prompts_file, write_json
from tests.support.runs import NOISE

BY_WORDS = """
import pathlib
from memreel import Reference

class ByWords:
    def __init__(self):
        self.last = {}
    def select(self, shot, budget):
        return [Reference(self.last[w], 0) for w in set(shot.prompt.split()) if w in self.last][:1]
    def observe(self, shot, clip):
        self.last[shot.prompt.split()[0]] = shot.index
"""
FICKLE = """
import numpy as np
from memreel import Rendering

class Fickle:
    def generate(self, prompt, references, seed):
        return Rendering(np.random.default_rng().random((2, 8, 8, 3)), 2)
"""


@pytest.fixture
def job(tmp_path):
    story = prompts_file(tmp_path, 4)
    return ["rollout", "memory=recency", "budget=1", f"stories={story}", "out=a"]


@pytest.fixture
def painted(job):
    return [*job, "video.frames=2", "video.fps=1"]


def upgrade(study="a"):
    """Make a study look as if other generator code had rendered it."""
    for path in Path(study).rglob("manifest*.json"):
        manifest = json.loads(path.read_text())
        write_json(path, manifest | {"code": manifest["code"] | {"generator": ["earlier"]}})


def patch_pan(monkeypatch, noise):
    animate = Pan.animate

    def with_noise(*arguments):
        rendering = animate(*arguments)
        rendering.frames[:, :64, :64] = noise()
        return rendering

    monkeypatch.setattr(Pan, "animate", with_noise)


def test_a_memory_that_iterates_over_a_set_resumes_in_another_process(tmp_path):
    words = [f"word{number}" for number in range(9)]
    lines = (" ".join([word, *words]) for word in words)
    (tmp_path / "tale.txt").write_text("\n".join(lines))
    (tmp_path / "by_words.py").write_text(BY_WORDS)

    def roll_out(shots, hash_seed):
        command = [sys.executable, ROOT / "rollout.py", NOISE, "memory=by_words.py"]
        command += ["stories=tale.txt", f"shots={shots}"]
        environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    roll_out(7, hash_seed=11)
    said = roll_out(8, hash_seed=12).stderr
    assert "1 shot made, 7 kept" in said and "Sort any set" in said
    (tmp_path / "by_words.py").write_text(BY_WORDS.replace("import pathlib", ""))
    assert "picks other references" in roll_out(9, hash_seed=13).stderr


def test_an_upgrade_that_changes_no_result_resumes_unrecorded(memreel, painted):
    memreel(*painted, "shots=2")
    upgrade()
    assert "check the upgraded generator" in memreel(*painted, "--dry-run").out
    assert "2 shots made, 2 kept" in memreel(*painted).err
    assert not find_runs("a")[0].manifest.changes


def test_an_upgrade_that_changes_results_is_refused_as_promised(
    memreel, painted, monkeypatch, tmp_path
):
    memreel(*painted, "shots=3")
    upgrade()
    patch_pan(monkeypatch, lambda: 200)
    assert "shot 2 now renders differently" in memreel(*painted, ok=False).error
    story = tmp_path / "plain.txt"
    story.write_text(story.read_text().replace("number 2", "number two"))
    assert "or every shot" in memreel(*painted, ok=False).error


def test_a_generator_that_is_not_deterministic_goes_on_after_an_upgrade(
    memreel, painted, monkeypatch, tmp_path
):
    patch_pan(monkeypatch, lambda: np.random.default_rng().integers(0, 255, (64, 64, 3)))
    memreel(*painted, "shots=3")
    upgrade()
    story = tmp_path / "plain.txt"
    story.write_text(story.read_text().replace("number 2", "number two"))
    assert "sets aside 1 shot from shot 2" in memreel(*painted, ok=False).error
    assert "2 shots made, 2 kept" in memreel(*painted, "overwrite=true").err
    (change,) = find_runs("a")[0].manifest.changes
    assert (change.shot, change.what) == (2, "Memreel's generator code changed")


def test_a_new_declared_version_is_another_generator(memreel, painted, monkeypatch):
    memreel(*painted, "shots=1")
    monkeypatch.setattr(Pan, "code_version", 2, raising=False)
    assert "video.code_version" in memreel(*painted, ok=False).error


def test_only_the_files_in_use_are_hashed(monkeypatch):
    hashed = []
    monkeypatch.setattr(sources, "hash_file", lambda path: hashed.append(path) or "")
    sources.builtin_code_hash.__wrapped__((Pan, Recency))
    names = {path.relative_to(ROOT).as_posix() for path in hashed}
    assert {"generators/pan.py", "memories/history/stills.py"} <= names
    assert not names & {"generators/wan.py", "generators/flux.py", "memories/bm25.py"}


@pytest.mark.parametrize(("memory", "fewest", "most"), [("recency", 1, 3), ("none", 1, 1)])
def test_a_dry_run_counts_the_shots_that_a_lost_clip_may_cost(
    memreel, job, tmp_path, memory, fewest, most
):
    (tmp_path / "fickle.py").write_text(FICKLE)
    job += ["generator=fickle.py", f"memory={memory}"]
    memreel(*job)
    find_runs("a")[0].clip(1).path.unlink()
    count = f"{fewest} to {most}" if fewest < most else most
    assert f" {count} of 4 shots to make" in memreel(*job, "--dry-run").out
    assert f": {most} shot" in memreel(*job).err


def test_a_job_is_prepared_once_and_its_resume_is_planned_twice(memreel, job, monkeypatch):
    calls = Counter()

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: calls.update([name]) or original(*a, **k))

    count(job_module, "plan_resume")
    count(writer, "plan_resume")
    count(job_module.PreparedJob, "reload")
    count(Recency, "__init__")
    memreel(*job, NOISE, "shots=2")
    assert calls == {"reload": 1, "__init__": 1, "plan_resume": 1}
    calls.clear()
    memreel(*job, NOISE)
    assert calls == {"reload": 1, "__init__": 1, "plan_resume": 2}


def test_like_lays_a_commands_settings_over_the_stored_config(memreel, painted):
    memreel(*painted, "video.zoom=1.3", "shots=1")
    memreel("rollout", "like=a", "memory=bm25", "video.frames=3", "out=b")
    memreel("rollout", "like=b", "memory=none", "out=c")
    for study in "bc":
        (run,) = find_runs(study)
        video = run.manifest.config["generator"]["video"]
        assert (video["zoom"], video["frames"], run.manifest.generator) == (1.3, 3, "cutout+pan")
    assert "stepz" in memreel("rollout", "like=a", "video.stepz=3", "out=d", ok=False).error
