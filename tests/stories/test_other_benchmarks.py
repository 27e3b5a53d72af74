"""Other benchmarks' stories, and skeletons written as screenplays."""

import json

import pytest

from memreel.common.errors import MemreelError
from stories import load_stories
from stories.checks import check_story
from stories.skeletons.prompts import strip_looks
from tests.support.data import write_json
from tests.support.runs import analysis, as_format_1

SCREENPLAY = """
story_id: play
entities:
  M: {name: Mara, kind: character, appearance: A woman in a yellow coat.}
scenes:
  - {id: S1, present: [M], actions: [MARA hauls in a rope., Mara rests.]}
"""


def aliased(side):
    return f"_a: &a [{'x,' * side}]\nscenes: [{'{id: S, actions: *a},' * side}]"


def test_a_hard_longstory(shared, memreel):
    path = shared / "longstory/hd01_d6dd3f.json"
    shots, (story,) = json.loads(path.read_text())["shots"], load_stories(path)
    assert [prompt.text for prompt in story.prompts] == [shot["prompt"] for shot in shots]
    for shot, segment in zip(shots, story.gold.segments, strict=True):
        notes = shot["annotation"]
        assert [entry.eid for entry in segment.cast] == [*notes["present"], notes["scene"]]
    maya = [e for segment in story.gold.segments for e in segment.cast if e.eid == "maya"]
    changed = [entry.state.appearance for entry in maya if entry.op == "transform"]
    assert len(changed) == 4 and "dungarees" in changed[2] and "henley" not in changed[2]

    memreel("rollout", "-m", "memory=none,bm25", f"stories={path}", "shots=4", "video.frames=2")
    memreel("score", "runs/default")
    assert "not official scores" in memreel("analyze", "runs/default").out
    rates = analysis("runs/default")["point"]["bm25_b3"]
    assert rates["recall"] is not None and rates["precision"] is rates["avoid_ok"] is None


def test_cast_cards_are_written_only_on_request(shared):
    path = shared / "longstory/collie_muddy_day.json"
    card = json.loads(path.read_text())["setup"]["cast"][0]["description"]
    (plain,), (carded,) = (
        load_stories(path, prompt_mode=m) for m in ("name_anchored", "description_provided")
    )
    assert [p.text for p in carded.prompts] == [f"{p.text}\n\n{card}" for p in plain.prompts]
    assert {entity.kind for entity in plain.gold.entities.values()} == {"location"}


def test_scripts_with_and_without_a_schedule(tmp_path):
    scenes = [
        {"scene_num": 1, "video_prompts": ["Ada: A girl.\n\nAda lifts the cup.", "Empty."]},
        {"scene_num": 2, "video_prompts": ["Ada is back."]},
    ]
    script = {"story_name": "Cup", "scenes": scenes}
    (told,) = load_stories(write_json(tmp_path / "a.json", script))
    script["entity_descriptions"] = {"Character 1": {"name": "Ada", "description": "A girl."}}
    script["entity_schedule"] = {
        "1:1": {"characters": ["Ada"], "objects": ["the cup"]},
        "1:2": {},
        "2:1": {"characters": ["Ada"]},
    }
    (scheduled,) = load_stories(write_json(tmp_path / "b.json", script))
    assert told.gold is None and told.prompts == scheduled.prompts and len(told.prompts) == 3
    assert [e.appearance for e in scheduled.gold.entities.values()] == ["A girl.", "the cup"]
    assert scheduled.gold.segments[2].cast[0].gap == 1


def test_longlives_lines(shared):
    stories = load_stories(shared / "longlive")
    assert [len(story.prompts) for story in stories] == [6] * 12


def test_names_match_in_any_case_and_prompts_can_stay(tmp_path):
    (path := tmp_path / "play.yaml").write_text(SCREENPLAY)
    (story,) = load_stories(path)
    assert story.prompts[0].text == "MARA（A woman in a yellow coat） hauls in a rope."
    assert strip_looks(story, "all").prompts[0].text == "MARA hauls in a rope."
    assert not [f for f in check_story(path).findings if "not named" in f.message]
    path.write_text(SCREENPLAY + "write_looks: false")
    assert load_stories(path)[0].prompts[0].text == "MARA hauls in a rope."


def test_a_study_begun_with_exact_names_goes_on(memreel, tmp_path):
    job = ["rollout", "stories=play.yaml", "video.frames=2"]
    (tmp_path / "play.yaml").write_text(SCREENPLAY + "write_looks: false")
    memreel(*job, "shots=1")
    as_format_1("runs/default")
    (tmp_path / "play.yaml").write_text(SCREENPLAY)
    assert "1 shot made, 1 kept" in memreel(*job).err


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("yellow coat", "coat, and boots", "and boots"),
        ("Mara rests.", "Dawn: Mara rests.", "dawn: unknown field"),
        ("A woman in", "Age: 30, Look: in", "Age: 30"),
    ],
)
def test_unquoted_text_is_refused_and_shown(tmp_path, old, new, shown):
    (path := tmp_path / "play.yaml").write_text(SCREENPLAY.replace(old, new))
    with pytest.raises(MemreelError, match=shown):
        load_stories(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", aliased(1000)),
        (
            "a.yaml",
            "story_id: a\nentities: {}\n" + aliased(150),
        ),
        ("a.txt", "x\n" * 30_000),
        ("a.csv", "prompt\n" + "x\n" * 300_000),
    ],
    ids=["aliases", "shots", "lines", "rows"],
)
def test_what_is_too_large_is_refused_by_its_limit(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(MemreelError, match="limit of"):
        load_stories(tmp_path / name)


def test_pyscenedetects_times_are_kept(tmp_path):
    header = "Timecode List:,2\nScene Number,Start Time (seconds),End Time (seconds),prompt\n"
    (tmp_path / "a.csv").write_text(header + "1,0.000,2.000,One\n2,2.000,4.000,Two\n")
    assert [(p.start, p.duration) for p in load_stories(tmp_path / "a.csv")[0].prompts] == [
        (0, 2),
        (2, 2),
    ]
