"""Released systems, through a stand-in for their scripts."""

import shutil
import sys

import numpy as np
import pytest

from adapters.foreign.systems import PRESETS
from testbed import find_runs
from testbed.disk.files import write_text
from tests.support.chat_server import everyone_present, serving
from tests.support.data import ROOT
from tests.support.runs import clips_below


@pytest.fixture
def options(tmp_path):
    checkout = tmp_path / "their code"
    for preset in PRESETS.values():
        write_text(
            checkout / preset.script, (ROOT / "tests/support/stand_in_system.py").read_text()
        )
        write_text(checkout / preset.config, "generator_ckpt: base.pt\nseed: 1\n")
    write_text(checkout / "base.pt", "weights")
    return ["--checkout", checkout, "--python", sys.executable, "--out", "out"]


@pytest.mark.parametrize("name", PRESETS)
def test_shots_are_cut_at_the_true_frames(memreel, options, name):
    memreel("system", name, *options, "--stories", "last_ferry", "--shots", 3)
    (run,) = find_runs("out")
    assert [record.frame_count for record in run.records] == [81, 84, 84]
    for shot in range(3):
        greys = [np.mean(frame) for frame in run.clip(shot).frames([0, 99])]
        assert greys == pytest.approx([40 * shot + 30] * 2, abs=4)
    with serving(everyone_present) as server:
        memreel("score", "out", "judge=vlm", f"judge.url={server.url}", "judge.frames=1")
    assert f"{name} (whole system)" in memreel("analyze", "out").out


def test_a_crash_loses_no_finished_story(memreel, options, tmp_path):
    for name in "abc":
        write_text(tmp_path / f"stories/{name}.txt", f"story {name}\ngoes on")
    job, checkout = ["system", "memflow", *options, "--stories", "stories"], options[1]
    write_text(checkout / "crash", "story b")
    said = memreel(*job, ok=False)
    assert "CUDA out of memory" in said.err and "Unfinished: b." in said.error
    (checkout / "crash").unlink()
    (tmp_path / "out/memflow/a/seed_2026/shots/0001/clip.mp4").unlink()
    memreel(*job)
    assert (checkout / "played").read_text().split()[1::2] == [*"abcb"]
    assert all(run.finished and not run.missing_clips for run in find_runs("out"))

    clips = clips_below(tmp_path / "out")
    shutil.rmtree(tmp_path / "out/memflow/a/seed_2026/system")
    (tmp_path / "out/memflow/a/seed_2026/shots/0001/clip.mp4").unlink()
    memreel(*job)
    assert list(tmp_path.glob("out/memflow/a/*/set_aside/*/0000/clip.mp4"))
    assert clips_below(tmp_path / "out") == clips
    write_text(checkout / "base.pt", "other weights")
    assert "generator_ckpt" in memreel(*job, ok=False).error


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["memflow"], "--shots 48"),
        (["memflow", "--latent-frames", "10"], "multiple of 3"),
        (["longlive_rag"], "no script that takes several prompts"),
    ],
)
def test_what_cannot_work_is_refused_before_it_runs(memreel, options, words, message):
    assert message in memreel("system", *words, *options, "--stories", "bundled", ok=False).error
    assert not (options[1] / "played").exists()
