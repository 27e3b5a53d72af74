"""Take the judge's error out of a study's rates, with labels on a sample of its clips."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from analysis.judges.samples import RunShot, clip_mark, sample_parts
from analysis.judges.verdicts import read_verdicts
from analysis.pairing.paired import Paired
from analysis.rates.counts import Counts
from analysis.rates.outcomes import presence_counts, seen_in
from analysis.rates.scored import ScoredShot
from memreel.common.errors import MemreelError, pluralise, short_list
from testbed import Run
from testbed.judge import Subject, Verdict


def corrected(judged: Counts, labelled: Counts, probability: float) -> Counts:
    """Turn each sum f into f + (y - f) / π, which is right on average whatever the judge errs."""
    counts = Counts(judged)
    for part, weight in ((labelled, 1 / probability), (judged, -1 / probability)):
        for metric, (hits, total) in part.items():
            counts.add(metric, weight * hits, weight * total)
    return counts


def correction(study: Paired, label: str) -> tuple[dict[str, Any], list[str]]:
    """Return the corrected counts with what they rest on, and warnings."""
    shots = {
        (study.runs[name][cell], index): shot
        for name, cells in study.shots.items()
        for cell, own in cells.items()
        for index, shot in own.items()
    }
    if label == study.judge.label or not all(shot.verdict for shot in shots.values()):
        raise MemreelError("--correct-with needs two judges of clips: --judge, and one to trust.")
    answered = _answered(shots, label)
    labels = {k: v for k, v in answered.items() if shots[k].roles.everyone <= v.answers.keys()}
    drawn, probability = _sample(shots, answered, label)
    warnings = []
    if len(labels) < len(drawn):
        warnings.append(
            f"Only {len(labels):,} of the {len(drawn):,} sampled clips are fully labelled in "
            f"{label}. The correction holds only if the others were not skipped for being hard."
        )
    sizes = Counter(run.manifest.condition for run, _ in labels)
    if lacking := [name for name in study.shots if not sizes[name]]:
        raise MemreelError(
            f"{label} has no fully labelled clip of {short_list(lacking)}. Label more."
        )
    if unsure := sum(a.present is None for v in labels.values() for a in v.answers.values()):
        warnings.append(f"{label} has {pluralise(unsure, 'unsure label')}, counted as absent.")
    wanted = Counter(run.manifest.condition for run, _ in drawn)

    def tally(run: Run, index: int, shot: ScoredShot) -> Counts:
        gold, name = run.story.gold, run.manifest.condition
        assert gold and shot.verdict
        judged, labelled = (
            presence_counts(gold, gold.segments[index], shot.roles, seen_in(verdict))
            for verdict in (shot.verdict, labels.get((run, index), shot.verdict))
        )
        if (run, index) not in labels:
            return judged
        return corrected(judged, labelled, probability * sizes[name] / wanted[name])

    facts = {"judge": label, "drawn": len(drawn), "labelled": dict(sizes)}
    return facts | {"probability": probability, "counts": study.tallied(tally)}, warnings


def _answered(shots: Collection[RunShot], label: str) -> dict[RunShot, Verdict]:
    verdicts = {run: read_verdicts(run, label) for run in {run for run, _ in shots}}
    return {
        (run, shot): verdict
        for run, shot in shots
        if (own := verdicts[run]) and (verdict := own.by_subject.get(Subject(shot=shot)))
    }


def _sample(
    shots: Collection[RunShot], answered: Mapping[RunShot, Verdict], label: str
) -> tuple[set[RunShot], float]:
    """Return the smallest sample that holds every answered clip, and its probability."""
    if len(answered) == len(shots):
        return set(shots), 1.0
    parts = {run: sample_parts(run) for run in {run for run, _ in shots}}
    fitting = []
    for name in sorted({name for own in parts.values() for name in own}):
        known = {run: own[name] for run, own in parts.items() if name in own}
        drawn = {(run, s) for run, part in known.items() for s in part.drawn if (run, s) in shots}
        fitting += [(drawn, known)] if answered.keys() <= drawn else []
    if not fitting:
        raise MemreelError(
            f"The clips that {label} answers for are no random sample, so it cannot correct the "
            "rates. Label a sheet from `memreel sheet DIR --sample N`."
        )
    drawn, known = min(fitting, key=lambda sample: len(sample[0]))
    if later := sorted(
        {repr(r) for r, s in shots if r not in known or known[r].clips.get(s) != clip_mark(r, s)}
    ):
        raise MemreelError(
            f"The sample was drawn without clips of {short_list(later, 3)}, so it cannot "
            "correct them. "
            "Leave them out with --conditions, or draw a new sample."
        )
    return drawn, next(iter(known.values())).probability
