"""`import memreel`"""

import importlib
import io
import os
import subprocess
import sys
import textwrap
import time

import pandas as pd
import pytest
from playwright.sync_api import expect

import memreel
from memories import Recency
from memreel import Answer, Measure, MemreelError, Metric, Verdict
from memreel.cli import main
from tests.support.data import prompts_file, skeleton, write_json
from tests.support.parts import Noise
from tests.support.runs import NOISE, outcome, start

CELL = """
from memreel import Reference

STEPS = 1
calls = []

def source_of(index):
    return max(0, index - STEPS)

class Back:
    def __init__(self, lam=1.0):
        self.seconds = lam

    def select(self, shot, budget):
        calls.append(shot.index)
        return [Reference(source_of(shot.index), self.seconds)] if shot.index else []

    def observe(self, shot, clip):
        pass
"""


def run_cell(code=CELL):
    exec(code, namespace := {"__name__": "__main__"})
    return namespace["Back"]


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {"generator": Noise, "stories": prompts_file(tmp_path, 4), "out": "a"}


def test_every_public_name_is_there():
    assert all(getattr(memreel, name).__name__ == name for name in memreel.__all__)


def test_lists_are_swept_and_a_setting_goes_to_the_memories_that_have_it(job):
    heard = []
    sweep = {"budget": [1, 3], "settings": {"memory.lam": [0.3, 1.0]}, "on_shot": heard.append}
    study = memreel.rollout(memory=["none", run_cell()], **sweep, **job)
    expected = ["none", *(f"back_b{budget}_lam-{lam}" for budget in (1, 3) for lam in (0.3, 1.0))]
    assert sorted(saved.condition for saved in heard if saved.shot == 3) == sorted(expected)
    assert len(heard) == 20 and heard[-1].clip.path.is_file() and len(study.runs) == 5
    with pytest.raises(MemreelError, match="lamm"):
        memreel.rollout(memory=["none", run_cell()], settings={"memory.lamm": 1}, **job)


def test_python_and_the_command_make_the_same_runs(job, tmp_path):
    memreel.rollout(memory=Recency, shots=2, **job)
    for out in "ab":
        process = start(NOISE, "memory=recency", "stories=plain.txt", f"out={out}")
        assert ("2 kept" in process.communicate()[1]) == (out == "a")
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b")


def test_a_notebooks_class_is_known_by_its_choices(job):
    back = run_cell()
    for shots in (1, 2):
        memreel.rollout(memory=back, shots=shots, **job)
    heard = []
    remarked = CELL.replace("class Back:", '# Mine\nclass Back:\n    """Looks back."""\n')
    memreel.rollout(memory=run_cell(remarked), shots=3, on_shot=heard.append, **job)
    assert [saved.shot for saved in heard] == [2]
    for old, new in (("STEPS = 1", "STEPS = 2"), ("max(0,", "min(0,"), ("lam=1.0", "lam=0.5")):
        with pytest.raises(MemreelError, match="picks other references"):
            memreel.rollout(memory=run_cell(CELL.replace(old, new)), **job)


def test_a_switch_that_is_text_is_refused_when_scoring_and_branching(study, capsys):
    assert main(["score", str(study), "retry_unparsable=no"]) == 1
    assert main(["branch", str(study), "--shots", "1", "overwrite=no"]) == 1
    said = capsys.readouterr().err
    assert "retry_unparsable=no is not valid" in said and "overwrite=no is not valid" in said


def test_a_notebooks_class_cannot_go_to_a_launcher(job, tmp_path):
    with pytest.raises(MemreelError, match="Move it to a file"):
        memreel.rollout(memory=run_cell(), settings={"hydra/launcher": "submitit_local"}, **job)
    assert not (tmp_path / "a").exists()


def test_a_class_whose_file_has_moved_on_is_refused(job, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "moved_on.py").write_text(CELL)
    back = importlib.import_module("moved_on").Back
    (tmp_path / "moved_on.py").write_text(CELL.replace("STEPS = 1", "STEPS = 2"))
    # A file's time may lag the clock.
    os.utime(tmp_path / "moved_on.py", (time.time(),) * 2)
    with pytest.raises(MemreelError, match="Reload it"):
        memreel.rollout(memory=back, **job)
    back = importlib.reload(sys.modules["moved_on"]).Back
    (run,) = memreel.rollout(memory=back, **job).runs
    assert "STEPS = 2" in (run.folder / "source/memory/moved_on.py").read_text()


def test_mistakes_are_raised(job, monkeypatch):
    with pytest.raises(MemreelError, match="Give its class"):
        memreel.rollout(memory=Recency(), **job)
    with pytest.raises(MemreelError, match="not a folder"):
        memreel.open_study("nowhere")

    def broken(saved):
        raise RuntimeError("mine")

    with pytest.raises(RuntimeError, match="mine"):
        memreel.rollout(on_shot=broken, **job)
    monkeypatch.setenv("NOISE_FAULT", "number 2")
    with pytest.raises(MemreelError, match=r"1 of 1 run stopped early.*out of memory"):
        memreel.rollout(**job)


