"""What is absent, impossible or only partly known is named, and never passes for a number."""

import csv
import json
import os
import shutil

import pytest

from analysis.results import Analysis
from testbed import find_runs
from tests.support.data import skeleton, write_json
from tests.support.runs import NOISE, PARTS, analysis

RUN = "recency_b3/last_ferry/seed_2026"
YES = {"present": "yes"}


def test_one_unreadable_manifest_is_named_and_the_rest_work(memreel, study):
    (study / RUN / "manifest.json").write_text("")
    assert "3 finished, 1 damaged" in memreel("status", study).out
    assert RUN in memreel("analyze", study).out
    assert analysis(study)["n_stories"] == 1 and RUN in analysis(study)["left_out"][0]


def test_a_condition_without_gold_is_named(memreel, study):
    for path in study.glob("recency_b3/*/*/gold.json"):
        path.unlink()
    assert RUN in memreel("score", study).err
    memreel("analyze", study)
    assert f"{RUN} has no gold" in analysis(study)["left_out"]


def test_a_dangling_link_and_runs_that_never_started_are_named(memreel, study, monkeypatch):
    (study / "elsewhere_b3").symlink_to(study / "unmounted")

    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("memreel.rollouts.run.JobRunner._load", stop)
    memreel("rollout", "memory=bm25", "stories=last_ferry", f"out={study}", ok=False)
    assert "1 not started" in memreel("status", study).out
    memreel("analyze", study)
    named = " ".join(analysis(study)["left_out"])
    assert "bm25_b3/last_ferry/seed_2026 was not started" in named and "elsewhere_b3" in named


def test_a_story_whose_id_starts_with_dots_is_seen(memreel, tmp_path):
    story = write_json(tmp_path / "s.json", skeleton(story_id="...and_then"))
    memreel("rollout", NOISE, f"stories={story}", "shots=1")
    assert "...and_then" in memreel("status").out


@pytest.mark.parametrize("metric", ["recall_character", "ref_recall", "identity_coverage"])
@pytest.mark.parametrize("hits", [15, -5])
def test_an_impossible_count_is_refused(memreel, tmp_path, metric, hits):
    table = tmp_path / "c.csv"
    table.write_text(f"condition,story,metric,hits,total\nnone,a,{metric},{hits},10\n")
    assert "between 0 and" in memreel("analyze", table, ok=False).error
    table.write_text(table.read_text().replace(str(hits), "5"))
    memreel("analyze", table)
    document = json.loads((tmp_path / "c.analysis.json").read_text())
    document["counts"]["none"]["a"][""][metric][0] = hits
    edited = write_json(tmp_path / "edited.json", document)
    assert "between 0 and" in memreel("analyze", edited, ok=False).error


def test_a_difference_is_rounded_once(memreel, tmp_path):
    rows = "condition,story,metric,hits,total\nnone,a,avoid_ok,102,102\nx,a,avoid_ok,79,102\n"
    (tmp_path / "c.csv").write_text(rows)
    assert "-0.225" in memreel("analyze", "c.csv").out


def test_an_analysis_reads_back_as_it_was_written(memreel, study, tmp_path):
    memreel("analyze", study)
    Analysis.read(study / "analysis.json").write(tmp_path / "copy.json")
    assert (tmp_path / "copy.json").read_bytes() == (study / "analysis.json").read_bytes()


