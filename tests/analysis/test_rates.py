"""Rates against cases worked out separately from the protocol."""

import hashlib
import random

import pytest

from analysis.judges.roster import roles, shot_question
from analysis.rates.counts import Counts
from analysis.rates.evidence import Evidence, EvidenceScorer, evidence_against_outcome
from analysis.rates.outcomes import outcome_counts
from stories import load_stories
from stories.skeletons.compiler import compile_skeleton
from stories.skeletons.prompts import story_from_gold
from stories.skeletons.schema import Skeleton
from testbed.judge import FOLLOW_UPS, Answer, Verdict
from testbed.store.records import ReferenceRecord
from tests.support.data import skeleton

GOLD = compile_skeleton(Skeleton.model_validate(skeleton()))
YES = Answer(present=True)


def totals(answers, questioning="paper", **verdict):
    return Counts.pooled(
        outcome_counts(
            GOLD,
            segment,
            roles(GOLD, segment),
            shot_question(GOLD, segment, "", questioning),
            Verdict(answers=answers.get(index, {}), **verdict),
        )
        for index, segment in enumerate(GOLD.segments)
    )


def test_a_worked_story():
    counts = totals(
        {
            0: {"E1": YES, "E3": Answer(present=None), "E5": YES, "E6": YES},
            1: {
                "E2": Answer(present=True, instance_match="E1"),
                "E4": Answer(present=True, count=3),
                "E1": YES,
            },
            2: {"E3": YES},
            3: {"E6": YES, "E3": YES},
            4: {"E1": Answer(present=True, state="changed"), "E3": Answer(present=False)},
            5: {"E1": Answer(present=True, state="default"), "E4": Answer(present=True, count=2)},
        }
    )
    expected = {
        "recall": (8, 10), "recall_character": (4, 5), "recall_prop": (4, 5),
        "recall_location": (1, 1), "precision": (8, 10), "precision_with_decoys": (8, 11),
        "avoid_ok": (3, 5), "deprecation": (3, 4), "indirect": (0, 1), "lookalike_absent": (0, 1),
        "gap_0": (1, 2), "gap_1_4": (3, 3), "first_appearance": (4, 5), "continuity": (1, 2),
        "temporal": (0, 1), "false_friend": (1, 1), "state_change": (1, 1), "persist": (0, 1),
        "stale_look": (1, 2), "count": (1, 2), "count_off_by_one": (1, 2), "lookalike": (0, 1),
        "false_friend_confusion": (1, 1), "decoy_sightings": (1, 26), "abstentions": (29, 42),
    }  # fmt: skip
    assert {metric: counts[metric] for metric in expected} == expected


def test_an_unparsable_shot_misses_everyone_and_passes_avoidance():
    counts = totals({}, parse_error=True)
    assert (counts["recall"], counts["avoid_ok"], counts["count_all"]) == ((0, 10), (5, 5), (0, 2))
    assert not {"precision", "count", "state_change", "lookalike"} & counts.keys()


def test_questions_that_a_judge_cannot_answer_are_missing_not_zero():
    counts = totals({4: {"E1": YES}}, unasked=FOLLOW_UPS)
    assert not {"state_change", "state_change_all", "count_all", "lookalike_all"} & counts.keys()


def test_the_papers_roster_order_and_decoys(shared):
    gold = load_stories(shared / "vmem-bench/trackB/en")[0].gold
    segment = gold.segments[59]
    fixed = {"E9", "E13", "E5"}
    rest = sorted(set(gold.entities) - fixed)
    key = "0001_lighthouse_keeper:seg_060"
    random.Random(int(hashlib.md5(key.encode()).hexdigest()[:8], 16)).shuffle(rest)
    order = sorted(fixed | set(rest[:5]))
    random.Random(int(hashlib.md5(f"{key}:roster".encode()).hexdigest()[:16], 16)).shuffle(order)
    roster = shot_question(gold, segment, "", "paper").roster
    assert [candidate.entity_id for candidate in roster] == order
    assert max(len(candidate.appearance) for candidate in roster) == 120


def test_strict_questions_do_not_depend_on_an_entitys_role():
    questions = [shot_question(GOLD, segment, "the prompt", "strict") for segment in GOLD.segments]
    lines = [{c.entity_id: c for c in question.roster} for question in questions]
    assert all(question.prompt is None for question in questions)
    assert len({line["E4"] for line in lines}) == len({line["E2"] for line in lines}) == 1
    assert len({line["E1"].look_options for line in lines}) == 2
    right = lines[4]["E1"].look_options.index("A woman in a grey cape.")
    for look, hits in ((right, 1), (1 - right, 0)):
        assert totals({4: {"E1": Answer(present=True, look=look)}}, "strict")["state_change"] == (
            hits,
            1,
        )


def test_reference_scores_of_a_worked_shot():
    # Shot 5 wants old Ada and the bells. It gets young Ada twice, old Ada, and the sunken boat.
    references = [ReferenceRecord(shot=shot, seconds=0, image="") for shot in (0, 0, 4, 2)]
    cosines = [[1, 0.95, 0.5, 0], [0.95, 1, 0.35, 0], [0.5, 0.35, 1, 0], [0, 0, 0, 1]]
    evidence = Evidence(references, [{"E1", "E5"}, {"E1"}, {"E1"}, {"E3"}], cosines)
    scorer = EvidenceScorer(story_from_gold(GOLD), GOLD)
    rates = {metric: hits / total for metric, (hits, total) in scorer.counts(5, evidence).items()}
    expected = {
        "ref_precision": 3 / 4, "ref_recall": 1 / 2, "ref_f1": 0.6, "ref_f1_late": 0.6,
        "ref_repetition": 1 / 3, "ref_efficiency": 2 / 4, "ref_similarity": 0.6,
        "ref_intrusion": 2 / 3, "ref_outdated": 2 / 4, "ref_empty": 0, "ref_count": 4,
    }  # fmt: skip
    assert {metric: rates[metric] for metric in expected} == pytest.approx(expected)
    # In the flashback of shot 6, the old look is the right one.
    assert scorer.counts(6, evidence)["ref_outdated"] == (1, 4)
    assert evidence_against_outcome(GOLD, GOLD.segments[5], evidence, {"E1", "E3"}) == {
        "recall_if_referenced": (1, 1),
        "recall_if_unreferenced": (0, 1),
        "returns_if_referenced": (1, 1),
    }
    empty = scorer.counts(5, Evidence([], []))
    assert (empty["ref_recall"], empty["ref_f1_all"], empty["ref_empty"]) == (
        (0, 1),
        (0, 1),
        (1, 1),
    )
    assert not {"ref_precision", "ref_f1"} & empty.keys()
