import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from analysis.causes.attribution import STAGES, UNRESOLVED, Trail, stage_of


def attributed(study):
    document = json.loads((study / "attribution.json").read_text())
    found = document["failures"]["told_b3/one/seed_2026"]
    return document, {(f["shot"], f["name"]): (f["stage"], f["references"]) for f in found}


def test_faults_planted_at_each_stage_are_found(memreel, lamps, lamp_judge):
    memreel("attribute", lamps, lamp_judge)
    document, causes = attributed(lamps)
    assert causes == {
        (1, "Blue"): ("keyframe", []),
        (2, "Blue"): ("history", []),
        (3, "Red"): ("selection", []),
        (4, "Red"): ("keyframe", [0]),
        (5, "Red"): ("video", [0]),
        (9, "Red"): ("references", [1]),
        (10, "Red"): ("generator", []),
        (11, "Red"): ("references", [0]),
    }
    stages = document["shares"]["missed"]["told_b3"]["stages"]
    assert (stages["keyframe"]["count"], stages["keyframe"]["value"]) == (4, 0.4)
    assert 0 < stages["keyframe"]["lo"] < 0.2 < 0.6 < stages["keyframe"]["hi"] < 1
    assert stages["judge"]["value"] is None


def test_a_second_judge_exposes_the_first_and_the_report_links_to_the_shots(
    memreel, lamps, lamp_judge, visit
):
    memreel("score", f"out={lamps}", lamp_judge, "questions=paper")
    careless = [lamp_judge, "+judge.blind_to=overlooked"]
    memreel("attribute", lamps, *careless)
    assert attributed(lamps)[1][6, "Red"][0] == "video"
    memreel("attribute", lamps, *careless, "--second-judge", "lamps0")
    assert attributed(lamps)[1][6, "Red"][0] == "judge"

    memreel("report", lamps, "--judge", "lamps1")
    page = visit(lamps)
    page.locator("#causes a[href*='filter=judge']").click()
    expect(page.locator(".shot")).to_have_count(2)
    expect(page.locator(".cause").first).to_contain_text("Red: judge")


def test_exact_sees_only_what_lies_in_a_crop(memreel, study):
    from analysis.judges.roster import shot_question
    from generators import ExactJudge
    from testbed import Run
    from testbed.judge import Subject

    run = Run(study / "recency_b3/honey_feud/seed_2026")
    question = shot_question(run.story.gold, run.story.gold.segments[0], None, "paper")

    def shown(**changes):
        reference = run.records[1].references[0].model_copy(update=changes)
        run.records[1] = run.records[1].model_copy(update={"references": [reference]})
        verdict = ExactJudge().look_up(question, run, Subject(shot=1, reference=0))
        return {run.story.gold.entities[e].name for e, a in verdict.answers.items() if a.present}

    assert shown() == {"Greta", "prize hive", "orchard"}
    assert shown(box=(0, 0, 0.5, 1)) == {"Greta"}
    assert shown(derived=True) == set()


SEEN = st.sampled_from([True, False, None])
TRAILS = st.builds(Trail, SEEN, st.lists(SEEN, max_size=3), SEEN, SEEN, SEEN, st.booleans())


@given(st.sampled_from(list(STAGES)), TRAILS)
def test_an_unsure_answer_is_never_counted_as_a_no(failure, trail):
    stage = stage_of(failure, trail)
    assert stage in (*STAGES[failure], UNRESOLVED)
    if stage in ("history", "selection", "generator"):
        assert set(trail.references) <= {False} and trail.clip is not None


@pytest.mark.parametrize("judge", ["timeline", "exact"])
def test_a_judge_that_cannot_see_the_stages_is_refused(memreel, lamps, judge):
    assert f"judge={judge}" in memreel("attribute", lamps, f"judge={judge}", ok=False).error