def filled(memreel, study, folder, answer, *words):
    memreel("sheet", study, "--out", folder, *words)
    with (folder / "sheet.csv").open(encoding="utf-8-sig") as file:
        rows = [row | answer(row) for row in csv.DictReader(file)]
    with (folder / "sheet.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return "judge=answers", f"judge.path={folder}/sheet.csv"


def test_two_peoples_sheets_are_two_judges(memreel, study, tmp_path):
    labels = []
    for name, said in (("ann", "yes"), ("bob", "no")):
        words = filled(memreel, study, tmp_path / name, lambda _, said=said: {"present": said})
        labels += {memreel("score", study, *words).err.split()[-1] for _ in range(2)}
    for label, recall in zip(labels, (1, 0), strict=True):
        memreel("analyze", study, "--judge", label, "--save")
        assert analysis(study)["point"]["none"]["recall"] == recall


def test_a_sheet_says_what_was_asked(memreel, study, tmp_path):
    def answer(row):
        return {"present": "yes", "state": "1" * ("number of" in row["also_answer"])}

    words = filled(memreel, study, tmp_path / "ann", answer, "--questions", "strict")
    assert "-strict-" in memreel("score", study, *words).err
    assert "questions=strict" in memreel("score", study, *words, "questions=paper", ok=False).error


def test_a_blank_follow_up_is_missing_and_not_wrong(memreel, study, tmp_path):
    clips = set()

    def answer(row):
        is_answered = "state" in row["also_answer"] and len(clips) < 3
        clips.update([row["clip"]] * is_answered)
        return {"present": "yes", "state": "changed" * is_answered}

    memreel(
        "score", study, *filled(memreel, study, tmp_path / "ann", answer, "--questions", "paper")
    )
    assert "without an answer" in memreel("analyze", study, "--judge", "answers").out
    rates = analysis(study)["point"].values()
    assert {by.get(m) for by in rates for m in ("persist", "state_change")} - {None} == {1}


def test_the_pages_labels_keep_the_sheets_follow_ups(memreel, study, tmp_path):
    folder = tmp_path / "ann"
    filled(memreel, study, folder, lambda _: {"present": "unsure", "count": "7"})
    sheet = (folder / "sheet.csv").read_text()
    os.utime(folder / "sheet.csv", (0, 0))
    (folder / "labels.csv").write_text(sheet.replace(",unsure,,7,", ",yes,,,"))
    memreel("score", study, "judge=answers", f"judge.path={folder}")
    (path,) = (study / RUN).glob("verdicts/answers-*.jsonl")
    answers = json.loads(path.read_text().splitlines()[1])["verdict"]["answers"].values()
    assert {(answer["present"], answer["count"]) for answer in answers} == {(True, 7)}


def test_a_mistyped_row_of_a_sheet_is_refused(memreel, study, tmp_path):
    typos = iter([{"story": "last_fery"}])
    words = filled(memreel, study, tmp_path / "ann", lambda _: YES | next(typos, {}))
    assert "line 2: no saved shot" in memreel("score", study, *words, ok=False).error


@pytest.mark.parametrize("cell", [{"count": "-3"}, {"state": "9"}, {"instance_match": "prop"}])
def test_an_impossible_answer_is_refused(memreel, study, tmp_path, cell):
    words = filled(memreel, study, tmp_path / "ann", lambda _: {"present": "yes"} | cell)
    assert next(iter(cell)) in memreel("score", study, *words, ok=False).error


def test_answers_without_a_hash_are_refused_once_their_clip_is_replaced(
    memreel, tmp_path, monkeypatch
):
    job = ["rollout", NOISE, f"stories={write_json(tmp_path / 's.json', skeleton())}", "shots=1"]
    memreel(*job)
    sheet = tmp_path / "a.csv"
    sheet.write_text("condition,story,segment_id,entity_id,present\nnone,tale,seg_001,E1,yes\n")
    words = ["score", "judge=answers", "judge.path=a.csv"]
    assert "warning" not in memreel(*words).err
    find_runs("runs/default")[0].clip(0).path.unlink()
    monkeypatch.setenv("NOISE_SALT", "other hardware")
    memreel(*job)
    os.utime(sheet)
    assert "made again since it was labelled" in memreel(*words, ok=False).error
    sheet.write_text(sheet.read_text() + "none,tale,seg_002,E1,yes\n")
    for _ in range(2):
        assert "shot 0: its clip was made again" in memreel(*words, ok=False).error
    shutil.copy(sheet, tmp_path / "confirmed.csv")
    memreel("score", "judge=answers", "judge.path=confirmed.csv")
    sheet.write_text(sheet.read_text().replace("yes", "no"))
    os.utime(sheet, (0, 0))
    assert "shot 0: made again after a.csv was saved" in memreel(*words, ok=False).error


def test_a_sheet_knows_its_clips_after_a_clean(memreel, tmp_path, monkeypatch):
    job = ["rollout", NOISE, f"stories={write_json(tmp_path / 's.json', skeleton())}", "shots=1"]
    memreel(*job)

    def labelled(folder, **cells):
        return filled(memreel, "runs/default", tmp_path / folder, lambda _: YES | cells)

    blind, named = labelled("ann"), labelled("bob", condition="none")
    memreel("score", *blind)
    # A copy of a study has newer files, and the same clips.
    os.utime(tmp_path / "bob/sheet.csv", (0, 0))
    assert "warning" not in memreel("score", *named).err
    find_runs("runs/default")[0].clip(0).path.unlink()
    monkeypatch.setenv("NOISE_SALT", "other hardware")
    memreel(*job)
    memreel("clean", "runs/default", "--yes")
    for words in (blind, named):
        assert "shot 0 was made again" in memreel("score", *words, ok=False).error
    # The new clip may well get the same answers, under the same name.
    shutil.rmtree(tmp_path / "ann")
    memreel("score", *labelled("ann"))


def test_a_crop_is_judged_for_what_it_shows_or_is_missing(memreel, tmp_path):
    corner = "memory.references=[[0,0,[0,0,0.17,0.17]]]"
    job = [f"memory={PARTS}:Pointer", "stories=last_ferry", "shots=6", "video.frames=2", "out=a"]
    memreel("rollout", *job, corner, "name=corner")
    memreel("rollout", *job, "memory.references=[[0,0]]", "name=whole")
    memreel("score", "a")
    memreel("analyze", "a")
    point = analysis("a")["point"]
    assert point["corner"]["ref_recall"] == 0 < point["whole"]["ref_recall"]
    words = filled(memreel, tmp_path / "a", tmp_path / "ann", lambda _: {"present": "yes"})
    memreel("score", "a", *words)
    printed = memreel("analyze", "a", "--judge", "answers", "--save").out
    assert "corner has no reference scores" in printed
    assert analysis("a")["point"]["corner"]["ref_recall"] is None


def test_failures_that_were_never_traced_are_marked(memreel, study):
    words = ["stories=last_ferry", "video.frames=3", "video.fps=1", f"out={study}"]
    memreel("attribute", study)
    memreel("rollout", "-m", "memory=none,recency", *words, "shots=16")
    memreel("score", study)
    shutil.rmtree(study / "none/honey_feud/seed_2026/stages")
    memreel("report", study, "--shared")
    pages = "".join(path.read_text() for path in study.glob("report/data/*.js"))
    assert '"stage":"unattributed"' in pages and '"stage":"unresolved"' not in pages
    log = study / RUN / "shots.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:5]))
    assert f"{RUN} (5 of 16 shots)" in memreel("attribute", study).out


def test_verdicts_that_are_replaced_move_aside(memreel, study, tmp_path):
    for said in ("yes", "no"):
        shutil.rmtree(tmp_path / "ann", ignore_errors=True)
        words = filled(memreel, study, tmp_path / "ann", lambda _, said=said: {"present": said})
        memreel("score", study, *words)
    (earlier,) = study.glob(f"{RUN}/verdicts/set_aside/*/answers*")
    assert '"present": true' in earlier.read_text()
