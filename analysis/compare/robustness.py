"""The analysis again on parts of the shots, and under a second judge."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from analysis.pairing.paired import Cell, Paired
from analysis.rates.metrics import HOLM_FAMILY, REFERENCE_HEADLINE
from analysis.rates.outcomes import seen_in
from analysis.rates.scored import ScoredShot
from analysis.stats import bootstrap, estimates, marks
from analysis.stats.intervals import Resampler


def _on_part(
    study: Paired,
    condition: str,
    baseline: str,
    metrics: Sequence[str],
    resampler: Resampler,
    keep: Callable[[Cell, int], bool],
) -> dict[str, Any]:
    """Work out the contrast on the same part of both conditions."""
    kept = sum(keep(cell, shot) for cell, shots in study.shots[condition].items() for shot in shots)
    ours, theirs = study.counts(condition, keep), study.counts(baseline, keep)
    diff = resampler.contrast(ours, theirs, metrics)
    return {"shots": kept, "baseline": baseline, "diff": diff}


def without_unparsable(
    study: Paired, condition: str, baseline: str, metrics: Sequence[str], resampler: Resampler
) -> dict[str, Any]:
    def parsed_in_both(cell: Cell, shot: int) -> bool:
        return not any(study.shots[arm][cell][shot].unparsable for arm in (condition, baseline))

    return _on_part(study, condition, baseline, metrics, resampler, parsed_in_both)


def by_reference_count(
    study: Paired, condition: str, baseline: str, metrics: Sequence[str], resampler: Resampler
) -> dict[str, Any]:
    delivered = {
        (cell, shot): len(study.runs[condition][cell].records[shot].references)
        for cell, shots in study.shots[condition].items()
        for shot in shots
    }

    def having(count: int) -> Callable[[Cell, int], bool]:
        return lambda cell, shot: delivered[cell, shot] == count

    return {
        str(count): _on_part(study, condition, baseline, metrics, resampler, having(count))
        for count in sorted(set(delivered.values()))
    }


def judge_agreement(first: Paired, second: Paired) -> dict[str, Any]:
    """Measure two judges' agreement by condition and role, on the entries that both scored."""
    pairs: dict[str, dict[str, list[tuple[bool, bool]]]] = defaultdict(lambda: defaultdict(list))
    scores: dict[bool, list[float]] = {True: [], False: []}
    for condition, cells in first.shots.items():
        for cell, shots in cells.items():
            others = second.shots.get(condition, {}).get(cell, {})
            for index in shots.keys() & others.keys():
                for role, said, other_said, score in _entries(shots[index], others[index]):
                    for group in ((condition, role), (condition, "all"), ("", role), ("", "all")):
                        pairs[group[0]][group[1]].append((said, other_said))
                    if score is not None:
                        scores[said].append(score)
    found = {
        condition: {role: estimates.agreement(by_role[role]) for role in sorted(by_role)}
        for condition, by_role in pairs.items()
    }
    area = bootstrap.rounded(estimates.auc(scores[True], scores[False]))
    return {"overall": found.pop("", {}), "by_condition": found, "auc": area}


def _entries(ours: ScoredShot, theirs: ScoredShot) -> list[tuple[str, bool, bool, float | None]]:
    if ours.verdict and theirs.verdict:
        seen, others = seen_in(ours.verdict), seen_in(theirs.verdict)
        scores = {eid: answer.score for eid, answer in theirs.verdict.answers.items()}
        everyone = sorted(ours.roles.everyone)
        return [(ours.roles.of(e), e in seen, e in others, scores.get(e)) for e in everyone]
    if not (ours.evidence and theirs.evidence):
        return []
    return [
        (ours.roles.of(eid), eid in seen, eid in others, None)
        for seen, others in zip(ours.evidence.shown, theirs.evidence.shown, strict=True)
        for eid in sorted(ours.roles.everyone)
    ]


def changed_conclusions(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[Any]:
    """List the contrasts whose interval excludes zero for one judge, and not for the other."""
    changed = []
    for condition, by_metric in first["diff"].items():
        for metric, ours in by_metric.items():
            theirs = second["diff"].get(condition, {}).get(metric)
            comparable = theirs and None not in (ours["lo"], theirs["lo"])
            if comparable and metric in (*HOLM_FAMILY, *REFERENCE_HEADLINE):
                sides = [marks.mark_of(diff["lo"], diff["hi"]) for diff in (ours, theirs)]
                if sides[0] != sides[1]:
                    changed.append(
                        {"condition": condition, "metric": metric, "judge1": ours, "judge2": theirs}
                    )
    return changed
