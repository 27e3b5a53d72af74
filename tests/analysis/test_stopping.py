"""The jackknife, and the rule that says when a study has its answer."""

import numpy as np
import pytest
from scipy import stats

from analysis.rates.counts import Counts
from analysis.stats.intervals import Resampler
from analysis.stats.sequential import pocock_level
from analysis.stats.summary import Comparison
from benchmarks.coverage import stopping
from stories.readers.load import shuffled
from tests.support.runs import analysis


@pytest.mark.parametrize(
    ("looks", "level"),
    [((9,), 0.05), ((5, 10), 0.0294), ((10, 20, 30), 0.0221), ((4, 8, 12, 16, 20), 0.0158)],
)
def test_pococks_published_levels(looks, level):
    assert pocock_level(looks) == pytest.approx(level, abs=6e-5)


def test_with_stories_of_one_size_the_jackknife_is_the_paired_t_interval():
    hits = np.random.default_rng(0).integers(20, 80, (2, 7))
    ours, theirs = (
        {
            f"s{i}": {"1": Counts(recall=(h, 60)), "2": Counts(recall=(0, 40))}
            for i, h in enumerate(arm)
        }
        | {"no case": {"1": Counts(), "2": Counts()}}
        for arm in hits
    )
    comparison = Comparison({"a": ours, "b": theirs}, {"a": "b"}, Resampler())
    found = comparison.side_results({})["jackknife"]["a"]["recall"]
    expected = stats.ttest_rel(*hits / 100).confidence_interval()
    assert (found["lo"], found["hi"]) == pytest.approx(tuple(expected))


def test_the_levels_hold_in_simulation():
    assert 0.025 < stopping(0, studies=600)[1] < 0.075
    stories, found = stopping(0.1, studies=200)
    assert stories < 13 and found > 0.99


def test_the_first_look_that_is_clear_stops_the_study(memreel, tmp_path):
    def advice(gains, *words):
        names = shuffled(f"s{number}" for number in range(30))
        rows = [
            f"none,{name},recall,50,100\nmine,{name},recall,{50 + gain},100"
            for name, gain in zip(names, gains, strict=False)
        ]
        (tmp_path / "c.csv").write_text("\n".join(["condition,story,metric,hits,total", *rows]))
        options = ["--looks", "10,20,30", "--json", "analysis.json", *words]
        return memreel("analyze", "c.csv", *options).out.splitlines()[-1]

    noise = [5, -5] * 5
    assert "Continue to 10" in advice([9, 11] * 4) and "Continue to 20" in advice(noise + [30] * 9)
    assert "after 20 stories. An estimate that stops a study early runs high" in advice(
        noise + [30] * 10
    )
    assert "is still undecided" in advice(noise * 3)
    assert "after 10 stories" in advice([9, 11] * 5 + [-10] * 10, "--contrast", "mine:recall")
    assert analysis(tmp_path)["jackknife"]["mine"]["recall"].keys() == {"diff", "lo", "hi"}
    assert (
        "--contrast"
        in memreel("analyze", "c.csv", "--looks", "5", "--contrast", "x", ok=False).error
    )


@pytest.mark.parametrize("with_a_case", [0, 2])
def test_a_look_with_too_few_cases_decides_nothing(memreel, tmp_path, with_a_case):
    rows = [
        f"{name},s{story},recall,{hit * (story < with_a_case)},{int(story < with_a_case)}"
        for name, hit in (("none", 0), ("mine", 1))
        for story in range(8)
    ]
    (tmp_path / "c.csv").write_text("\n".join(["condition,story,metric,hits,total", *rows]))
    assert "oo few" in memreel("analyze", "c.csv", "--looks", "4,8").out.splitlines()[-1]
