"""Add measure scores to each shot's counts, on the shots measured in every condition."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy
from pydantic import RootModel

from analysis.measure_files import measure_names, measured
from analysis.measures.base import Measure, ShotScore
from analysis.measures.identity import (
    FacesAcrossReturns,
    IdentityAcrossReturns,
    PlacesAcrossReturns,
)
from analysis.measures.quality import Aesthetics, ClipQuality, ShotDistance
from analysis.measures.same_entity import SameEntity
from analysis.measures.views import ReferenceViews
from analysis.pairing.paired import Paired, common_units
from analysis.rates.counts import Counts
from analysis.rates.metrics import METRICS, PAPER, QUALITY, ZERO_IF_NOT_FOUND, Metric, declared
from analysis.stats.bootstrap import Floats
from analysis.stats.intervals import Resampler
from memreel.common.errors import MemreelError, pluralise, short_list
from memreel.common.user_files import validated
from testbed.identity import Identity

_BUILT_IN: dict[str, type[Measure]] = {
    f"{kind.__module__}.{kind.__name__}": kind
    for kind in (
        IdentityAcrossReturns, FacesAcrossReturns, PlacesAcrossReturns, SameEntity,
        ReferenceViews, ClipQuality, ShotDistance, Aesthetics,
    )
}  # fmt: skip


def with_measures(study: Paired, protocol: str) -> Paired:
    study, added = study.copy_counts(), dict[str, list[str]]()
    runs = [run for cells in study.runs.values() for run in cells.values()]
    summaries: dict[str, Any] = {}
    definitions: dict[str, Metric] = {}
    used_keys, notes = set[str](), list(study.notes)
    for name in sorted({name for run in runs for name in measure_names(run)}):
        header, scores, missing = _load_scores(study, name)
        summary = {"settings": header.get("settings", {}), "shots": len(scores), "missing": missing}
        if header.get("of_whole_runs"):
            notes += _drop_unpaired_scores(scores)
        measure_class = _BUILT_IN.get(summary["settings"].get(f"{name}._target_"), Measure)
        if calibration := measure_class._pool(scores, protocol):
            summary["calibration"] = calibration
        # A metric whose key is already in use is prefixed with its measure's name.
        in_use = used_keys | (METRICS.keys() if measure_class is Measure else set())
        metric_keys = sorted({key for shot in scores for key in shot.counts})
        keys = {key: f"{name}_{key}" if key in in_use else key for key in metric_keys}
        used_keys |= {*keys.values()}
        for shot in scores:
            manifest = shot.run.manifest
            scored = study.shots[manifest.condition][manifest.story, str(manifest.seed)][shot.shot]
            scored.counts.update({keys[key]: pair for key, pair in shot.counts.items()})
        for metric in validated(RootModel[list[Metric]], header.get("metrics", []), name).root:
            if metric.key in keys:
                definitions[keys[metric.key]] = replace(metric, key=keys[metric.key])
        if protocol != PAPER:
            # Saved with the analysis, so that a frozen one keeps the definition of its numbers.
            for metric in (METRICS[key] for key in ZERO_IF_NOT_FOUND if key in keys.values()):
                definition = f"{metric.definition}; 0 where it is not found in both"
                definitions[metric.key] = replace(metric, definition=definition)
        summaries[name], added[name] = summary, list(keys.values())
    return replace(study, measures=summaries, measured=added, definitions=definitions, notes=notes)


def _drop_unpaired_scores(scores: Sequence[ShotScore]) -> list[str]:
    """Drop a story's score unless every condition that reports the score has it for that story.

    Returns notes on what is missing or dropped.
    """
    last_scores = {t.run: t for t in scores if t.values}
    cells = {run: (run.manifest.story, run.manifest.seed) for run in last_scores}
    reasons = Counter(
        (run.manifest.condition, reason)
        for run, score in last_scores.items()
        for reason in {*score.values["missing"].values()}
    )
    notes = [
        f"{name} lacks scores in {pluralise(n, 'run')}. {reason}"
        for (name, reason), n in reasons.items()
    ]
    dropped = set()
    for key in {key for score in last_scores.values() for key in score.counts}:
        cells_by_condition = defaultdict(list)
        for run in (run for run, score in last_scores.items() if key in score.counts):
            cells_by_condition[run.manifest.condition].append(cells[run])
        common = common_units(cells_by_condition)
        for run, score in last_scores.items():
            if cells[run] not in common and key in score.counts:
                del score.counts[key]
                dropped.add(run.manifest.story)
    if dropped:
        stories = short_list(sorted(dropped), 3)
        notes.append(f"Scores that only some conditions have are left out, in {stories}.")
    return sorted(notes)


def measure_summaries(study: Paired, resampler: Resampler) -> dict[str, Any]:
    """Return each measure's summary, with how its scores of quality correlate with recall."""
    summaries = {name: dict(summary) for name, summary in study.measures.items()}
    for name, keys in study.measured.items():
        if scores := [key for key in keys if declared(key).group == QUALITY]:
            summaries[name]["correlation_with_recall"] = {
                condition: {key: _spearman(study, condition, key, resampler) for key in scores}
                for condition in study.shots
            }
    return summaries


