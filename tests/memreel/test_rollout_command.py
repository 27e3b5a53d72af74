import os
import shutil
import subprocess
import sys
import textwrap

import pytest
import yaml

from adapters.plugins.loader import locate
from memreel.config.compose import CONF, compose_sweep, options_of
from memreel.config.overrides import parse_words
from memreel.rollouts.plan import plan
from testbed.identity import flatten
from tests.support.data import ROOT, prompts_file
from tests.support.manual import follow_the_tutorial
from tests.support.runs import NOISE, committed, outcome


def composed(words, multirun=False):
    return compose_sweep(parse_words(words), multirun)


def conditions(*words):
    return [job.condition for job in plan(composed([*words, "stories=last_ferry"], True))]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["memory=none,recency", "budget=1,2"], ["none", "recency_b1", "recency_b2"]),
        (["memory=oracle,last_seen,retr_seg_dinokey"], ["last_seen_b3", "seg_dino_b3"]),
        (["memory=seg_framererank,bm25_desc"], ["seg_frame_b3", "bm25_b3"]),
        (["memory=seg_dino", "memory.spread=true"], ["seg_dino_b3_spread-true"]),
        (
            ["keyframe.tag_along=0,0.5"],
            ["none_keyframe.tag_along-0", "none_keyframe.tag_along-0.5"],
        ),
        (["memory=none,bm25", "budget=1,2", "name=x"], ["x_none", "x_bm25_b1", "x_bm25_b2"]),
        (["frame_encoder=dinov2_small,dinov2_base"], ["none"]),
        (["memory=choice(oracle,recency)"], ["last_seen_b3", "recency_b3"]),
        (
            ["memory=none,anchor_recent", "memory.anchors=1,2"],
            ["none", "anchor_recent_b3_anchors-1", "anchor_recent_b3_anchors-2"],
        ),
        (["strip_looks=returns"], ["none_strip_looks-returns"]),
        (
            ["sweep=budgets", "memory=none,frame_text"],
            ["none", *(f"frame_text_b{2**i}" for i in range(5))],
        ),
    ],
)
def test_conditions_never_share_a_folder(words, expected):
    assert conditions(*words) == expected


def test_hydras_own_habits(memreel):
    words = ["memory=recency", "budget=2", "out=x_${budget}", "--cfg", "job"]
    assert yaml.safe_load(memreel("rollout", *words).out)["out"] == "x_2"


