"""Measure one model's clips on a revisit suite, and write the suite's files."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.rates.metrics import PAPER
from analysis.revisit import compute
from analysis.revisit.loop.case import LoopCase, find_videos
from analysis.revisit.loop.metrics import METRICS as LOOP_METRICS
from analysis.revisit.loop.summaries import write_summaries
from analysis.revisit.memobench import columns, files
from analysis.revisit.memobench.case import ClipCase
from analysis.revisit.memobench.layout import Layout
from analysis.revisit.memobench.metrics import ALIASES, INTRINSICS, METRICS
from analysis.revisit.results import (
    RESULTS,
    ClipResult,
    ModelResults,
    missing_reasons,
    read_results,
)
from memreel.common.errors import MemreelError, pluralise, short_list
from memreel.common.log import inform, warn
from memreel.revisit.models import RevisitModels
from memreel.rollouts.callbacks import Callbacks
from testbed.disk.files import json_text
from testbed.disk.outputs import publish

Metrics = Sequence[compute.RevisitMetric[Any]]
DEFAULT_WORKERS = min(4, os.cpu_count() or 1)
_REASONS_SHOWN = 3


@dataclass(frozen=True)
class RevisitRunner:
    """Runs a suite on one model. Each method returns the results and the requested metrics."""

    model: str
    #: Empty means all metrics.
    metrics: Sequence[str]
    models: RevisitModels
    callbacks: Callbacks
    #: How many clips are measured at once.
    workers: int = 1

    def memobench(
        self, layout: Layout, splits: Sequence[str], out: Path
    ) -> tuple[ModelResults, Metrics]:
        if out.suffix.lower() != ".csv" or out.is_dir():
            raise MemreelError("--out must name a .csv file.")
        names = [name for word in self.metrics for name in ALIASES.get(word.lower(), (word,))]
        requested = compute.select_metrics(METRICS, names)
        clips = {clip.id: clip for clip in layout.clips(splits)}
        for remark in layout.notes:
            inform(f"note: {remark}")
        folder, cases = sidecar_folder(out), map(ClipCase, clips.values())
        results = self._measure(
            "memobench", cases, len(clips), METRICS, [*requested, INTRINSICS], folder
        )
        for clip in results.clips:
            clip.values = columns.with_derived(clip.values)
        results.ranked = columns.ranked(column for clip in results.clips for column in clip.values)
        table = files.eval_text(results, clips)
        publish({out: table}, mark=",".join(table.split(",")[:2]))
        files.write_for_leaderboard(results, clips, folder / "leaderboard" / results.model)
        return _save_results(results, folder), requested

    def loop(self, source: Path, out: Path, protocol: str) -> tuple[ModelResults, Metrics]:
        requested, videos = compute.select_metrics(LOOP_METRICS, self.metrics), find_videos(source)
        cases = (LoopCase(name, path) for name, path in videos.items())
        results = self._measure("loop", cases, len(videos), LOOP_METRICS, requested, out)
        results.ranked = list(results.clips[0].values)
        # Every measurement is saved, so that a leaderboard can follow either protocol.
        _save_results(results, out)
        results = results if protocol == PAPER else results.without_false_revisits()
        write_summaries(results, out)
        if never_return := [clip.id for clip in results.clips if clip.never_returns]:
            warn(f"the camera does not leave and return in {short_list(never_return)}")
        return results, requested

    def _measure(
        self,
        suite: str,
        cases: Iterable[Any],
        count: int,
        all_metrics: Metrics,
        requested: Metrics,
        folder: Path,
    ) -> ModelResults:
        if Path(self.model).name != self.model or self.model.startswith("."):
            raise MemreelError(f"{self.model!r} cannot name a folder. Give another --name.")
        if (folder / RESULTS).exists():
            previous = read_results(folder / RESULTS)
            if (previous.suite, previous.model) != (suite, self.model):
                raise MemreelError(
                    f"{folder} holds {previous.model}'s {previous.suite} results. "
                    "Choose another --out."
                )
        models = self.models
        with self.callbacks.progress(count, self.model, "clip") as step:
            clips = compute.measure(
                cases, all_metrics, requested, models, folder, step, self.workers
            )
        for remark in dict.fromkeys(remark for clip in clips for remark in clip.notes):
            inform(
                f"note: {short_list([clip.id for clip in clips if remark in clip.notes])}: {remark}"
            )
        metadata: dict[str, Any] = {"revision": compute.REVISION, "backbones": models.used}
        return ModelResults(suite=suite, model=self.model, ranked=[], clips=clips, **metadata)


def report_missing(clips: Sequence[ClipResult]) -> None:
    reasons = missing_reasons(clips)
    for metric in dict.fromkeys(metric for metric, _, _ in reasons):
        for _, cause, clip_ids in [reason for reason in reasons if reason[0] == metric][
            :_REASONS_SHOWN
        ]:
            inform(f"missing: {metric}, for {short_list(clip_ids)}: {cause}")
    failed = [clip for clip in clips if clip.error]
    for clip in failed[:_REASONS_SHOWN]:
        inform(f"error: {clip.id}: {clip.error}")
    if failed:
        inform(f"{len(failed)} of {pluralise(len(clips), 'clip')} failed, and have empty rows.")


def sidecar_folder(table: Path) -> Path:
    return table.with_name(f"{table.stem}_files")


def _save_results(results: ModelResults, folder: Path) -> ModelResults:
    publish({folder / RESULTS: json_text(results.model_dump())}, '"suite"')
    return results
