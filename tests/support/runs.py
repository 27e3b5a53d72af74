"""Helpers for tests that run commands and compare runs."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.data import ROOT

PARTS = Path(__file__).with_name("parts.py")
NOISE = f"generator={PARTS}:Noise"
SIGLIP = ["judge=siglip", "judge.threshold=0.1", "judge.place_threshold=0.1"]


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def error(self):
        """The message of a refusal, which must be one line without a traceback."""
        assert "Traceback" not in self.err
        (line,) = [line for line in self.err.splitlines() if line.startswith("error:")]
        return line


def records(run_folder):
    return [
        json.loads(line) for line in (Path(run_folder) / "shots.jsonl").read_text().splitlines()
    ]


def outcome(out):
    """Everything below a folder that equal inputs must make equal."""
    found = {}
    for path in sorted(Path(out).rglob("*")):
        name = path.relative_to(out).as_posix()
        if path.name == "shots.jsonl" and "set_aside" not in name:
            varying = ("timings", "worker")
            found[name] = [
                {k: v for k, v in r.items() if k not in varying} for r in records(path.parent)
            ]
        elif path.suffix in (".mp4", ".png") and "set_aside" not in name:
            found[name] = path.read_bytes()
    assert found
    return found


def analysis(folder):
    return json.loads((Path(folder) / "analysis.json").read_text())


def start(*words, launcher=(), **options):
    """`python rollout.py`, in a process of its own."""
    command = [*(launcher or [sys.executable]), str(ROOT / "rollout.py"), *map(str, words)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def committed(out):
    return sum(path.read_bytes().count(b"\n") for path in Path(out).glob("*/*/*/shots.jsonl"))


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.005)


def clips_below(folder):
    return {path.read_bytes() for path in Path(folder).rglob("clip.mp4")}


def as_format_1(folder):
    """Mark a study's runs as begun by an earlier release."""
    for path in Path(folder).rglob("manifest*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 1}))