def test_the_paper_preset_goes_story_by_story():
    jobs = plan(composed(["sweep=paper"]))
    assert len(jobs) == 60 and len({job.story.id for job in jobs[:6]}) == 1
    assert len({job.memory for job in jobs[:6]}) == 6


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["memory=seg_dno"], "Did you mean seg_dino?"),
        (["budgit=3"], "Did you mean budget?"),
        (["memory=recency", "budget=0"], "Use memory=none"),
        (["shots=many"], "valid integer"),
        (["memory=none,bm25"], "Add -m"),
        (["seg_dino"], "Expected key=value"),
        (["stories=nowhere"], "last_ferry"),
        (["name=../up"], "cannot name"),
        (["keyframe.tag_along=2"], "probability"),
        (["memory=last_seen", "stories=plain.txt"], "has none"),
        (["generator=film"], "generator=film needs times"),
        (["generator=film", "stories=timed.csv"], "generator.source is required"),
        (["memory=missing.py:Thing"], "does not exist"),
        (["-m", "seed=range(0,100000)"], "5,000 settings"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(memreel, tmp_path, words, message):
    prompts_file(tmp_path)
    (tmp_path / "timed.csv").write_text("start,end,prompt\n0,2,Ada opens the shop\n")
    assert message in memreel("rollout", *words, ok=False).error
    assert {path.name for path in tmp_path.iterdir()} == {"plain.txt", "timed.csv"}


def test_odd_paths_work_and_hydra_leaves_nothing(memreel, tmp_path):
    (folder := tmp_path / "故事 (v2) [a], ${b}").mkdir()
    story = prompts_file(folder, 2, "it's")
    memreel("rollout", "-m", NOISE, "seed=1,2", f"stories={story}", f"out={folder}/输出")
    assert committed(folder / "输出") == 4 and list(tmp_path.iterdir()) == [folder]


def test_the_order_of_jobs_changes_nothing(memreel, tiny, tmp_path):
    job = ["rollout", "-m", NOISE, f"stories={prompts_file(tmp_path, 4)}", *tiny.encoders]
    memreel(*job, "memory=frame_text,seg_frame,seg_dino", "out=a", "cache=one")
    memreel(*job, "memory=seg_dino,seg_frame,frame_text", "out=b", "cache=null", "shots=2")
    memreel(*job, "memory=seg_dino,seg_frame,frame_text", "out=b", "cache=null")
    assert outcome(tmp_path / "a") == outcome(tmp_path / "b")


def test_a_dry_run_writes_nothing_and_estimates_from_measured_shots(memreel, tmp_path):
    job = ["rollout", "-m", NOISE, "memory=none,recency", f"stories={prompts_file(tmp_path)}"]
    before = memreel(*job, "--dry-run").out
    assert "2 jobs, 12 shots to make" in before and "unknown" in before
    assert not (tmp_path / "runs").exists()
    memreel(*job, "shots=2")
    after = memreel(*job, "--dry-run").out
    assert "8 shots to make" in after and "hours in one process" in after


@pytest.mark.parametrize("flag", [["--cfg"], ["--cfg", "job"], ["--cfg=job"]])
def test_settings_may_follow_cfg(memreel, flag):
    config = yaml.safe_load(memreel("rollout", "budget=1", *flag, "budget=2", "stack=gpu24").out)
    assert (config["budget"], config["offload"]) == (2, "model")


def test_every_packaged_option_composes_and_names_a_class():
    for group in (path.name for path in CONF.iterdir() if path.is_dir() and path.name[0] != "_"):
        for option in options_of(group) if group != "sweep" else []:
            (setting,) = composed([f"{group}={option}"])
            targets = [v for k, v in flatten(setting.config).items() if k.endswith("_target_")]
            assert all(callable(locate(target)) for target in targets)


def test_a_stack_chooses_groups_that_can_still_be_overridden(memreel):
    config = yaml.safe_load(memreel("rollout", "stack=gpu24", "video=pan", "--cfg").out)
    assert config["generator"]["keyframe"]["offload"] == "model"
    assert config["generator"]["video"]["_target_"] == "generators.Pan"
    config = yaml.safe_load(memreel("rollout", "stack=paper", "generator=film", "--cfg").out)
    assert config["generator"]["_target_"] == "generators.Film"


def test_a_gpu_stack_without_a_gpu_and_the_hint_with_one(memreel, monkeypatch, tmp_path):
    import torch

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "needs a CUDA GPU" in memreel("rollout", "stack=paper", ok=False).error
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert (
        "stack=gpu24" in memreel("rollout", "stories=last_ferry", "shots=1", "video.frames=2").err
    )


def run_python(code, **options):
    return subprocess.run([sys.executable, "-c", textwrap.dedent(code)], check=True, **options)


def test_our_packages_import_nothing_heavy(tmp_path):
    code = """
        import os, sys
        import adapters, analysis, generators, memories, stories, testbed
        from memreel import *
        from memreel.cli import main
        assert main(["rollout", "stories=last_ferry", "shots=1", "video.frames=2"]) == 0
        assert not {"torch", "faiss", "diffusers", "transformers"} & sys.modules.keys()
        assert "KMP_DUPLICATE_LIB_OK" not in os.environ
    """
    run_python(code, cwd=tmp_path)


@pytest.mark.parametrize("order", ["torch, faiss", "faiss, torch"])
def test_faiss_and_torch_share_a_process(order):
    run_python(f"""
        import {order}
        from memories.history.index import VectorIndex
        index = VectorIndex()
        index.add(torch.nn.functional.normalize(torch.rand(1000, 100).exp()).numpy())
        assert len(index.search(torch.rand(100).numpy(), 5)) == 5
    """)


@pytest.mark.integration
def test_the_wheel_runs_from_an_empty_folder(tmp_path):
    junk = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=junk)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    (tmp_path / "empty").mkdir()
    code = f"""
        import sys
        sys.path.insert(0, {str(tmp_path / "site")!r})
        import conf, generators, stories
        from memreel import cli
        assert all("/site/" in module.__file__ for module in (cli, conf, generators, stories))
        assert cli.main(["rollout", "sweep=paper", "memory=none", "shots=1", "video.frames=2"]) == 0
        assert cli.main(["score"]) == cli.main(["report", "runs/default"]) == 0
        import memreel
        assert "/site/" in memreel.__file__ and len(memreel.open_study("runs/default").outcomes())
    """
    run_python(code, cwd=tmp_path / "empty")
    path = f"{tmp_path / 'site/bin'}{os.pathsep}{os.environ['PATH']}"
    follow_the_tutorial(tmp_path / "empty", PATH=path, PYTHONPATH=str(tmp_path / "site"))
    assert (tmp_path / "site/bin/memreel").exists()
    assert (tmp_path / "site/conf/hydra/launcher/slurm.yaml").exists()
