"""`judge=local_vlm`: which model and device a study gets, and the commands that use it."""

import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image, ImageDraw

from adapters.hub.checkpoints import Checkpoint
from analysis.judges.local_vlm import LocalVlmJudge
from analysis.judges.verdicts import judge_labels, read_verdicts
from memreel.config.overrides import parse_words
from memreel.scoring.score import compose_scoring
from testbed import MemreelError, find_runs
from testbed.judge import Candidate, Question
from tests.support.sweeps import free_port

SHORT = ["stories=last_ferry", "video.frames=3", "video.fps=1"]
SMALL, LARGE = "SmolVLM2-500M-Video-Instruct", "Qwen3-VL-32B-Instruct"


@pytest.fixture
def local(tiny):
    return ["judge=local_vlm", f"judge.model={tiny.qwen_vl}", "judge.frames=2", "judge.max_side=64"]


@pytest.fixture
def short_study(memreel, tmp_path):
    memreel("rollout", "-m", "memory=none,recency", *SHORT, "shots=3", "out=a")
    return tmp_path / "a"


@pytest.fixture
def loads(monkeypatch):
    """The names of the models whose weights were loaded."""
    names, load = [], Checkpoint.load_weights

    def counted(checkpoint, *arguments, **options):
        names.append(checkpoint.name)
        return load(checkpoint, *arguments, **options)

    monkeypatch.setattr(Checkpoint, "load_weights", counted)
    return names


def verdicts(study):
    runs = find_runs(study)
    (label,) = judge_labels(runs)
    return [v for run in runs for v in read_verdicts(run, label).by_subject.values()]


@pytest.mark.parametrize(
    ("stored", "words", "model", "device"),
    [
        ("local_vlm_32b cuda", [], LARGE, "cuda"),
        ("local_vlm_8b cuda:7", [], "Qwen3-VL-8B-Instruct", "cuda"),
        ("local_vlm_32b cuda", ["judge=local_vlm"], LARGE, "cuda"),
        ("local_vlm_32b cuda", ["judge=local_vlm", "judge.model=a/b"], "b", "cuda"),
        ("local_vlm_32b cuda", ["device=cuda:1"], LARGE, "cuda:1"),
        ("local_vlm_32b cuda", ["judge=local_vlm", "stack=laptop"], SMALL, "cpu"),
        ("exact cpu", ["judge=local_vlm"], SMALL, "cpu"),
        ("exact cpu", ["judge=local_vlm", "stack=paper"], LARGE, "cuda"),
        ("exact cpu", ["stack=gpu24"], "Qwen3-VL-8B-Instruct", "cuda"),
        ("vlm cuda", [], LARGE, None),
        ("vlm cuda", ["judge=local_vlm"], None, None),
        ("local_vlm cuda", [], None, None),
    ],
)
def test_a_study_gets_the_judge_of_its_stack(study, stored, words, model, device):
    runs = find_runs(study)
    for run in runs:
        run.manifest.config.update(zip(("judge", "device"), stored.split(), strict=True))
    if model is None:
        with pytest.raises(MemreelError, match="Choose judge=local_vlm_8b"):
            compose_scoring(parse_words(words), runs, None)
        return
    judge = compose_scoring(parse_words(words), runs, None).config["judge"]
    assert (judge["model"].rpartition("/")[2], judge.get("device")) == (model, device)


@pytest.mark.parametrize("mode", ["roster", "yes_no"])
def test_every_shot_gets_a_verdict_and_a_repeat_loads_nothing(
    memreel, short_study, local, loads, mode
):
    memreel("score", short_study, *local, f"judge.mode={mode}")
    found = verdicts(short_study)
    answers = [answer for verdict in found for answer in verdict.answers.values()]
    assert len(found) == 6 and not any(verdict.parse_error for verdict in found)
    assert all(a.present is None or a.present == (a.score > 0.5) for a in answers)
    assert any(a.count is not None for a in answers) == (mode == "roster")
    assert len({a.score for a in answers}) > 6 and len(loads) == 1
    again = memreel("score", short_study, *local, f"judge.mode={mode}")
    assert "0 judged" in again.err and "Loading" not in again.err and len(loads) == 1


def test_random_weights_have_their_own_label_and_are_marked(memreel, short_study, local):
    memreel("score", short_study, *local, "random_weights=true")
    (label,) = judge_labels(find_runs(short_study))
    assert label.startswith("local_vlm-random-weights-")
    assert "local_vlm (random weights)" in memreel("analyze", short_study).out
    assert "0 judged" not in memreel("score", short_study, *local).err
    assert len(judge_labels(find_runs(short_study))) == 2
    words = [*local, "random_weights=true", "measures=[same_entity]"]
    assert "real measurements" in memreel("score", short_study, *words, ok=False).error


