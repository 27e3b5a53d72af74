import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from stories import MemreelError, load_stories
from stories.last_seen import last_seen_plan
from stories.skeletons.compiler import compile_skeleton
from stories.skeletons.prompts import story_from_gold, strip_looks
from stories.skeletons.schema import Skeleton
from tests.support.data import skeleton, write_json


def compiled(document):
    return compile_skeleton(Skeleton.model_validate(document))


@pytest.mark.parametrize("name", ["0001_lighthouse_keeper", "0005_opera_mask_atelier"])
@pytest.mark.parametrize("as_yaml", [False, True])
def test_benchmark_skeletons_compile_to_the_published_files(
    shared, memreel, tmp_path, name, as_yaml
):
    published = shared / "vmem-bench/trackB/en"
    source = published / "gt_source" / f"{name}.json"
    if as_yaml:
        text = yaml.safe_dump(json.loads(source.read_text()), sort_keys=False)
        (source := tmp_path / "story.yaml").write_text(text)
    memreel("story", "compile", source, "--out", "built")
    for file, keys in (
        (f"gt/{name}.json", ("entities", "segments", "summary", "lookalike_pairs")),
        (f"sut_prompts/{name}_name_anchored.json", ("segments",)),
    ):
        ours, theirs = (
            json.loads((root / file).read_text()) for root in (tmp_path / "built", published)
        )
        for key in keys:
            assert json.dumps(ours[key]) == json.dumps(theirs[key])


def test_ops_tags_and_bans_follow_the_rules():
    segments = compiled(skeleton()).segments
    assert [(e.op, e.gap) for s in segments[4:] for e in s.cast] == [
        ("transform", 3), ("persist", 0), ("recall_after_gap", 3), ("recall", 0),
    ]  # fmt: skip
    assert segments[6].cast[0].state.flashback
    assert [(b.eid, b.reason) for b in segments[1].forbidden] == [("E1", "lookalike_absent")]
    assert [bool(s.forbidden[0].reference_indirect) for s in segments[3:5]] == [True, False]
    assert ["deprecation_avoidance" in s.memory_probes for s in segments[2:5]] == [
        False,
        True,
        False,
    ]


def test_an_unshown_removal_forbids_from_the_next_shot():
    document = skeleton()
    document["scenes"][1]["events"].append({"type": "remove", "eid": "E2", "shown": False, "at": 1})
    banned = [[ban.eid for ban in segment.forbidden] for segment in compiled(document).segments]
    assert banned[5:] == [["E3"], ["E3", "E2"]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": []}, "the scene is empty"),
        ({"present": ["E9"]}, "unknown entity E9"),
        ({"present": ["E3"]}, "E3 was removed earlier"),
        ({"present": ["E1", "E1"]}, "listed twice"),
        ({"events": [{"type": "state_change", "eid": "E1", "to": "odd"}]}, "no state 'odd'"),
        ({"events": [{"type": "vanish", "eid": "E1"}]}, "events[0].type"),
        ({"events": [{"type": "remove", "eid": "E1", "at": 3}]}, "out of range"),
        ({"events": [{"type": "remove", "eid": "E2"}]}, "not present"),
        ({"lookalike_present": {"pair": ["E2", "E1"], "members": []}}, "order matters"),
        ({"lookalike_present": {"pair": ["E1", "E2"], "members": ["E4"]}}, "not a member"),
        ({"evnets": []}, "unknown field"),
    ],
)
def test_errors_name_file_and_place(tmp_path, change, message):
    document = skeleton()
    document["scenes"][1] |= change
    with pytest.raises(MemreelError) as refusal:
        load_stories(write_json(tmp_path / "tale.json", document))
    assert all(part in str(refusal.value) for part in ("tale.json", "scenes[1]", message))


@given(st.lists(st.sets(st.sampled_from(["E2", "E4", "E5"])), min_size=1, max_size=12))
def test_gaps_count_the_absent_shots_and_looks_are_given_once(casts):
    actions = [{"action": "Bea, bells, shore.", "present": sorted(cast)} for cast in casts]
    story = story_from_gold(compiled(skeleton(scenes=[{"id": "S", "actions": actions}])))
    for index, segment in enumerate(story.gold.segments):
        for entry in segment.cast:
            earlier = [i for i in range(index) if entry.eid in casts[i]]
            assert entry.gap == (index - earlier[-1] - 1 if earlier else None)
    assert sum(prompt.text.count("（") for prompt in story.prompts) == len(set().union(*casts))


def test_stripping_removes_only_the_chosen_looks():
    story = story_from_gold(compiled(skeleton()))
    returns = strip_looks(story, "returns")
    assert story.prompts[4].text == "Ada（A woman in a grey cape） comes home."
    assert [p.text for p in returns.prompts if p not in story.prompts] == ["Ada comes home."]
    actions = [segment.action for segment in story.gold.segments]
    assert [prompt.text for prompt in strip_looks(story, "all").prompts] == actions
    assert returns.gold_hash == story.gold_hash and returns.text_hash != story.text_hash


def test_the_plan_orders_by_gap_then_by_id_as_text():
    entities = {e: {"name": e, "kind": "prop", "appearance": "x"} for e in ("E2", "E10", "E3")}
    entities["E3"]["kind"] = "location"
    casts = [["E2", "E3"], ["E10"], ["E10", "E2", "E3"]]
    scenes = [{"id": "S", "actions": [{"action": "x", "present": cast} for cast in casts]}]
    document = skeleton(entities=entities, scenes=scenes, state_machines={}, lookalike_pairs=[])
    assert last_seen_plan(compiled(document)) == [[], [], [0, 1]]
