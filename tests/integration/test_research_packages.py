"""ImageReward and AMT-S in their own environment, at full size, with random weights."""

import csv
import json
import runpy
import subprocess

import pytest
from huggingface_hub import constants

from tests.support.data import ROOT, write_json

PYTHON = ROOT / ".venv/research/bin/python"
RANDOM_WEIGHTS = """
import sys, torch, vbench
from omegaconf import OmegaConf
from vbench.third_party.amt.utils.build_utils import build_from_cfg
config = OmegaConf.load(vbench.__path__[0] + "/third_party/amt/cfgs/AMT-S.yaml")
torch.save({"state_dict": build_from_cfg(config.network).state_dict()}, "amt-s.pth")
torch.save({}, sys.argv[1])
"""


@pytest.fixture
def room(tmp_path, monkeypatch):
    runpy.run_path(str(ROOT / "tests/support/rendered_rooms.py"))["render"](tmp_path, rooms=1)
    # Where the Hub has no copy, ImageReward takes the files that it finds in its cache.
    cache = tmp_path / ".cache/ImageReward"
    write_json(cache / "med_config.json", {"add_cross_attention": True, "vocab_size": 30524})
    monkeypatch.setenv("HF_HOME", constants.HF_HOME)
    monkeypatch.setenv("HOME", str(tmp_path))
    subprocess.run(
        [PYTHON, "-c", RANDOM_WEIGHTS, cache / "ImageReward.pt"], cwd=tmp_path, check=True
    )
    return tmp_path


def test_both_run_through_their_commands(memreel, room):
    (room / "prompts.csv").write_text("video_folder,prompt\nRoom1_001,A room with a poster.\n")
    memreel(
        *("revisit", "memobench", "--data", "data", "--generated", "output/remembers"),
        *("--prompts", "prompts.csv", "--metrics", "image_reward", "--out", "a.csv"),
        f"research_python={PYTHON}",
    )
    (row,) = csv.DictReader((room / "a.csv").read_text().splitlines())
    assert 0 < float(row["ImageRewardScore"]) < 100
    memreel(
        *("revisit", "loop", "loop/remembers", "--metrics", "motion_smoothness", "--out", "b"),
        *(f"research_python={PYTHON}", "models.amt.path=amt-s.pth"),
    )
    (clip,) = json.loads((room / "b/revisit.json").read_text())["clips"]
    assert 0.5 < clip["values"]["long_sequence_motion_smoothness"] < 1
