"""A repair is as small as it can be and is announced, and what is replaced moves aside."""

import os
import shutil
import signal

import pytest

from tests.support.data import prompts_file
from tests.support.runs import NOISE, clips_below, start, wait_until
from tests.support.videos import steady

JOB = ["rollout", NOISE, "memory=recency", "stories=plain.txt", "out=a"]


@pytest.fixture
def run(memreel, tmp_path, monkeypatch):
    """A finished run, whose clips would not come out the same again."""
    prompts_file(tmp_path)
    memreel(*JOB)
    monkeypatch.setenv("NOISE_SALT", "other hardware")
    return tmp_path / "a/recency_b3/plain/seed_2026"


def in_place(run):
    return clips_below(run / "shots")


@pytest.mark.parametrize(
    "damage",
    [
        lambda log: log.unlink(),
        lambda log: log.write_bytes(b""),
        lambda log: log.write_bytes(log.read_bytes().replace(b'"shot": 1, "seg', b"\xff", 1)),
        lambda log: log.write_bytes(log.read_bytes().replace(b'"seed": 2027', b'"seed": 2020', 1)),
    ],
)
def test_clips_outlive_their_list(memreel, run, damage):
    before, listed = in_place(run), (run / "shots.jsonl").read_bytes()
    damage(run / "shots.jsonl")
    said = memreel(*JOB).err
    assert "0 shots made, 6 kept" in said and "is rebuilt" in said
    assert in_place(run) == before and (run / "shots.jsonl").read_bytes() == listed


def test_a_blank_line_is_no_damage(memreel, run):
    log = run / "shots.jsonl"
    log.write_bytes(log.read_bytes().replace(b"\n", b"\n\r\n", 1))
    assert "1 finished" in memreel("status", "a").out and "0 shots made" in memreel(*JOB).err


def test_clips_without_any_record_are_kept(memreel, run):
    before = in_place(run)
    for path in [run / "shots.jsonl", *run.glob("shots/*/record.json")]:
        path.unlink()
    said = memreel(*JOB).err
    assert "0 shots made" in said and "its record was lost" in said and in_place(run) == before


def test_a_lost_reference_is_cut_again_without_the_generator(memreel, run, monkeypatch):
    picture, before = run / "shots/0003/reference_0.png", in_place(run)
    pixels = picture.read_bytes()
    picture.unlink()
    assert "1 damaged" in memreel("status", "a").out
    monkeypatch.setenv("NOISE_FAULT", "scene")
    assert "reference_0.png was missing" in memreel(*JOB).err
    assert picture.read_bytes() == pixels and in_place(run) == before


def test_an_overwritten_run_is_set_aside_until_it_is_cleaned(memreel, run, tmp_path, monkeypatch):
    before = in_place(run)
    prompts_file(tmp_path).write_text("other\n" * 6)
    monkeypatch.setenv("NOISE_FAULT", "other")
    assert "set_aside" in memreel(*JOB, "overwrite=true", ok=False).err
    assert clips_below(run) == before and not in_place(run)
    monkeypatch.delenv("NOISE_FAULT")
    memreel(*JOB)
    (run / "set_aside/mine.txt").write_text("a note")
    assert "In all: 6 clips" in memreel("clean", "a").out and before < clips_below(run)
    memreel("clean", "a", "--yes")
    assert clips_below(run) == in_place(run) and len(in_place(run)) == 6
    assert (run / "set_aside/mine.txt").exists()


def test_shots_outlive_their_manifest(memreel, run):
    before = in_place(run)
    (run / "manifest.json").unlink()
    assert "restored from its copy" in memreel(*JOB).err
    for path in run.rglob("manifest*.json"):
        path.unlink()
    assert "adopt=true" in memreel(*JOB, ok=False).error
    assert "0 shots made" in memreel(*JOB, "adopt=true").err and in_place(run) == before


