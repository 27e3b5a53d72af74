"""Correct a study's rates for the judge's error, using labels on a random sample of clips."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from analysis.judges.samples import RunShot, read_sample_parts, short_clip_hash
from analysis.judges.verdicts import read_verdicts
from analysis.pairing.paired import Paired
from analysis.rates.counts import Counts
from analysis.rates.outcomes import presence_counts, seen_in
from analysis.rates.scored import ScoredShot
from memreel.common.errors import MemreelError, pluralise, short_list
from testbed import Run
from testbed.judge import Subject, Verdict


def corrected(judged: Counts, labelled: Counts, probability: float) -> Counts:
    """Turn each sum f into f + (y - f) / π, which is unbiased whatever the judge's errors."""
    counts = Counts(judged)
    for part, weight in ((labelled, 1 / probability), (judged, -1 / probability)):
        for metric, (hits, total) in part.items():
            counts.add(metric, weight * hits, weight * total)
    return counts


def correction(study: Paired, label: str) -> tuple[dict[str, Any], list[str]]:
    """Return the corrected counts with the sample's metadata, and any warnings."""
    shots = {
        (study.runs[name][cell], index): shot
        for name, cells in study.shots.items()
        for cell, cell_shots in cells.items()
        for index, shot in cell_shots.items()
    }
    if label == study.judge.label or not all(shot.verdict for shot in shots.values()):
        raise MemreelError(
            "--correct-with must name a trusted judge other than --judge, and both must judge "
            "clips."
        )
    answered = _read_labels(shots, label)
    labels = {k: v for k, v in answered.items() if shots[k].roles.everyone <= v.answers.keys()}
    drawn, probability = _find_sample(shots, answered, label)
    warnings = []
    if len(labels) < len(drawn):
        warnings.append(
            f"Only {len(labels):,} of the {len(drawn):,} sampled clips are fully labelled in "
            f"{label}. The correction holds only if the others were not skipped for being hard."
        )
    labelled_counts = Counter(run.manifest.condition for run, _ in labels)
    if unlabelled := [name for name in study.shots if not labelled_counts[name]]:
        raise MemreelError(
            f"{label} has no fully labelled clip of {short_list(unlabelled)}. Label more."
        )
    if unsure := sum(a.present is None for v in labels.values() for a in v.answers.values()):
        warnings.append(f"{label} has {pluralise(unsure, 'unsure label')}, counted as absent.")
    drawn_counts = Counter(run.manifest.condition for run, _ in drawn)

    def count_shot(run: Run, index: int, shot: ScoredShot) -> Counts:
        gold, name = run.story.gold, run.manifest.condition
        assert gold and shot.verdict
        judged, labelled = (
            presence_counts(gold, gold.segments[index], shot.roles, seen_in(verdict))
            for verdict in (shot.verdict, labels.get((run, index), shot.verdict))
        )
        if (run, index) not in labels:
            return judged
        return corrected(judged, labelled, probability * labelled_counts[name] / drawn_counts[name])

    facts = {"judge": label, "drawn": len(drawn), "labelled": dict(labelled_counts)}
    return facts | {"probability": probability, "counts": study.pool_counts(count_shot)}, warnings


def _read_labels(shots: Collection[RunShot], label: str) -> dict[RunShot, Verdict]:
    verdicts = {run: read_verdicts(run, label) for run in {run for run, _ in shots}}
    return {
        (run, shot): verdict
        for run, shot in shots
        if (run_verdicts := verdicts[run])
        and (verdict := run_verdicts.by_subject.get(Subject(shot=shot)))
    }


def _find_sample(
    shots: Collection[RunShot], answered: Mapping[RunShot, Verdict], label: str
) -> tuple[set[RunShot], float]:
    """Return the smallest sample containing every answered clip, and its sampling probability."""
    if len(answered) == len(shots):
        return set(shots), 1.0
    parts = {run: read_sample_parts(run) for run in {run for run, _ in shots}}
    candidates = []
    for name in sorted({name for run_parts in parts.values() for name in run_parts}):
        by_run = {run: run_parts[name] for run, run_parts in parts.items() if name in run_parts}
        drawn = {(run, s) for run, part in by_run.items() for s in part.drawn if (run, s) in shots}
        if answered.keys() <= drawn:
            candidates.append((drawn, by_run))
    if not candidates:
        raise MemreelError(
            f"The clips labelled in {label} are not a random sample, so they cannot correct the "
            "rates. Label a sheet from `memreel sheet DIR --sample N`."
        )
    drawn, by_run = min(candidates, key=lambda sample: len(sample[0]))
    if uncovered := sorted(
        {
            repr(r)
            for r, s in shots
            if r not in by_run or by_run[r].clips.get(s) != short_clip_hash(r, s)
        }
    ):
        raise MemreelError(
            f"The sample was drawn without clips of {short_list(uncovered, 3)}, so it cannot "
            "correct them. "
            "Leave them out with --conditions, or draw a new sample."
        )
    return drawn, next(iter(by_run.values())).probability
