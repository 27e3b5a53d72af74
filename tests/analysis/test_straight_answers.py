"""`compare`, `best`, and what a sweep found."""

import json
import re
import shutil

import pytest

from benchmarks.best import admitted, advised_power, held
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
    assert found["enough"]["recall"] == [] and "cannot tell which setting is within 0.05" in said
    assert "References delivered" in memreel("tables", "o", "--table", "enough").out
    memreel("figures", "o/analysis.json", "--out", "figures")
    assert [*tmp_path.glob("figures/grid.*")]
    memreel("report", "o")
    assert "stories would show it" in (tmp_path / "o/report/index.html").read_text()


@pytest.mark.parametrize(("others", "stories"), [(1, 3), (2, 30), (5, 10)])
def test_enough_seldom_holds_a_condition_that_is_further_behind(others, stories):
    assert admitted([0.0, *[-0.0501] * others], stories, 300)[0] <= 0.07


def test_enough_holds_the_equals_of_the_best_once_there_are_stories_enough():
    assert admitted([0.0, 0.0, 0.0, -0.15], 100, 5) == (0, 3)


@pytest.mark.parametrize("pilot", [3, 10])
def test_following_the_advice_gives_about_the_stated_power(pilot):
    assert 0.73 < advised_power(pilot, 250)[0] < 0.88


def frozen(memreel, tmp_path, hits, facts=None, *options):
    """Analyse stories of 1,000 cases. `hits` has each condition's in each, `facts` its settings."""
    rows = [f"{n},s{i},recall,{h},1000" for n, own in hits.items() for i, h in enumerate(own)]
    (tmp_path / "c.csv").write_text("\n".join(["condition,story,metric,hits,total", *rows]))
    memreel("analyze", "c.csv", "--json", "first.json")
    document = json.loads((tmp_path / "first.json").read_text())
    for name, own in (facts or {}).items():
        document["conditions"][name] = own | {"settings": {"memory": "m", **own}}
    (tmp_path / "given.json").write_text(json.dumps(document))
    said = memreel("analyze", "given.json", "--json", "found.json", *options).out
    return said, json.loads((tmp_path / "found.json").read_text())


SWEEP = {
    "noisy": [900, 300, 950, 350, 900, 300, 950, 350],
    "close": [690, 680, 685, 690, 680, 688, 684, 691],
    "top": [700, 702, 698, 701, 699, 700, 703, 697],
}
BUDGETS = {"noisy": {"budget": 1}, "close": {"budget": 2}, "top": {"budget": 4}}


def test_noise_keeps_a_setting_from_being_ruled_out_but_never_makes_it_enough(memreel, tmp_path):
    said, found = frozen(memreel, tmp_path, SWEEP, BUDGETS)
    assert "noisy" in found["best"]["recall"] and "noisy" not in found["enough"]["recall"]
    # For all that these stories show, the noisy one may be far ahead of the others.
    assert found["enough"]["recall"] == [] and "cannot tell which setting" in said
    assert int(re.search(r"about ([\d,]+) stories", said)[1].replace(",", "")) > 300

    said, found = frozen(memreel, tmp_path, SWEEP | {"noisy": [500] * 8}, BUDGETS)
    gap = found["behind"]["recall"]["close"]
    assert found["enough"]["recall"] == ["close", "top"] and found["best"]["recall"] == ["top"]
    assert "within 0.05 of the best Recall is close (Recall 0.686)." in said
    assert "It is 0.014 behind top" in said and f"{gap['lo']:.3f} to {gap['hi']:.3f}." in said
    assert 0 < gap["lo"] < gap["hi"] < 0.05 and "would show it" not in said
    latex = memreel("tables", "found.json", "--format", "latex").out
    assert re.findall(r"textbf\{([\d.]+)", latex) == ["0.700"]


def test_the_effect_says_what_is_enough(memreel, tmp_path):
    said, found = frozen(memreel, tmp_path, SWEEP | {"noisy": [500] * 8}, BUDGETS, "--effect", 0.01)
    assert found["enough"]["recall"] == ["top"] and "is the best itself: top" in said


def test_conditions_are_ranked_within_their_setup(memreel, tmp_path):
    hits = {"a1": [300] * 5, "a2": [400] * 5, "b1": [800] * 5, "b2": [900] * 5}
    facts = {name: {"budget": int(name[1]), "setup": name[0]} for name in hits}
    said, found = frozen(memreel, tmp_path, hits, facts)
    assert found["best"]["recall"] == found["enough"]["recall"] == ["a2", "b2"]
    assert re.search(r"With a: [^.]*0.05[^.]*itself: a2", said)
    assert memreel("tables", "found.json", "--format", "latex").out.count("textbf") == 2


def test_a_tie_is_no_difference_only_if_its_whole_interval_is_within_the_effect(memreel, tmp_path):
    hits = {"none": [500] * 4, "wide": [800, 200, 700, 300], "same": [502, 498, 501, 499]}
    _, found = frozen(memreel, tmp_path, hits)
    wide, same = (memreel("compare", "found.json", name, "none").out for name in ("wide", "same"))
    needed = found["stories_needed"]["stories"]["wide"]["recall"]
    assert "Undecided:" in wide and f"about {needed:,} stories" in wide and needed > 300
    assert "No difference:" in same
    assert "Undecided:" in memreel("compare", "found.json", "same", "none", "--effect", 0.001).out


def test_a_file_of_results_may_be_larger_than_any_input(memreel, tmp_path, monkeypatch):
    frozen(memreel, tmp_path, SWEEP)
    monkeypatch.setattr("memreel.common.user_files.MAX_JSON_VALUES", 100)
    with (tmp_path / "found.json").open("a") as file:
        file.write(" " * 2**26)
    assert "0.700" in memreel("tables", "found.json").out