def test_an_edited_prompt_costs_only_the_shots_that_it_reaches(memreel, run, tmp_path):
    before, story = in_place(run), tmp_path / "plain.txt"
    story.write_text(story.read_text().replace("number 5", "number five"))
    assert "1 shot from shot 5 on" in memreel(*JOB, ok=False).error
    assert "1 shot made, 5 kept" in memreel(*JOB, "overwrite=true").err
    assert len(in_place(run) & before) == 5 and before < clips_below(run)


def test_missing_clips_are_named_before_anything_is_made(memreel, run):
    for clip in run.glob("shots/*/clip.mp4"):
        clip.unlink()
    assert "6 clips missing" in memreel("status", "a").out
    assert "6 shots to make" in memreel(*JOB, "--dry-run").out
    assert "6 clips missing" in memreel("report", "a").err
    assert "has lost 6 clips" in memreel(*JOB).err.splitlines()[0]


def test_an_import_never_costs_its_source_or_the_run_it_fails_to_replace(memreel, run, tmp_path):
    before, words = in_place(run), ["--stories", "plain.txt", "--out", "a", "--overwrite"]
    for folder in (tmp_path / "clips", tmp_path / "a/theirs/plain/seed_2026"):
        folder.mkdir(parents=True)
        clips = [steady(folder / f"{number}.mp4", 2) for number in range(6)]
    assert "lies where" in memreel("import", folder, "--name", "theirs", *words, ok=False).error
    assert all(clip.exists() for clip in clips)
    (tmp_path / "clips/0.mp4").write_bytes(b"damaged")
    memreel("import", "clips", "--name", "recency_b3", *words, ok=False)
    assert in_place(run) == before and "0 shots made" in memreel(*JOB).err


def test_sigterm_releases_the_lock(tmp_path):
    job = [NOISE, f"stories={prompts_file(tmp_path)}", f"out={tmp_path / 'a'}"]
    process = start(*job, env=os.environ | {"NOISE_SLEEP": "100"})
    wait_until(lambda: any(tmp_path.rglob("prompts.json")))
    process.send_signal(signal.SIGTERM)
    assert "Stopped" in process.communicate()[1] and not list(tmp_path.rglob(".lock"))


def test_outputs_replace_only_memreels_own_unedited_ones(memreel, study, tmp_path):
    memreel("analyze", study)
    frozen, sheet = study / "analysis.json", tmp_path / "sheet.csv"
    sheet.write_text("condition,story\n")
    kept = {path: path.read_bytes() for path in (frozen, sheet)}
    assert "one of the inputs" in memreel("tables", frozen, "--out", frozen, ok=False).error
    memreel("tables", study, "--out", frozen, ok=False)
    memreel("analyze", study, "--json", sheet, ok=False)
    assert kept == {path: path.read_bytes() for path in kept}
    for digits in ("2", "3"):
        memreel("tables", frozen, "--digits", digits, "--out", "t.md")
    assert not (tmp_path / "set_aside").exists()
    (tmp_path / "t.md").write_text(edited := (tmp_path / "t.md").read_text() + "My remark")
    assert "was edited" in memreel("tables", frozen, "--out", "t.md", ok=False).error
    assert (tmp_path / "t.md").read_text() == edited


@pytest.mark.parametrize("is_on_record", [True, False])
def test_compiling_again_loses_no_corrected_gold(memreel, tmp_path, is_on_record):
    memreel("story", "compile", "last_ferry", "--out", "b")
    gold = tmp_path / "b/gt/last_ferry.json"
    gold.write_text(corrected := gold.read_text().replace("Odile", "Odette"))
    if not is_on_record:
        (gold.parent / ".memreel-outputs").unlink()
    memreel("story", "compile", "last_ferry", "--out", "b", ok=not is_on_record)
    assert corrected in [path.read_text() for path in tmp_path.rglob(gold.name)]


def test_a_report_keeps_a_users_files_and_clears_its_own_leftovers(memreel, study):
    memreel("report", study)
    mine = [study / "report" / name for name in ("notes.txt", "figures/mine.svg", "data/my.csv")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    for folder in study.glob("*/last_ferry"):
        shutil.rmtree(folder)
    memreel("report", study)
    assert all(path.exists() for path in mine)
    assert not any("Odile" in path.read_text() for path in study.glob("report/data/*.js"))
