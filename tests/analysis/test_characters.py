"""Where a character changes: clips of coloured squares, a scripted reader and a colour encoder."""

import json
import shutil

import av
import numpy as np
import pytest
from playwright.sync_api import expect

from analysis.measures.appearances import Appearance, _score_track
from memreel import open_study
from tests.support.data import skeleton, write_json
from tests.support.runs import analysis

NAME = "<b>Ada</b>"
RED, BLUE, NOBODY = (220, 30, 30), (30, 30, 220), (0, 0, 0)
CLIPS = {"steady": [RED] * 7, "drift": [RED, RED, BLUE, RED, NOBODY, RED, RED]}
PARTS = f"""
from pathlib import Path

import numpy as np

from memories.ledger.record import Mention


class Reader:
    def __init__(self, look="a red square"):
        self.look = look

    def read(self, prompt, record):
        with Path("read.log").open("a") as log:
            log.write(prompt + "\\n")
        look = None if record.ledger else self.look
        return [Mention(name={NAME!r}, kind="person", description=look)] if self.look else []


class Locator:
    def locate(self, image, queries):
        return [(0, 0, 1, 1) if np.max(image) > 50 else None for _ in queries]


class Encoder:
    def embed_images(self, images):
        colours = np.array([np.mean(image, axis=(0, 1)) for image in images], np.float32)
        return colours / np.linalg.norm(colours, axis=1, keepdims=True)
"""


def write_clips(folder, colours):
    folder.mkdir()
    for shot, colour in enumerate(colours):
        with av.open(str(folder / f"{shot}.mp4"), "w") as container:
            stream = container.add_stream("libx264", 2, width=32, height=32)
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), colour, np.uint8), "rgb24")
            container.mux([*stream.encode(frame), *stream.encode(None)])


@pytest.fixture
def imported(memreel, tmp_path):
    """Return a function that imports the clips, with plain prompts or with gold."""
    (tmp_path / "parts.py").write_text(PARTS)
    for group, name in (("reader", "Reader"), ("locator", "Locator"), ("frame_encoder", "Encoder")):
        (tmp_path / "conf" / group).mkdir(parents=True)
        (tmp_path / "conf" / group / "mine.yaml").write_text(f"_target_: parts.py:{name}")
    (tmp_path / "plain.txt").write_text("".join(f"Ada takes step {n}.\n" for n in range(7)))
    actions = [{"action": f"Ada takes step {n}.", "present": ["E1"]} for n in range(7)]
    write_json(tmp_path / "gold.json", skeleton(scenes=[{"id": "S", "actions": actions}]))
    for name, colours in CLIPS.items():
        write_clips(tmp_path / name, colours)

    def run(story="plain.txt", names=CLIPS):
        for name in names:
            memreel("import", name, "--stories", story, "--name", name, "--out", "study")
        return tmp_path / "study"

    return run


@pytest.fixture
def score(memreel):
    words = ["judge=timeline", "measures=[identity]", "locator=mine", "frame_encoder=mine"]
    return lambda *more, **options: memreel(
        "score", "study", "-cd", "conf", *words, *more, **options
    )


def prompts_read(tmp_path):
    return len((tmp_path / "read.log").read_text().splitlines())


def contents(study):
    return {path: path.read_bytes() for path in study.rglob("*.json*")}


def test_a_story_is_drafted_once_and_never_becomes_gold(memreel, imported, score, tmp_path):
    before = contents(study := imported(names=["steady"]))
    assert "machine-drafted" in score("reader=mine").err
    assert contents(study).items() > before.items()
    imported()
    # The default reader would fail this test, which may load no model.
    score()
    after = contents(study)
    score("reader=mine")
    assert prompts_read(tmp_path) == 7 and contents(study) == after
    assert "no gold" in memreel("score", study, "judge=timeline", ok=False).error
    assert "The cast of plain is machine-drafted" in memreel("analyze", study).out
    assert "machine-drafted" in memreel("tables", study, "--table", "identity").out


def test_a_rollout_resumes_and_keeps_its_draft(memreel, imported, score, tmp_path):
    words = ["rollout", "stories=plain.txt", "video.frames=1", "out=study"]
    memreel(*words, "shots=2")
    score("reader=mine")
    assert "1 shot made, 2 kept" in memreel(*words, "shots=3").err
    score()
    assert prompts_read(tmp_path) == 7 and len(open_study("study").outcomes()) == 3


def test_another_reader_drafts_again_and_two_drafts_are_not_compared(memreel, imported, score):
    study = imported()
    score("reader=mine")
    shutil.copytree(study / "drift", "old")
    score("reader=mine", "+reader.look=a crimson tile")
    assert all("crimson" in path.read_text() for path in study.glob("*/*/*/measures/*.jsonl"))
    shutil.copytree("old", study / "drift", dirs_exist_ok=True)
    assert "different drafts" in memreel("analyze", study, ok=False).error
    score()
    memreel("analyze", study)


