"""Shots that continue from the last frame of the clip before."""

import json

import numpy as np
import pytest
import yaml

from stories import load_stories
from testbed import Clip, MemreelError, find_runs
from tests.support.runs import NOISE, PARTS, analysis, outcome

CONTINUING = f"generator={PARTS}:Continuing"
CUTS = [True, False, False, True, False]
PROMPTS = [f"Ada（A woman in red） takes step {n}." for n in range(len(CUTS))]


@pytest.fixture
def script(tmp_path):
    scenes = [
        {"scene_num": number, "video_prompts": PROMPTS[part], "cut": CUTS[part]}
        for number, part in ((1, slice(3)), (4, slice(3, None)))
    ]
    (tmp_path / "walk.json").write_text(json.dumps({"story_name": "Walk", "scenes": scenes}))
    return "stories=walk.json"


@pytest.fixture
def skeleton(tmp_path):
    actions = [{"action": "Ada waits.", "cut": cut} for cut in CUTS]
    ada = {"name": "Ada", "kind": "character", "appearance": "A woman in red"}
    scenes = [{"id": "S", "present": ["A"], "actions": actions}]
    story = {"story_id": "s", "entities": {"A": ada}, "scenes": scenes}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(story))
    return "stories=s.yaml"


def continued(run):
    return [record.shot for record in run.records if record.continues_from]


def test_every_format_says_which_shots_continue(memreel, tmp_path, script, skeleton):
    cells = ["", "FALSE", "no", "true", "0"]
    (tmp_path / "s.csv").write_text("Prompt;Cut\n" + "\n".join(f"Ada;{cell}" for cell in cells))
    (tmp_path / "list.json").write_text(json.dumps([{"prompt": "Ada", "cut": c} for c in CUTS]))
    memreel("story", "compile", "s.yaml", "--out", "compiled")
    for name in ("walk.json", "s.yaml", "compiled", "s.csv", "list.json"):
        assert load_stories(tmp_path / name)[0].continued == [1, 2, 4], name
    (tmp_path / "bad.csv").write_text("prompt,cut\nAda,fade\n")
    with pytest.raises(MemreelError, match="cut is 'fade'"):
        load_stories(tmp_path / "bad.csv")


def test_the_benchmarks_scenes_are_not_continuations(shared):
    assert not any(story.continued for story in load_stories(shared / "vmem-bench/trackB/en"))


def test_two_stages_animate_the_last_frame_without_references(memreel, skeleton, tmp_path):
    memreel("rollout", "-m", "memory=none,recency", skeleton, "video.frames=3", "out=o")
    run = find_runs("o/recency_b3")[0]
    assert continued(run) == [1, 2, 4]
    assert [record.shot for record in run.records if record.references] == [3]
    (last,), (first,) = run.clip(1).numbered_frames([2]), run.clip(2).numbered_frames([0])
    assert np.abs(np.asarray(first, float) - np.asarray(last)).mean() < 2
    assert "reuse" in run.records[2].timings or "reuse" in find_runs("o/none")[0].records[2].timings
    memreel("score", "o")
    memreel("analyze", "o")
    # Only shot 3 could have had references.
    assert analysis(tmp_path / "o")["counts"]["recency_b3"]["s"]["2026"]["ref_recall"] == [1, 1]
    assert (
        "takes no references"
        in memreel("branch", "o", "--shots", 2, "--pick", "0@0", ok=False).error
    )


def test_a_generator_of_ones_own_gets_the_frame_and_the_references(memreel, script, tmp_path):
    words = ["memory=recency", "budget=1", script, CONTINUING]
    memreel("rollout", *words, "out=whole")
    assert [r.report.get("references") for r in find_runs("whole")[0].records] == [
        None,
        1,
        1,
        None,
        1,
    ]
    for shots in (2, 5):
        memreel("rollout", *words, f"shots={shots}", "out=resumed")
    assert outcome(tmp_path / "resumed") == outcome(tmp_path / "whole")


def test_a_clip_that_comes_out_differently_takes_its_chain_along(memreel, script, monkeypatch):
    memreel("rollout", script, CONTINUING, "out=o")
    before = find_runs("o")[0]
    hashes = [before.clip(shot).sha256 for shot in range(5)]
    before.clip(0).path.unlink()
    monkeypatch.setenv("NOISE_SALT", "other hardware")
    memreel("rollout", script, CONTINUING, "out=o")
    after = find_runs("o")[0]
    assert [shot for shot in range(5) if after.clip(shot).sha256 != hashes[shot]] == [0, 1, 2]
    assert after.records[2].continues_from == Clip.open(after.clip(1).path).sha256


def test_nothing_continues_from_a_refused_shot(memreel, script, tmp_path):
    (tmp_path / "prude.py").write_text(
        "from memreel import RefusedError\n"
        "from tests.support.parts import Continuing\n"
        "class Prude(Continuing):\n"
        "    def generate(self, prompt, references, seed):\n"
        "        if 'step 0' in prompt: raise RefusedError('no')\n"
        "        return super().generate(prompt, references, seed)\n"
    )
    memreel("rollout", script, "generator=prude.py:Prude", "out=o")
    assert continued(find_runs("o")[0]) == [2, 4]


