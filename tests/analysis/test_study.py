"""Scoring and analysis over saved runs."""

import csv
import json
import shutil

import pytest

from tests.support.runs import analysis, records

FERRY = ["stories=last_ferry", "video.frames=3", "video.fps=1"]


def test_the_frozen_file_holds_what_recomputes_it(memreel, study, tmp_path):
    table = memreel("analyze", study).out
    found = analysis(study)
    assert (found["format"], found["baseline"], found["judge"]) == (2, "none", "exact")
    assert "cutout+pan (a simulator)" in table and found["protocol"] == "memreel"
    assert found["by_reference_count"]["recency_b3"]["0"]["shots"] == 2
    assert (
        found["point"]["recency_b3"]["recall_if_referenced"]
        > found["point"]["recency_b3"]["recall_if_unreferenced"]
    )
    memreel("analyze", study / "analysis.json", "--json", "again.json")
    again = json.loads((tmp_path / "again.json").read_text())
    assert (again["point"], again["diff"]) == (found["point"], found["diff"])
    memreel("analyze", study, "--baseline", "recency", "--save")
    assert (
        analysis(study)["diff"]["none"]["recall"]["diff"]
        == -found["diff"]["recency_b3"]["recall"]["diff"]
    )


def test_an_unfinished_run_is_named_unless_the_shared_part_is_asked_for(memreel, study):
    log = study / "none/last_ferry/seed_2026/shots.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:5]))
    assert (
        "none/last_ferry/seed_2026 is unfinished, with 5 of 13"
        in memreel("analyze", study, ok=False).error
    )
    memreel("analyze", study, "--shared")
    assert [facts["shots"] for facts in analysis(study)["conditions"].values()] == [18, 18]
    shutil.rmtree(log.parent)
    assert "none/last_ferry/seed_2026 is missing" in memreel("analyze", study, ok=False).error


@pytest.mark.parametrize(
    ("setting", "compared"), [("keyframe.tag_along=0", "generator"), ("strip_looks=all", "prompts")]
)
def test_another_generator_or_text_must_be_named_as_the_thing_compared(
    memreel, tmp_path, setting, compared
):
    memreel("rollout", *FERRY, "shots=3", "out=a")
    memreel("rollout", *FERRY, "shots=3", "out=a", setting, "name=other")
    memreel("score", "out=a")
    assert f"--compare {compared}" in memreel("analyze", "a", ok=False).error
    memreel("analyze", "a", "--shared", ok=False)
    memreel("analyze", "a", "--compare", compared)
    gain = analysis(tmp_path / "a")["diff"]["other"]["recall"]["diff"]
    assert gain < 0 if compared == "prompts" else gain == 0


def test_a_condition_may_not_mix_settings(memreel, study):
    memreel("rollout", *FERRY, "shots=2", f"out={study}", "keyframe.tag_along=0", "overwrite=true")
    assert "One condition mixes settings" in memreel("analyze", study, "--shared", ok=False).error


def test_a_blinded_sheet_filled_in_gives_the_rates_of_its_answers(memreel, study, tmp_path):
    memreel("sheet", study, "--out", "labels")
    sheet = tmp_path / "labels/sheet.csv"
    assert "recency" not in sheet.read_text("utf-8-sig") and "none" not in sheet.read_text(
        "utf-8-sig"
    )
    with sheet.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    # Only a clip tells which condition a row is from.
    clip = records(study / "none/last_ferry/seed_2026")[0]["clip"]
    chosen = {(study / "none/last_ferry/seed_2026" / clip).read_bytes()}
    chosen.add((study / "recency_b3/last_ferry/seed_2026/shots/0001/clip.mp4").read_bytes())
    for row in rows:
        row["present"] = "Yes" if (sheet.parent / row["clip"]).read_bytes() in chosen else "NO"
    with sheet.open("w", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    memreel("score", f"out={study}", "judge=answers", f"judge.path={sheet}")
    memreel("analyze", study, "--judge", "answers")
    counts = analysis(study)["counts"]
    hits, total = counts["recency_b3"]["last_ferry"]["2026"]["recall"]
    assert hits == 4 and counts["none"]["last_ferry"]["2026"]["recall"] == [2, total]
    assert "state_change" not in analysis(study)["point"]["none"]
    assert "may hold answers" in memreel("sheet", study, "--out", "labels", ok=False).error


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("none,last_ferry,seg_001,E1,yes", "51 left unscored"),
        ("none,last_ferry,seg_001,E1,perhaps", "line 2: present must be"),
        ("none,last_ferry,seg_001,E99,yes", "no entity E99"),
        ("nothing,last_ferry,seg_001,E1,yes", "no saved shot"),
        ("none,last_ferry,seg_001,E1,yes\nNONE,last_ferry,seg_001,e1,no", "line 3: an earlier row"),
    ],
)
def test_faulty_answers_are_named(memreel, study, tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(f"condition,story,segment_id,entity_id,present\n{rows}\n")
    assert (
        message
        in memreel("score", f"out={study}", "judge=answers", "judge.path=a.csv", ok=False).error
    )


def test_a_damaged_clip_is_never_judged(memreel, study, tiny):
    (study / "none/last_ferry/seed_2026/shots/0004/clip.mp4").write_bytes(b"junk")
    error = memreel("score", f"out={study}", "judge=siglip", *tiny.encoders, ok=False).error
    assert "1 left unscored" in error and "missing or damaged" in error


def test_identity_and_quality_reach_the_analysis(memreel, study, tiny):
    for condition in ("none", "recency_b3"):
        shutil.rmtree(study / condition / "honey_feud")
    words = [
        "score",
        f"out={study}",
        "measures=[identity,quality]",
        "locator.threshold=-1",
        *tiny.encoders,
    ]
    memreel(*words)
    files = {path: path.read_bytes() for path in study.rglob("measures/*")}
    memreel(*words)
    assert len(files) == 4 and files == {path: path.read_bytes() for path in files}
    assert "Clip quality against recall" in memreel("analyze", study, "--details").out
    found = analysis(study)
    rates, measures = found["point"]["none"], found["measures"]
    assert rates["identity_coverage"] == 1 and 0 < rates["identity_similarity"] <= 1
    assert 0 < rates["motion"] < 0.2 and rates["near_duplicate"] < 0.2
    assert found["diff"]["recency_b3"]["place_similarity"]["diff"] > 0
    assert measures["identity"]["calibration"]["crop"]["positives"] == 8
    assert measures["quality"]["correlation_with_recall"]["none"]["motion"]["n"] == 13