def test_a_story_without_prompts_or_cast_says_so(memreel, imported, score):
    study = imported()
    assert "found no cast" in score("reader=mine", "+reader.look=null").err
    shutil.rmtree(study)
    memreel("import", "steady", "--name", "steady", "--out", "study")
    assert "--stories" in score(ok=False).error


@pytest.mark.parametrize("story", ["plain.txt", "gold.json"])
def test_a_miss_counts_as_zero_except_in_the_papers_protocol(memreel, imported, score, story):
    study = imported(story)
    score("reader=mine")
    memreel("analyze", study, "--protocol", "paper")
    paper = analysis(study)["point"]["drift"]["identity_similarity_gap0"]
    memreel("analyze", study)
    point = analysis(study)["point"]
    assert point["drift"]["identity_similarity_gap0"] == pytest.approx(paper * 4 / 6, abs=1e-5)
    assert point["steady"]["identity_similarity_gap0"] == pytest.approx(1, abs=1e-3)
    assert point["drift"]["identity_found"] == pytest.approx(6 / 7, abs=1e-5)
    frozen = ["analyze", study / "analysis.json", "--protocol", "paper"]
    assert "analyse the study" in memreel(*frozen, ok=False).error

    rows = open_study(study).outcomes()
    assert len(rows) == 14 and (rows.drafted == (story == "plain.txt")).all()
    flagged = rows[rows.outlier | ~rows.found]
    assert flagged[["condition", "shot", "found"]].to_numpy().tolist() == [
        ["drift", 2, True],
        ["drift", 4, False],
    ]
    assert flagged.similarity.tolist() == pytest.approx([0.28, 0], abs=0.03)


def test_stored_values_without_crops_are_kept(memreel, imported, score, visit):
    study = imported("gold.json")
    score()
    for path in study.glob("*/*/*/measures/identity.jsonl"):
        header, *entries = map(json.loads, path.read_text().splitlines())
        assert "reader" not in str(header["settings"].keys()) and "cast" not in header
        for entry in entries:
            del entry["values"]["appearances"]
        path.write_text("".join(json.dumps(line) + "\n" for line in (header, *entries)))
    before = contents(study)
    score("reader=mine")
    assert contents(study) == before
    memreel("report", study)
    expect(visit(study).locator("#strips")).to_contain_text("measured without crops")


def test_the_report_and_a_shared_copy_point_to_the_shots(memreel, imported, score, visit, tmp_path):
    study = imported()
    score("reader=mine")
    memreel("report", study)
    memreel("share", study, "--out", "copy")
    for folder in (study, tmp_path / "copy"):
        page = visit(folder)
        expect(page.locator(".flags li")).to_have_text(
            [f"{NAME} (drafted cast) in drift (whole system): shot 2 outlier, shot 4 not found"]
        )
        expect(page.locator(".strip img")).to_have_count(13)
        page.wait_for_function("document.querySelector('.strip img').naturalWidth > 0")
        page.locator(".strip .flagged").first.click()
        expect(page.locator(".take.target")).to_contain_text("drift")


def outliers(angles, matches=None):
    matches = matches or [None] * len(angles)
    track = [Appearance(shot, "E1", "Ada", "", "", "", m) for shot, m in enumerate(matches)]
    _score_track(track, np.stack([np.cos(angles), np.sin(angles)], axis=1))
    return {appearance.shot: appearance.outlier for appearance in track if appearance.outlier}


def test_outliers_are_relative_to_the_characters_own_shots():
    assert outliers([0, 0.1, 0.2, 0.3, 0.1, 0]) == outliers([0, 0, 1.4]) == {}
    assert outliers([0, 0.1, 1.4, 0.2]) == {2: "similarity"}
    assert outliers([0] * 4, [0.06] * 4) == {}
    assert outliers([0] * 4, [0.2, 0.06, 0.2, 0.18]) == {1: "text_match"}
    assert outliers([0] * 4 + [1.4] * 4) == {4: "change"}


def test_siglip_refuses_other_pictures_without_thresholds(memreel, imported):
    study = imported("gold.json")
    error = memreel("score", study, "judge=siglip", ok=False).error
    assert "simulator" in error and "judge.threshold=" in error
    error = memreel("score", study, "judge=siglip", "judge.threshold=0.1", ok=False).error
    assert "Give judge.place_threshold=," in error and not list(study.rglob("verdicts"))


def test_siglip_takes_given_thresholds_and_shares_rows_with_identity(memreel, imported, tiny):
    study = imported("gold.json")
    words = ["judge=siglip", "judge.threshold=0.087", "judge.place_threshold=0.037"]
    words += ["measures=[identity]", "locator=contrast", "locator.threshold=-1", *tiny.encoders]
    memreel("score", study, *words)
    assert "simulator's thresholds" in memreel("analyze", study).err
    rows = open_study(study).outcomes()
    required = rows[rows.role == "required"]
    assert len(required) == 14 and required[["seen", "found", "text_match"]].notna().all(axis=None)