def _load_scores(study: Paired, name: str) -> tuple[dict[str, Any], list[ShotScore], int]:
    files = {
        (condition, cell): measured(run, name)
        for condition, cells in study.runs.items()
        for cell, run in cells.items()
    }
    first, *headers = [header for header, _ in files.values() if header] or [{}]
    declarations = {m["key"]: m for header in (first, *headers) for m in header.get("metrics", ())}
    identity, *others = (Identity(header.get("settings", {})) for header in (first, *headers))
    if any(map(identity.differences, others)):
        raise MemreelError(
            f"The {name} measure was taken with different settings in these runs. "
            f"Run `memreel score measures={name}` over all of them."
        )
    casts = [header["cast"] for header in (first, *headers) if "cast" in header]
    by_story = {cast["story"]: cast["skeleton"] for cast in casts}
    if any(cast["skeleton"] != by_story[cast["story"]] for cast in casts):
        raise MemreelError(
            f"The {name} measure was taken with different drafts of a cast in these runs. "
            f"Run `memreel score measures={name}` over all of them, in one study."
        )
    scores, missing = [], 0
    for (condition, cell), (_, entries) in files.items():
        shots, run = study.shots[condition][cell], study.runs[condition][cell]
        verdicts = {shot: scored.verdict for shot, scored in shots.items()}
        common = [s for s in shots if all(s in files[other, cell][1] for other in study.shots)]
        scores += [
            ShotScore(run, s, entries[s]["values"], verdicts, Counts.pooled([entries[s]["counts"]]))
            for s in common
        ]
        missing += len(shots) - len(common)
    return first | {"metrics": [*declarations.values()]}, scores, missing


def _spearman(study: Paired, condition: str, metric: str, resampler: Resampler) -> dict[str, Any]:
    """Correlate clips' scores with their recall. The interval resamples stories, not ranks."""
    clips = [
        (story, shot.counts[metric][0], shot.counts["recall"][0] / shot.counts["recall"][1])
        for (story, _), shots in study.shots[condition].items()
        for shot in shots.values()
        if metric in shot.counts and "recall" in shot.counts and not shot.unparsable
    ]
    if not clips:
        return {"rho": None, "lo": None, "hi": None, "n": 0}
    stories, scores, recalls = zip(*clips, strict=True)
    story_index = np.unique(stories, return_inverse=True)[1]
    x, y = scipy.stats.rankdata(scores), scipy.stats.rankdata(recalls)
    sums = np.stack([np.bincount(story_index, term) for term in (x**0, x, y, x * x, y * y, x * y)])

    def correlation(totals: Floats) -> Floats:
        n, sx, sy, sxx, syy, sxy = totals
        with np.errstate(invalid="ignore", divide="ignore"):
            rho = (n * sxy - sx * sy) / np.sqrt((n * sxx - sx**2) * (n * syy - sy**2))
        return np.where(np.isfinite(rho), rho, np.nan)

    bounds = resampler.difference(resampler.statistic(correlation, sums.astype(float), (-1, 1)))
    return {"rho": bounds["diff"], "lo": bounds["lo"], "hi": bounds["hi"], "n": len(clips)}
