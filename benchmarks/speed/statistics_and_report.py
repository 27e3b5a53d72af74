"""The analysis side: the bootstrap, start-up time, and a study of the paper's size."""

import random
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

from analysis.journal import Journal
from analysis.judges.roster import roles
from analysis.judges.verdicts import JudgeInfo, verdict_entry, verdict_path
from analysis.rates.counts import Counts
from analysis.stats import bootstrap
from analysis.stats.intervals import Resampler
from benchmarks.speed.timing import Inputs, Ratio, memreel, seconds, time_interleaved
from stories import Story, load_stories
from stories.gold import Gold
from stories.skeletons.prompts import story_from_gold
from stories.story import segment_id
from testbed import Run
from testbed.disk import files
from testbed.judge import Answer, Subject, Verdict
from testbed.store.records import Manifest, ReferenceRecord, ShotRecord
from testbed.store.resume import ResumePolicy
from testbed.store.run import SHOTS
from testbed.store.writer import open_run

_STORIES, _SHOTS, _DRAWS = 30, 94, 10_000
_CONDITIONS = ("none", "last_seen", "frame_text", "seg_uniform", "seg_dino", "seg_frame")


def bootstrapping(_: Inputs) -> Iterator[Ratio]:
    from scipy import stats

    metrics, rng = [f"metric_{i}" for i in range(14)], np.random.default_rng(0)
    totals = rng.integers(50, 200, (len(metrics), _STORIES))
    baseline, *others = hits = rng.binomial(totals, 0.6, (len(_CONDITIONS), *totals.shape))
    arms = [
        {
            str(s): {"": Counts({m: (arm[i, s], totals[i, s]) for i, m in enumerate(metrics)})}
            for s in range(_STORIES)
        }
        for arm in hits
    ]

    def run_memreel() -> None:
        bootstrap._few_weights.cache_clear()
        for arm in arms[1:]:
            Resampler(draws=_DRAWS).contrast(arm, arms[0], metrics)

    def gap(first: Any, second: Any, total: Any, axis: int) -> Any:
        return (first.sum(axis) - second.sum(axis)) / total.sum(axis)

    def run_scipy() -> None:
        for arm in others:
            for sample in zip(arm, baseline, totals, strict=True):
                stats.bootstrap(sample, gap, paired=True, n_resamples=_DRAWS, method="percentile")

    yield Ratio("70 contrasts against scipy", *time_interleaved(run_memreel, run_scipy, 5), 1 / 5)


def _python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def _memreel(*words: object) -> None:
    _python("-m", "memreel.cli", *words)


def start_up(inputs: Inputs) -> Iterator[Ratio]:
    frozen = _synthetic_study(inputs.scratch / "small", stories=10) / "analysis.json"
    memreel("analyze", frozen.parent)
    for words in (["--help"], ["tables", str(frozen)]):
        times = time_interleaved(
            partial(_memreel, *words), partial(_python, "-c", "import torch"), 5
        )
        yield Ratio(f"memreel {words[0]} against importing torch", *times, 0.5)


def paper_size(inputs: Inputs) -> Iterator[Ratio]:
    out = _synthetic_study(inputs.scratch / "large", _STORIES)
    total = sum(seconds(partial(_memreel, command, out)) for command in ("analyze", "report"))
    yield Ratio("analyze and report on 16,920 shots against a minute", total, 60, 1)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def first_shots() -> None:
            page = browser.new_page()
            page.goto((out / "report/index.html").as_uri())
            page.wait_for_selector(".shot")

        opening = median(seconds(first_shots) for _ in range(3))
    yield Ratio("opening that report against two seconds", opening, 2, 1)


def _synthetic_study(out: Path, stories: int) -> Path:
    """Records and verdicts without clips, which neither command opens."""
    bundled = load_stories("bundled")
    for number in range(stories):
        story = _lengthen(bundled[number % len(bundled)], f"{number:04d}")
        for condition in _CONDITIONS:
            _write_run(out / condition / story.id / "seed_0", condition, story)
    return out


def _lengthen(story: Story, name: str) -> Story:
    assert story.gold is not None
    document = story.gold.document()
    twice = (document["segments"] * 2)[:_SHOTS]
    segments = [segment | {"segment_id": segment_id(i)} for i, segment in enumerate(twice)]
    # Stories with the same prompts would count as one.
    segments[0]["action"] += f" This is take {name}."
    return story_from_gold(Gold.model_validate(document | {"story_id": name, "segments": segments}))


def _write_run(folder: Path, condition: str, story: Story) -> None:
    budget = 0 if condition == "none" else 3
    rng, gold = random.Random(str(folder)), story.gold
    assert gold is not None
    manifest = Manifest(
        condition=condition,
        story=story.id,
        seed=0,
        memory=condition,
        budget=budget,
        generator="synthetic",
        story_hash=story.text_hash,
        shots_planned=_SHOTS,
        identity={},
    )
    records = [
        ShotRecord(
            shot=shot,
            segment_id=prompt.segment_id,
            prompt=prompt.text,
            seed=shot,
            references=[
                ReferenceRecord(shot=rng.randrange(shot), seconds=1, image=f"shots/{shot}/r.png")
                for _ in range(budget if shot else 0)
            ],
            clip=f"shots/{shot}/clip.mp4",
            duration=5,
            frame_count=121,
            size=(832, 480),
            sha256={
                f"shots/{shot}/{name}": str(shot)
                for name in (["clip.mp4", "r.png"] if budget and shot else ["clip.mp4"])
            },
        )
        for shot, prompt in enumerate(story.prompts)
    ]
    with open_run(folder, manifest, story, ResumePolicy()):
        files.write_text(folder / SHOTS, "".join(files.json_line(r.model_dump()) for r in records))
    run, entries = Run(folder), []
    for shot, segment in enumerate(gold.segments):
        cast = roles(gold, segment)
        chances = {eid: 0.6 if eid in cast.required else 0.05 for eid in sorted(cast.everyone)}
        answers = {eid: Answer(present=rng.random() < chance) for eid, chance in chances.items()}
        entries.append(verdict_entry(run, Subject(shot=shot), "", Verdict(answers=answers)))
    judge = JudgeInfo(name="synthetic", label="synthetic")
    Journal(verdict_path(run, judge.label)).rewrite(judge.model_dump(), entries)