def test_same_entity_attribute_and_branch(memreel, local, loads, tmp_path):
    memreel("rollout", "memory=recency", *SHORT, "shots=13", "out=a")
    memreel("score", "a", *local, "measures=[same_entity]")
    assert len(loads) == 1
    (path,) = tmp_path.glob("a/**/same_entity.jsonl")
    entries = map(json.loads, path.read_text().splitlines()[1:])
    units = [unit for entry in entries for unit in entry["values"]["units"]]
    assert units and all(isinstance(unit["same"], bool) for unit in units)
    memreel("attribute", "a", *local)
    assert list(tmp_path.glob("a/**/stages/local_vlm-*.jsonl"))
    memreel("branch", "a", "--shots", "2", "--references", "none", *local)
    assert list(tmp_path.glob("a/_branches/**/verdicts/local_vlm-*.jsonl"))


def test_a_branch_s_judge_and_generator_take_turns(memreel, local, loads, monkeypatch):
    monkeypatch.setattr("memreel.branch.select._select_shots", lambda *_: [2])
    monkeypatch.setattr("generators.runtime._pipelines", pipelines := {"video": object()})
    memreel("rollout", "memory=recency", *SHORT, "shots=4", "out=a")
    words = ["--failure", "missed", "--references", "none"]
    memreel("branch", "a", *words, *local)
    assert len(loads) == 2 and not pipelines


@pytest.mark.parametrize(
    "where",
    [
        "adapters.hub.checkpoints.Checkpoint.load_weights",
        "adapters.models.packed_scoring.next_token_logits",
    ],
)
def test_running_out_of_memory_gets_one_line(memreel, short_study, local, monkeypatch, where):
    import torch

    attempts = []

    def fail(*_, **__):
        attempts.append(1)
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(where, fail)
    result = memreel("score", short_study, *local, ok=False)
    assert "ran out of memory" in result.error and "judge.frames" in result.error
    assert "Traceback" not in result.err and len(attempts) == 1
    assert not judge_labels(find_runs(short_study))


def test_a_model_that_cannot_judge_is_refused(memreel, short_study, tiny, tmp_path):
    words = ["score", short_study, "judge=local_vlm"]
    assert "cannot see pictures" in memreel(*words, f"judge.model={tiny.qwen}", ok=False).error
    path = shutil.copytree(tiny.qwen_vl, tmp_path / "windowed") / "config.json"
    config = json.loads(path.read_text())
    config["text_config"]["sliding_window"] = 8
    path.write_text(json.dumps(config))
    assert "judge=vlm" in memreel(*words, f"judge.model={path.parent}", ok=False).error


@pytest.mark.models
def test_smolvlm_tells_two_shapes_apart():
    looks = {"E1": "a red circle", "E2": "a blue square"}
    roster = [Candidate(entity_id=e, name=e, kind="prop", appearance=a) for e, a in looks.items()]
    circle, square = (Image.new("RGB", (256, 256), "white") for _ in looks)
    ImageDraw.Draw(circle).ellipse((48, 48, 208, 208), "red")
    ImageDraw.Draw(square).rectangle((48, 48, 208, 208), "blue")
    judge = LocalVlmJudge(f"HuggingFaceTB/{SMALL}", mode="yes_no")
    first, second = (judge.judge(Question(roster=roster), [f]).answers for f in (circle, square))
    assert first["E1"].present and second["E2"].present
    assert first["E1"].score > second["E1"].score and second["E2"].score > first["E2"].score


@pytest.mark.integration
def test_two_ranks_share_the_runs(memreel, study, local, tmp_path):
    for exact in study.glob("**/verdicts/*.jsonl"):
        exact.unlink()
    serial = shutil.copytree(study, tmp_path / "serial")
    # With --cpu, accelerate would start one process whatever --num_processes says.
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    launch += ["--num_processes", "2", "--main_process_ip", "127.0.0.1"]
    launch += ["--main_process_port", str(free_port())]
    command = [*launch, "-m", "memreel.cli", "score", f"out={study}", *local]
    ranks = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert ranks.returncode == 0, ranks.stderr
    assert ranks.stderr.count("Loading ") == 2
    memreel("score", serial, *local)
    ours, theirs = (
        [
            answer.score
            for verdict in verdicts(folder)
            for _, answer in sorted(verdict.answers.items())
        ]
        for folder in (study, serial)
    )
    assert sorted(ours) == pytest.approx(sorted(theirs), abs=1e-4)
