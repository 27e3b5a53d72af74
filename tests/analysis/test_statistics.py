import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.rates.counts import Counts
from analysis.revisit.definitions import definition
from analysis.stats import bootstrap, estimates, marks
from analysis.stats.intervals import Resampler
from analysis.stats.power import sample_size
from analysis.stats.summary import Comparison
from benchmarks.coverage import WORLDS, World, coverage


def summarise(counts, protocol):
    baselines = dict.fromkeys(counts.keys() - {"none"}, "none")
    return Comparison(counts, baselines, Resampler(protocol)).summary(with_holm=True)


@pytest.mark.parametrize("key", ["memory_revisit_fidelity", "identity_similarity"])
def test_a_scores_interval_stays_on_its_scale(key):
    cells = {str(s): {"": Counts({key: (value, 1)})} for s, value in enumerate((0.7, 0.95, 0.99))}
    resampler = Resampler(definitions={key: metric} if (metric := definition(key)) else {})
    bounds = resampler.interval(resampler.rates(cells, [key])[key])
    assert 0 < bounds["lo"] < 0.88 and bounds["hi"] == 1


def test_the_papers_test_vector():
    draws = np.vstack([*bootstrap.story_draws(30, 2000, 300)])
    assert (draws[0, :5].tolist(), draws[-1, -3:].tolist()) == ([10, 4, 24, 16, 3], [27, 20, 27])
    assert draws.sum() == 870_805


@given(st.integers(1, 70), st.integers(1, 50))
def test_draws_equal_random_choice(stories, draws):
    roll = random.Random(20260925)
    expected = [[roll.choice(range(stories)) for _ in range(stories)] for _ in range(draws)]
    assert np.vstack([*bootstrap.story_draws(stories, draws, 7)]).tolist() == expected


def random_counts(seed, stories, gain=0.1):
    roll, counts = random.Random(seed), {"none": {}, "memory": {}}
    for story in range(stories):
        total, rate = roll.randint(20, 200), roll.uniform(0.3, 0.7)
        for name, lift in (("none", 0), ("memory", gain)):
            cell = Counts(recall=(round(total * (rate + lift + roll.gauss(0, 0.05))), total))
            cell["avoid_ok"] = (roll.randint(0, story % 4), story % 4)
            counts[name][f"s{story}"] = {"": cell}
    return counts


@pytest.mark.parametrize("stories", [3, 12, 30])
def test_the_papers_intervals_equal_a_literal_bootstrap(stories):
    counts = random_counts(stories, stories)
    names, roll = sorted(counts["none"]), random.Random(20260925)
    draws = [[roll.choice(names) for _ in names] for _ in range(2000)]

    def gap(metric, chosen):
        cells = [[counts[arm][story][""][metric] for story in chosen] for arm in ("memory", "none")]
        (a, b), total = [sum(h for h, _ in arm) for arm in cells], sum(t for _, t in cells[0])
        return a / total - b / total if total else None

    found = summarise(counts, "paper")["diff"]["memory"]
    for metric in ("recall", "avoid_ok"):
        values = sorted(value for draw in draws if (value := gap(metric, draw)) is not None)
        low, high = values[int(0.025 * len(values))], values[int(0.975 * len(values)) - 1]
        expected = {"diff": gap(metric, names), "lo": low, "hi": high}
        assert found[metric] == pytest.approx(expected, abs=1e-11)


def test_the_papers_seeds_are_resampled_within_stories_and_stay_paired():
    def counts(lifts):
        cells = {
            str(seed): Counts(recall=(20 * seed + lift, 100)) for seed, lift in enumerate(lifts)
        }
        return {f"s{story}": cells for story in range(10)}

    arms = {"none": counts([0, 0, 0]), "steady": counts([5, 5, 5]), "erratic": counts([0, 0, 15])}
    diff = summarise(arms, "paper")["diff"]
    assert diff["steady"]["recall"] == {"diff": 0.05, "lo": 0.05, "hi": 0.05}
    assert diff["erratic"]["recall"]["lo"] < 0.035 and diff["erratic"]["recall"]["hi"] > 0.065


