"""Labels on a sample take the judge's error out."""

import csv
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.judges.answers import blind_code
from analysis.judges.samples import systematic_sample
from analysis.judges.verdicts import read_verdicts
from analysis.rates.outcomes import seen_in
from benchmarks.correction import coverage
from testbed import find_runs
from testbed.judge import Subject
from tests.support.runs import analysis


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def label(path, answer, clips=None):
    rows = read(path)
    chosen = list(dict.fromkeys(row["clip"] for row in rows))[:clips]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(r | {"present": answer(r) if r["clip"] in chosen else ""} for r in rows)
    return ["judge=answers", f"judge.path={path}"]


def missed_in(study, rows, condition):
    """The required characters and props that `exact` missed in a sheet's clips."""
    codes, missed = {row["condition"] for row in rows}, 0
    for run in find_runs(study / condition):
        verdicts = read_verdicts(run, analysis(study)["judge_details"]["label"]).by_subject
        for shot in (r.shot for r in run.records if blind_code(run, r.shot) in codes):
            gold, seen = run.story.gold, seen_in(verdicts[Subject(shot=shot)])
            cast = (e.eid for e in gold.segments[shot].cast)
            missed += sum(gold.entities[e].kind != "location" and e not in seen for e in cast)
    return missed


@given(st.integers(1, 40), st.integers(1, 40))
def test_every_clip_has_the_same_chance(count, size):
    size = min(size, count)
    draws = [systematic_sample(count, size, start) for start in range(count)]
    assert all(len(set(draw)) == size for draw in draws)
    assert Counter(p for draw in draws for p in draw) == dict.fromkeys(range(count), size)


def test_a_story_of_a_corrected_report_has_the_judges_own_rates(memreel, study, visit, tmp_path):
    memreel("sheet", study, "--sample", 26, "--out", "labels")
    memreel("score", study, *label(tmp_path / "labels/sheet.csv", lambda row: "no"))
    memreel("report", study, "--correct-with", "answers")
    assert "Recall (corrected)" in visit(study).locator("#headline table").inner_text()
    memreel("analyze", study, "--judge", "exact")
    hits, total = analysis(study)["counts"]["none"]["last_ferry"]["2026"]["recall"]
    table = visit(study, "story=last_ferry").locator("#headline table").inner_text()
    assert f"{hits / total:.3f} {hits} of {total}" in table and "corrected" not in table


def test_each_label_counts_by_its_inverse_probability(memreel, study, tmp_path):
    memreel("sheet", study, "--sample", 26, "--out", "labels")
    rows = read(sheet := tmp_path / "labels/sheet.csv")
    assert len(list(tmp_path.glob("labels/clips/*"))) == 26
    assert {row["probability"] for row in rows} == {"0.5"} and "recency" not in sheet.read_text()
    memreel("score", study, *label(sheet, lambda row: "yes"))
    assert "Corrected with answers" in memreel("analyze", study, "--correct-with", "answers").out
    found = analysis(study)
    assert found["corrected"]["labelled"] == {"none": 13, "recency_b3": 13}
    for name, stories in found["counts"].items():
        hits, total = map(sum, zip(*(s["2026"]["recall"] for s in stories.values()), strict=True))
        expected = (hits + 2 * missed_in(study, rows, name)) / total
        assert found["corrected"]["point"][name]["recall"] == pytest.approx(expected)
        assert found["point"][name]["recall"] == pytest.approx(hits / total) != expected
    assert "state_change" not in found["corrected"]["point"]["none"]
    memreel("share", study, "--out", "copy")
    memreel("analyze", "copy", "--correct-with", "answers")
    assert analysis("copy")["corrected"] == found["corrected"]


def test_labels_on_everything_give_their_own_rates(memreel, study, tmp_path):
    memreel("sheet", study, "--out", "labels")
    judge = label(tmp_path / "labels/sheet.csv", lambda r: "yes" if r["clip"][-5] < "8" else "no")
    memreel("score", study, *judge)
    memreel("analyze", study, "--judge", "answers")
    own = analysis(study)["point"]
    memreel("analyze", study, "--correct-with", "answers", "--save")
    for name, rates in analysis(study)["corrected"]["point"].items():
        assert rates == pytest.approx({metric: own[name][metric] for metric in rates})


def test_a_partial_sample_is_named_and_others_are_refused(memreel, study, tmp_path):
    memreel("sheet", study, "--sample", 20, "--out", "labels")
    judge = label(tmp_path / "labels/sheet.csv", lambda row: "no", clips=12)
    assert "only partly labelled" in memreel("score", study, *judge).err
    job = ["analyze", study, "--correct-with", "answers"]
    assert "Only 12 of the 20 sampled clips" in memreel(*job).out
    memreel("rollout", f"like={study}", "memory=bm25")
    memreel("score", study)
    assert "drawn without clips of bm25_b3" in memreel(*job, ok=False).error
    memreel(*job, "--conditions", "none,recency_b3")
    for folder in list(study.rglob("samples")):
        shutil.rmtree(folder)
    assert "not a random sample" in memreel(*job, ok=False).error


def test_few_labels_leave_the_judges_error_uncertain(memreel, study, tmp_path):
    memreel("analyze", study)
    exact = analysis(study)["judge_details"]["label"]
    seen = {
        blind_code(run, subject.shot): seen_in(verdict)
        for run in find_runs(study)
        for subject, verdict in read_verdicts(run, exact).by_subject.items()
    }
    memreel("sheet", study, "--sample", 50, "--out", "labels")

    def corrected(clips):
        def as_the_judge(row):
            return "yes" if row["entity_id"] in seen[row["condition"]] else "no"

        memreel("score", study, *label(tmp_path / "labels/sheet.csv", as_the_judge, clips))
        memreel("analyze", study, "--correct-with", "answers", "--save")
        found = analysis(study)["corrected"]
        return found["point"], found["interval"]["none"], found["stories_needed"]["stories"]

    (point, few, needed), (same_point, many, fewer_needed) = corrected(6), corrected(None)
    assert point == same_point
    assert few["precision"]["lo"] < many["precision"]["lo"] - 0.1
    assert needed["recency_b3"]["precision"] > fewer_needed["recency_b3"]["precision"]


def test_the_corrected_interval_covers_where_the_judges_does_not():
    assert coverage(0, 100)[0] < 0.1 and coverage(200, 600)[0] >= 0.93
