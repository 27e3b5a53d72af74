"""Whole rollouts: growth with length, resuming, and sharing within a sweep."""

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import ClassVar

import numpy as np

from benchmarks.speed.timing import Inputs, Ratio, memreel, seconds
from stories import load_stories
from testbed import ReferenceImage, Rendering


class Probe:
    """A generator that costs almost nothing, so that any growth elsewhere shows."""

    calls: ClassVar[list[tuple[float, float]]] = []

    def generate(self, prompt: str, references: Sequence[ReferenceImage], seed: int) -> Rendering:
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        self.calls.append((time.perf_counter(), pages * os.sysconf("SC_PAGE_SIZE") / 2**20))
        return Rendering(np.random.default_rng(seed).random((5, 2, 16, 3)).repeat(4, 1), 1)


def _long_story(inputs: Inputs, shots: int) -> str:
    prompts = itertools.cycle(p.text for story in load_stories("bundled") for p in story.prompts)
    path = inputs.scratch / f"long{shots}.txt"
    path.write_text("\n".join(itertools.islice(prompts, shots)), "utf-8")
    return f"stories={path}"


def growth(inputs: Inputs) -> Iterator[Ratio]:
    """Take medians over 100 shots, behind a generator so cheap that any growth shows."""
    generator = "generator=benchmarks.speed.rollouts.Probe"
    story, out = _long_story(inputs, 1051), f"out={inputs.scratch / 'growth'}"
    memreel("rollout", "memory=seg_uniform", generator, story, out, "cache=null")
    times, memory = np.array(Probe.calls).T
    early, late = (median(np.diff(times)[shot - 50 : shot + 50]) for shot in (100, 1000))
    yield Ratio("time per shot at 1,000 against 100", late, early, 1.2)
    yield Ratio("memory at shot 1,000 against 100", memory[1000], memory[100], 1.2, "MiB")


def resume(inputs: Inputs) -> Iterator[Ratio]:
    job = ["rollout", "memory=seg_dino", _long_story(inputs, 100)]
    memreel(*job, "shots=3", "seed=1", f"out={inputs.scratch / 'warm'}", "cache=null")
    job += [f"out={inputs.scratch / 'resume'}", f"cache={inputs.scratch / 'resume-cache'}"]
    first_99 = seconds(lambda: memreel(*job, "shots=99"))
    last = seconds(lambda: memreel(*job))
    yield Ratio("resuming at shot 100 against making the first 99", last, first_99, 0.05)


def sweep(inputs: Inputs) -> Iterator[Ratio]:
    """Each side is a process of its own, with no embeddings cached and no segments cut."""

    def cold(name: str, budgets: str) -> float:
        film = [f"stories={inputs.gold}", "generator=film", f"generator.source={inputs.film}"]
        paths = [f"out={inputs.scratch / name}", f"cache={inputs.scratch / name / '_cache'}"]
        command = ["rollout", "-m", "memory=frame_text", f"budget={budgets}", *film, *paths]
        module = [sys.executable, "-m", "memreel.cli"]
        return seconds(lambda: subprocess.run([*module, *command], check=True, capture_output=True))

    yield Ratio("five budgets against one", cold("five", "1,2,4,8,16"), cold("one", "16"), 1.3)


def bounded(inputs: Inputs) -> Iterator[Ratio]:
    """As `growth`, with a capacity of 24, and for 2,000 shots."""
    Probe.calls.clear()
    overrides = [
        "generator=benchmarks.speed.rollouts.Probe",
        _long_story(inputs, 2051),
        "cache=null",
    ]
    overrides += ["capacity=24", "memory.evict=redundant", f"out={inputs.scratch / 'bounded'}"]
    memreel("rollout", "memory=seg_uniform", *overrides)
    times, memory = np.array(Probe.calls).T
    early, late = (median(np.diff(times)[shot - 50 : shot + 50]) for shot in (200, 2000))
    yield Ratio("time per shot at 2,000 against 200", late, early, 1.1)
    yield Ratio("memory at shot 2,000 against 200", memory[2000], memory[200], 1.1, "MiB")
