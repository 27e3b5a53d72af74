"""Whatever differs between conditions and could move a rate is refused, or shown by condition."""

import json
import shutil

import pandas as pd
import pytest
from PIL import Image

import memreel as api
from analysis.journal import Journal
from analysis.measure_files import measure_path
from analysis.revisit.leaderboard import leaderboard
from analysis.revisit.results import ClipResult, ModelResults
from memreel.config.overrides import parse_words
from memreel.scoring.score import compose_scoring
from stories import load_stories
from testbed import MemreelError, find_runs
from tests.support.data import skeleton, write_json
from tests.support.runs import NOISE, analysis

SMALL = ["video.frames=2", "video.fps=1"]
FAULTY = """
from memreel import Answer, RefusedError, Verdict
from tests.support.parts import Noise

DARK = {dark!r}

class Faulty(Noise):
    def generate(self, prompt, references, seed):
        if references and seed == 2027:
            raise RefusedError("moderation")
        made = super().generate(prompt, references, seed)
        made.frames[:] *= not (references and prompt == DARK)
        return made

class Blind:
    def frames_to_see(self, clip):
        return [0]

    def judge(self, question, frames):
        return Verdict(answers={c.entity_id: Answer(present=True) for c in question.roster})
"""


@pytest.fixture
def tale(tmp_path):
    path = write_json(tmp_path / "tale.json", skeleton())
    dark = repr(load_stories(path)[0].prompts[3].text)
    (tmp_path / "faulty.py").write_text(FAULTY.replace("{dark!r}", dark))
    return f"stories={path}"


def test_black_and_refused_shots_are_counted_by_condition_wherever_rates_are_shown(
    memreel, tale, tmp_path
):
    memreel("rollout", "-m", "memory=none,recency", "generator=faulty.py:Faulty", tale, "out=a")
    memreel("score", "a", "judge=faulty.py:Blind")
    shown = [memreel("analyze", "a").out, memreel("compare", "a", "recency", "none").out]
    shown += [memreel("tables", "a", "--table", table).out for table in ("main", "kinds")]
    memreel("report", "a")
    page = (tmp_path / "a/report/index.html").read_text()
    for text in (*shown, page.replace("in recency,", "in recency_b3,")):
        assert "Black clips, counted: 1 in recency_b3, and none elsewhere." in text
        assert "Refused, left out: 1 in recency_b3, and none elsewhere." in text
    rows = api.open_study("a").outcomes()
    assert {*rows[rows.black].shot} == {3} and 1 not in {*rows.shot}

    replay = ["generator=replay", "generator.source=a/recency_b3", "memory=recency,bm25"]
    memreel("rollout", "-m", *replay, "out=b")
    memreel("analyze", "b")
    assert [facts["refused"] for facts in analysis("b")["conditions"].values()] == [1, 1]


def test_other_pictures_are_refused_unless_they_were_swept(memreel, tale, tmp_path):
    for folder, colour in (("cast", "red"), ("others", "blue")):
        (tmp_path / folder).mkdir()
        Image.new("RGB", (64, 64), colour).save(tmp_path / folder / "Ada.png")

    def added(*words):
        memreel("rollout", "-m", NOISE, tale, "shots=2", "out=a", *words)
        memreel("score", "a", "judge=faulty.py:Blind")

    added("memory=none,recency", "pictures=cast")
    added("memory=random", "pictures=cast,others,false")
    memreel("analyze", "a")
    added("memory=bm25")
    assert "has other pictures than" in memreel("analyze", "a", ok=False).error
    memreel("analyze", "a", "--compare", "pictures")

    shutil.rmtree(tmp_path / "a/bm25_b3")
    Image.new("RGB", (64, 64), "green").save(tmp_path / "cast/Ada.png")
    added("memory=bm25", "pictures=cast")
    assert "has other pictures than" in memreel("analyze", "a", ok=False).error
    with pytest.raises(MemreelError, match="has other pictures than"):
        api.open_study("a").outcomes()


def test_a_crashed_condition_is_left_out_by_name(memreel, study):
    crashed = shutil.copytree(study / "recency_b3", study / "crashed")
    for manifest in crashed.glob("*/*/manifest.json"):
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"condition": "crashed"}))
    log = crashed / "last_ferry/seed_2026/shots.jsonl"
    log.write_text(log.read_text().splitlines(keepends=True)[0])
    (study / "unborn/last_ferry/seed_2026").mkdir(parents=True)
    assert "--without NAME" in memreel("analyze", study, ok=False).error
    assert "no condition crash." in memreel("analyze", study, "--without", "crash", ok=False).error
    memreel("analyze", study, "--without", "crashed", "--without", "unborn")
    found = analysis(study)
    assert list(found["conditions"]) == ["none", "recency_b3"] and not found["left_out"]
    assert "Not in the results, by --without: crashed" in memreel("report", study).err
    shutil.rmtree(crashed)
    assert "no results" not in memreel("report", study).err
    assert "none" not in memreel("analyze", study / "analysis.json", "--without", "none").out


def test_the_python_api_refuses_a_condition_that_mixes_settings_as_analyze_does(memreel, study):
    rows = api.open_study(study).outcomes()
    is_moved = (rows.condition == "recency_b3") & (rows.story == "last_ferry")
    with pytest.raises(MemreelError, match="mixes settings: budget"):
        api.paired(pd.concat([rows[~is_moved], rows[is_moved].assign(budget=1)]), "seen")

    manifest = study / "recency_b3/last_ferry/seed_2026/manifest.json"
    document = json.loads(manifest.read_text())
    write_json(manifest, document | {"budget": 1, "identity": document["identity"] | {"budget": 1}})
    refusal = memreel("analyze", study, ok=False).error
    with pytest.raises(MemreelError, match="mixes settings: budget") as raised:
        api.open_study(study).outcomes()
    assert str(raised.value) in refusal


def test_a_stored_measure_keeps_its_detector_when_a_memory_that_crops_with_it_is_added(study):
    def detector(*words):
        axes = parse_words(["measures=[identity]", *words])
        return compose_scoring(axes, find_runs(study), None).config["locator"]["_target_"]

    usual = detector()
    for manifest in study.glob("recency_b3/*/*/manifest.json"):
        document = json.loads(manifest.read_text())
        document["identity"]["memory.locator._target_"] = usual
        write_json(manifest, document)
    other = detector()
    header = {"name": "identity", "settings": {"identity.locator._target_": usual}}
    Journal(measure_path(find_runs(study)[0], "identity")).rewrite(header, [])
    assert detector() == usual != other == detector("locator=contrast")


def test_the_leaderboard_compares_every_model_on_the_same_clips():
    def model(name, scores):
        clips = [ClipResult(id=c, group=c, values={"score": s}) for c, s in scores.items()]
        return ModelResults(suite="loop", model=name, ranked=["score"], clips=clips)

    board = leaderboard(
        [
            model("gives_up", {"easy": 9, "plain": 6, "hard": None}),
            model("goes_on", {"easy": 9, "plain": 7, "hard": 1}),
            model("none", {"easy": 5, "plain": 4, "hard": 3}),
            model("unmeasured", {"easy": None}),
        ]
    )
    means = {name: scores["score"] for name, scores in board["point"].items()}
    assert means == {"gives_up": 7.5, "goes_on": 8, "none": 4.5, "unmeasured": None}
    assert board["baseline"] == "none" and board["diff"]["goes_on"]["score"]["diff"] == 3.5