def test_the_papers_marks_need_ten_stories_and_holm_has_the_draws_it_needs():
    few = random_counts(0, 9, 0.2)
    assert summarise(few, "paper")["marks"]["memory"]["recall"] == {"paper": ""}
    assert summarise(few, "memreel")["marks"]["memory"]["recall"]["holm"] == "+"
    counts = random_counts(0, 12, 0.2)
    counts |= {f"copy{i}": counts["memory"] for i in range(40)}
    found = summarise(counts, "paper")
    assert found["holm"]["contrasts"] == 82 and 2 / found["holm"]["n_boot"] < 0.05 / 82
    assert found["marks"]["memory"]["recall"]["holm"] == "+"
    assert marks.mark_of(0.0, 0.1) == marks.mark_of(-0.1, 0.0) == ""


def test_holm_on_a_worked_case():
    adjusted = marks.holm({"a": 0.04, "b": 0.01, "c": 0.03, "d": 0.6})
    assert adjusted == pytest.approx({"b": 0.04, "c": 0.09, "a": 0.09, "d": 0.6})


def test_the_papers_interval_covers_little_at_six_stories_and_enough_at_thirty():
    assert 0.78 < coverage(World(), 6, 500, "paper").of_difference < 0.89
    assert 0.90 < coverage(World(), 30, 500, "paper").of_difference < 0.97


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("stories", [3, 10])
def test_the_default_interval_covers_and_is_not_much_wider_than_the_jackknifes(world, stories):
    found = coverage(WORLDS[world], stories, 500)
    # 93%, less twice the error of 500 studies.
    assert min(found.of_difference, found.of_rate) > 0.907 and found.width <= 1.15


def test_small_estimators_on_worked_cases():
    assert estimates.wilson(7, 20) == pytest.approx((0.1812, 0.5671), abs=1e-4)
    pairs = [(True, True)] * 20 + [(True, False)] * 5 + [(False, True)] * 10 + [(False, False)] * 15
    assert (estimates.agreement(pairs)["agree"], estimates.agreement(pairs)["kappa"]) == (0.7, 0.4)
    assert estimates.auc([3, 2, 2], [2, 1]) == 5 / 6
    assert estimates.best_threshold([0.4, 0.9], [0.1, 0.5]) == 0.4
    # A per-story spread of 0.1 and an effect of 0.05 need 34 stories, by Cohen's tables.
    assert sample_size(0.1**2, np.inf, 0.05) == 34
    assert 34 < sample_size(0.1**2, 30, 0.05) < 37 and sample_size(0.1**2, 2, 0.05) > 70


CSV = """condition,story,metric,hits,total
none,a,recall,1,4
none,b,recall,2,6
m,a,recall,3,4
m,b,recall,3,6
"""


def test_a_counts_file_and_its_frozen_json_give_one_result(memreel, tmp_path):
    messy = "Analysis\r\n\r\n" + CSV.replace(",", ";").replace("\n", "\r\n;;;;\r\n").replace(
        "none;b;recall", "None;B;Recall"
    )
    (tmp_path / "c.csv").write_text(messy.replace("m;b", "m;B"), "utf-8-sig")
    memreel("analyze", "c.csv", "--protocol", "paper", "--json", "one.json")
    memreel("analyze", "one.json", "--protocol", "paper", "--json", "two.json")
    one, two = (json.loads((tmp_path / name).read_text()) for name in ("one.json", "two.json"))
    assert one == two and one["diff"]["m"]["recall"] == {
        "diff": 0.3,
        "lo": round(1 / 6, 12),
        "hi": 0.5,
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("m,c,recall,1,2", "none lacks recall for story c"),
        ("m,a,recall,1,2", "line 6: this row repeats"),
        ("m,a,precision,3,2", "between 0 and the total"),
        ('m,a,precision,1,"1,200"', "thousands separator"),
        ("m,a,precision,,2", "hits is empty"),
    ],
)
def test_bad_counts_are_refused(memreel, tmp_path, row, message):
    (tmp_path / "c.csv").write_text(CSV + row)
    assert message in memreel("analyze", "c.csv", ok=False).error
