"""Statistics, tables and figures need only the packages in `locks/analysis.txt`."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.data import ROOT

HEAVY = ("av", "cv2", "diffusers", "faiss", "hydra", "omegaconf", "torch", "transformers")
COMMANDS = (
    ["analyze", "counts.csv"],
    ["compare", "counts.csv", "bm25", "none"],
    ["compare", "counts.analysis.json", "bm25", "none"],
    ["tables", "counts.analysis.json", "--format", "latex"],
    ["figures", "counts.analysis.json", "--out", "figures"],
)


@pytest.fixture
def folder(tmp_path):
    rows = [
        f"{condition},story_{story},{metric},{hits + story},20"
        for condition, hits in (("none", 4), ("bm25", 9))
        for story in range(6)
        for metric in ("recall", "precision", "avoid_ok")
    ]
    (tmp_path / "counts.csv").write_text("\n".join(["condition,story,metric,hits,total", *rows]))
    return tmp_path


def run(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_they_import_no_video_model_or_config_library(folder):
    code = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from memreel.cli import main
assert not any(map(main, {COMMANDS!r}))
print("Imported:", [name for name in {HEAVY!r} if name in sys.modules])
"""
    done = run(folder, sys.executable, "-c", code)
    assert done.stdout.endswith("Imported: []\n"), done.stderr


@pytest.mark.integration
def test_the_documented_install_is_small_and_runs_them(folder):
    junk = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    source, light = shutil.copytree(ROOT, folder / "source", ignore=junk), folder / "light"
    subprocess.run([sys.executable, "-m", "venv", light], check=True)
    install = ["install", "--no-deps", "-r", "locks/analysis.txt", "."]
    assert " ".join(["pip", *install]) in (ROOT / "README.md").read_text()
    locked = dict.fromkeys(("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"), "locks/main.txt")
    subprocess.run([light / "bin/pip", *install], cwd=source, env=os.environ | locked, check=True)
    assert sum(path.lstat().st_size for path in light.rglob("*")) < 500e6

    done = [run(folder, light / "bin/memreel", *command) for command in COMMANDS]
    assert [command.stderr for command in done if command.returncode] == []
    assert "Recall 0.575 against 0.325" in done[1].stdout
    assert list((folder / "figures").iterdir())
    refusal = run(folder, light / "bin/memreel", "rollout").stderr
    assert refusal.startswith("error: ") and "pip install ." in refusal
