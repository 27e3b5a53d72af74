"""Each numbered folder holds a study as that format's release stored it. Never edit one."""

import json
import shutil
from pathlib import Path

import pytest

from analysis.revisit.results import read_results
from testbed import find_runs
from testbed.branches.branch import find_branches
from testbed.disk.files import FORMAT
from testbed.store.run import is_intact
from tests.support.runs import analysis


@pytest.fixture(params=range(1, FORMAT + 1))
def stored(request, tmp_path):
    shutil.copytree(Path(__file__).with_name(str(request.param)), tmp_path, dirs_exist_ok=True)
    return tmp_path / "study"


def test_it_opens_whole_and_gives_the_same_numbers(memreel, stored):
    (run,) = find_runs(stored)
    runs = [run, *find_branches(run)]
    assert [len(each.records) for each in runs] == [2, 2, 2]
    assert all(is_intact(each.folder, record) for each in runs for record in each.records)
    frozen, causes = analysis(stored), json.loads((stored / "attribution.json").read_text())
    assert "recency_b1" in memreel("tables", stored / "analysis.json").out
    memreel("analyze", stored)
    for metric, value in frozen["point"]["recency_b1"].items():
        now = analysis(stored)["point"]["recency_b1"][metric]
        assert (now and round(now, 6)) == (value and round(value, 6))
    memreel("attribute", stored)
    assert json.loads((stored / "attribution.json").read_text())["failures"] == causes["failures"]
    assert read_results(stored / "revisit/revisit.json").numbers("memory_return_gate")
    memreel("report", stored)


def test_its_rollout_continues(memreel, stored):
    words = ["memory=recency", "budget=1", "stories=tale.yaml", "video.frames=2", "video.fps=1"]
    assert "1 shot made, 2 kept" in memreel("rollout", *words, "out=study").err
