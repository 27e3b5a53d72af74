"""Studies that are shared, and joined."""

import shutil

from testbed import find_runs
from tests.support.runs import analysis


def test_a_copy_is_analysed_alike_and_knows_what_it_is(memreel, study, tmp_path):
    memreel("analyze", study)
    memreel("share", study, "--out", "copy")
    assert not [p for p in tmp_path.glob("copy/*/*/seed_*/**/*") if p.suffix in (".mp4", ".png")]
    assert "missing" not in memreel("analyze", "copy").err
    assert analysis("copy") == analysis(study)
    assert "without clips" in memreel("status", "copy").out
    for words in (["rollout", "like=copy"], ["film", "copy"], ["sheet", "copy"]):
        assert "is a shared copy" in memreel(*words, ok=False).error
    assert "not empty" in memreel("share", study, "--out", "copy", ok=False).error


def test_equal_runs_count_once(memreel, study, tmp_path):
    memreel("analyze", study)
    other = shutil.copytree(study, tmp_path / "other")
    shutil.rmtree(study / "recency_b3/last_ferry")
    shutil.rmtree(other / "recency_b3/honey_feud")
    shutil.rmtree(study / "none/last_ferry/seed_2026/verdicts")
    memreel("analyze", study, other, "--json", "joined/analysis.json")
    assert analysis("joined") == analysis(study)


def test_runs_that_clash_are_named(memreel, study):
    job = ["stories=last_ferry", "shots=2", "video.frames=3", "out=other"]
    memreel("rollout", *job)
    error = memreel("analyze", study, "other", ok=False).error
    assert "other/none/last_ferry" in error and "video.fps is 1 and" in error
    shutil.rmtree("other")
    shutil.copytree(study, "other")
    (run, *_) = find_runs("other")
    log = run.folder / "shots.jsonl"
    log.write_text(log.read_text().replace(run.clip(4).sha256, "0" * 64))
    assert "clips differ from shot 4 on" in memreel("analyze", study, "other", ok=False).error