def test_tables_say_where_they_were_played_as_cuts(memreel, skeleton):
    memreel("rollout", skeleton, NOISE, "out=unable")
    assert not continued(find_runs("unable")[0])
    memreel(
        "rollout",
        "-m",
        "memory=none,recency",
        "cuts=story,all",
        skeleton,
        "video.frames=3",
        "out=o",
    )
    assert [bool(continued(run)) for run in find_runs("o")] == [False, True, False, True]
    memreel("score", "o")
    assert "played as cuts in none_cuts-all, recency_b3_cuts-all" in memreel("analyze", "o").out
    mixed = memreel("analyze", "o", "--conditions", "none_cuts-all,recency_b3_cuts-story", ok=False)
    assert "has other cuts" in mixed.error


def test_a_study_that_was_begun_with_cuts_alone_goes_on_so(memreel, script, tmp_path):
    memreel("rollout", script, CONTINUING, "cuts=all", "shots=2", "out=o")
    for path in (tmp_path / "o").rglob("manifest*.json"):
        manifest = json.loads(path.read_text())
        del manifest["config"]["cuts"]
        path.write_text(json.dumps(manifest))
    result = memreel("rollout", "-m", "memory=none,recency", script, CONTINUING, "out=o")
    assert "begun with cuts=all" in result.err
    assert [(len(run.records), continued(run)) for run in find_runs("o")] == [(5, []), (5, [])]
    refusal = memreel("rollout", script, CONTINUING, "cuts=story", "out=o", ok=False)
    assert "other shots of it continue" in refusal.error


@pytest.mark.models
def test_drift_finds_planted_decay_and_not_a_clean_chain(memreel, tmp_path, shared, visit):
    film = Clip(shared / "footage/big_buck_bunny.mp4", 596, 0, (512, 288), "")
    film.frames([110])[0].save(tmp_path / "photo.png")
    (tmp_path / "s.csv").write_text("prompt,cut\n" + "A rabbit,false\n" * 4)
    generator = [f"generator={PARTS}:Decaying", "generator.photo=photo.png"]
    memreel(
        "rollout", "-m", "stories=s.csv", *generator, "generator.decay=none,tint,blur,jump", "out=o"
    )
    memreel("score", "o", "measures=[quality]")
    memreel("analyze", "o", "--compare", "generator", "--save")
    found = {name.rpartition("-")[2]: p for name, p in analysis(tmp_path / "o")["point"].items()}
    clean = found["none"]
    assert clean["colour_drift_3"] < 2 and abs(clean["sharpness_drift_3"]) < 0.2
    assert clean["identity_drift_3"] < 0.02 and clean["join_jump"] < 0.01
    assert 2 < found["tint"]["colour_drift_1"] < found["tint"]["colour_drift_3"]
    assert found["blur"]["sharpness_drift_3"] < found["blur"]["sharpness_drift_1"] < -0.5
    assert found["blur"]["identity_drift_3"] > 0.1 and found["blur"]["colour_drift"] < 2
    assert found["jump"]["join_jump"] > 0.05 > found["tint"]["join_jump"]
    memreel("report", "o")
    visit(tmp_path / "o").get_by_role("img", name="Drift along continued shots").wait_for()


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("storymem", ["01_01", "01_02", "01_03", "04_01", "04_02"]),
        ("entitybench", ["001_001", "001_002", "001_003", "004_001", "004_002"]),
    ],
)
def test_a_script_is_exported_by_scene_and_shot(memreel, script, tmp_path, layout, names):
    memreel("rollout", script, "video.frames=5", "out=o")
    memreel("export", "o", "--layout", layout, "--out", "e")
    run, method = find_runs("o")[0], tmp_path / "e/none_seed_2026"
    exported = {path.stem: path.read_bytes() for path in (method / "walk").glob("*.mp4")}
    assert exported == {name: run.clip(shot).path.read_bytes() for shot, name in enumerate(names)}
    if layout == "storymem":
        listed = json.loads((method / "videos.json").read_text())["stories"]["walk"]
        assert listed == [f"walk/{name}.mp4" for name in names]
    assert (
        "not a story of"
        in memreel("export", "o", "--layout", "longstory", "--out", "e", ok=False).error
    )
    run.clip(1).path.write_bytes(b"damaged")
    assert "damaged" in memreel("export", "o", "--layout", layout, "--out", "e", ok=False).error


def test_a_longstory_is_exported_under_its_files_name(memreel, shared, tmp_path):
    memreel(
        "rollout", f"stories={shared}/longstory/collie_muddy_day.json", NOISE, "shots=2", "out=o"
    )
    assert (
        "has no clip for shot 2"
        in memreel("export", "o", "--layout", "longstory", "--out", "e").err
    )
    folder = tmp_path / "e/none_seed_2026/collie_muddy_day"
    assert json.loads((folder / "config.json").read_text()) == {"story": "collie_muddy_day.json"}
    assert json.loads((folder / "summary.json").read_text())["per_shot"] == [
        {"shot": shot, "video_path": str(folder / f"shots/shot_00{shot}.mp4")} for shot in (0, 1)
    ]
    assert (folder / "shots/shot_001.mp4").read_bytes() == find_runs("o")[0].clip(
        1
    ).path.read_bytes()