def test_paired_is_the_bootstrap_of_analyze(job, tmp_path):
    stories = []
    for number in range(4):
        story = skeleton(story_id=f"s{number}")
        story["scenes"][0]["actions"][0] += " She hums." * number
        if not number:
            # Nobody returns, so this story has no row in most of the parts below.
            story["scenes"] = [story["scenes"][0] | {"actions": ["Ada paints the boat."]}]
        stories.append(write_json(tmp_path / f"{number}.json", story))
    quick = {"video.frames": 2, "video.fps": 1}
    study = memreel.rollout(memory=["none", "bm25"], seed=[1, 2], stories=stories, settings=quick)
    study.score()
    result, rows = study.analyze(), study.outcomes()
    needed = rows[(rows.role == "required") & (rows.kind != "location")]
    banned = rows[rows.role == "forbidden"].assign(seen=lambda found: ~found.seen)
    parts = {"recall": needed, "gap_1_4": needed[needed.gap.between(1, 4)], "avoid_ok": banned}
    for metric, part in parts.items():
        found, diff = memreel.paired(part, "seen").loc["bm25_b3"], result.diff["bm25_b3"][metric]
        expected = [result.point["bm25_b3"][metric], diff.diff, diff.lo, diff.hi]
        assert list(found) == pytest.approx(expected, abs=1e-10)
    assert result.diff["bm25_b3"]["recall"].lo < result.diff["bm25_b3"]["recall"].hi
    reread = pd.read_csv(io.StringIO(needed.to_csv()))
    assert memreel.paired(reread, "seen").equals(memreel.paired(needed, "seen"))


def test_outcomes_say_what_was_asked_and_what_was_swept(job, tmp_path):
    sweep = {"strip_looks": [None, "all"], "video.frames": [2, 3]}
    story = write_json(tmp_path / "tale.json", skeleton())
    study = memreel.rollout(stories=story, settings=sweep)
    study.score()
    rows = study.outcomes()
    assert list(rows.columns[-4:]) == ["memory", "budget", "video.frames", "strip_looks"]
    ada = rows[(rows.entity == "E1") & (rows.role == "required") & (rows["video.frames"] == 2)]
    plain = ada[ada.strip_looks.isna()]
    assert list(plain.look_given) == [True, True, False, False]
    assert list(plain.gap.fillna(-1)) == [-1, 3, 0, 0] and "state_change" in plain.stresses.iloc[1]
    assert not ada[ada.strip_looks == "all"].look_given.any()


def test_unpaired_rows_are_refused(study):
    log = study / "none/last_ferry/seed_2026/shots.jsonl"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:5]))
    with pytest.raises(MemreelError, match=r"not paired.*last_ferry"):
        memreel.open_study(study).outcomes()
    rows = memreel.open_study(study).outcomes(shared=True)
    assert rows[rows.story == "last_ferry"].shot.max() == 4
    assert memreel.paired(rows, "seen").notna().loc["recency_b3"].all()
    # Rows from a file say nothing of the stories that a filter left empty.
    partial = rows[(rows.condition == "none") | (rows.story == "last_ferry")].to_csv()
    with pytest.raises(MemreelError, match=r"not paired.*honey_feud"):
        memreel.paired(pd.read_csv(io.StringIO(partial)), "seen")


def test_ones_own_judge_and_measures_reach_the_tables(study, visit):
    class Odd:
        def frames_to_see(self, clip):
            return [0]

        def judge(self, question, frames):
            return Verdict(
                answers={c.entity_id: Answer(present=c.kind == "prop") for c in question.roster}
            )

    class Plain:
        def measure(self, run, shot):
            return {"shot_number": shot, "recall": 7, "remark": "text"}

    class Handed(Measure):
        metrics = (Metric("handed", "Pictures per shot", is_share=False),)

        def measure(self, run, shot):
            return {"sources": [reference.shot for reference in run.records[shot].references]}

        def counts(self, values):
            return {"handed": (len(values["sources"]), 1)}

    opened = memreel.open_study(study)
    label = opened.score(judge=Odd, measures=[Plain, Handed])
    point = opened.analyze(judge=label).point["recency_b3"]
    assert label.startswith("odd-") and (point["recall_prop"], point["recall_character"]) == (1, 0)
    assert (point["shot_number"], point["plain_recall"]) == (6, 7)
    assert point["handed"] == pytest.approx(36 / 13) and point["recall"] < 1
    opened.report()
    page = visit(study)
    page.get_by_text("Every metric").click()
    expect(page.locator("#metrics")).to_contain_text("Pictures per shot")


def script(folder, name, code, *words):
    (folder / name).write_text(textwrap.dedent(code))
    command = [sys.executable, name, *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.integration
def test_it_works_inside_a_users_hydra_app(tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/mine.yaml").write_text("budgets: [1, 2]\nword: hello")
    code = """
        import hydra, memreel
        from hydra.core.hydra_config import HydraConfig

        @hydra.main("conf", "mine", version_base="1.2")
        def main(config):
            quick = {"stories": "last_ferry", "shots": 2, "settings": {"video.frames": 2}}
            study = memreel.rollout(memory="recency", budget=config.budgets, **quick)
            print(len(study.runs), HydraConfig.get().job.name, hydra.compose("mine").word)

        main()
    """
    assert script(tmp_path, "app.py", code).stdout.split() == ["2", "app", "hello"]


def test_a_users_files_with_our_packages_names(tmp_path):
    (tmp_path / "stories").mkdir()
    code = "import memreel; print(memreel.rollout.__name__, memreel.paired.__name__)"
    alone = script(tmp_path, "analysis.py", code)
    assert (alone.stdout, alone.stderr) == ("rollout paired\n", "")
    beside = script(tmp_path, "train.py", code)
    assert beside.stdout == alone.stdout and "analysis.py has the name" in beside.stderr
    (tmp_path / "generators.py").write_text("")
    first = script(tmp_path, "train.py", f"import generators; {code}")
    assert "ImportError" in first.stderr and "generators.py has the name" in first.stderr


def test_a_plug_ins_helper_with_one_of_our_names_is_named(job, tmp_path):
    (tmp_path / "generators.py").write_text("class Base: pass")
    (tmp_path / "mine.py").write_text("from generators import Base")
    with pytest.raises(MemreelError, match=r"generators\.py has the name"):
        memreel.rollout(memory="mine.py:Mine", **job)
