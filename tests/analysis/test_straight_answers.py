"""`compare`, `best`, and what a sweep found."""

import shutil

import pytest

from benchmarks.best import held
from memreel import Study
from tests.support.runs import analysis


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_compare_gives_the_analysis_numbers_either_way_round_and_writes_nothing(memreel, study):
    before = files_in(study)
    said = memreel("compare", study, "recency", "none").out
    forth, back = Study(study).compare("recency", "none"), Study(study).compare("none", "recency")
    assert files_in(study) == before and said.strip() == str(forth)
    memreel("analyze", study)
    found, change = analysis(study)["diff"]["recency_b3"]["recall"], forth.changes["recall"]
    assert (change.diff, change.lo, change.hi) == (found["diff"], found["lo"], found["hi"])
    mirrored = back.changes["recall"]
    assert (-mirrored.diff, -mirrored.hi) == pytest.approx((change.diff, change.lo))
    assert change.verdict == "gain" or change.stories_needed > 2


def test_compare_works_from_a_frozen_file(memreel, study, tmp_path):
    said = memreel("compare", study, "none", "recency_b3").out
    memreel("analyze", study)
    shutil.copy(study / "analysis.json", tmp_path / "frozen.json")
    shutil.rmtree(study)
    assert memreel("compare", "frozen.json", "none", "recency_b3").out == said
    assert "recency_b3" in memreel("compare", "frozen.json", "none", "mine", ok=False).error
    assert "Name two" in memreel("compare", "frozen.json", "none", "none", ok=False).error


def test_the_best_set_holds_the_best_and_drops_the_clearly_worse():
    assert held([0.0] * 6, 10, 300)[0] >= 0.93
    assert held([0.2, 0.0, 0.0], 10, 20) == (1, 1)


def test_a_sweep_says_what_is_enough(memreel, tmp_path):
    words = ["stories=[last_ferry,honey_feud]", "shots=5", "video.frames=2", "video.fps=1", "out=o"]
    memreel("rollout", "-m", "memory=recency", "budget=1,8", "capacity=1,3", *words)
    memreel("score", "out=o")
    said = memreel("analyze", "o", "--baseline", "recency_b1_c1").out
    found = analysis(tmp_path / "o")
    delivered = {name: cost["references"] for name, cost in found["cost"]["point"].items()}
    assert delivered["recency_b8_c1"] == delivered["recency_b1_c3"] == 0.8
    assert 0.8 < delivered["recency_b8_c3"] < 3
    assert "recency_b1_c1" in found["best"]["recall"]
    assert "The smallest capacity not shown to be worse is 1" in said
    assert "References delivered" in memreel("tables", "o", "--table", "enough").out
    memreel("figures", "o/analysis.json", "--out", "figures")
    assert [*tmp_path.glob("figures/grid.*")]
    memreel("report", "o")
    assert "smallest budget" in (tmp_path / "o/report/index.html").read_text()
