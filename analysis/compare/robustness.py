"""Robustness checks: contrasts on subsets of the shots, and agreement with a second judge."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from analysis.pairing.paired import Cell, Paired
from analysis.rates.metrics import HOLM_FAMILY, REFERENCE_HEADLINE
from analysis.rates.outcomes import seen_in
from analysis.rates.scored import ScoredShot
from analysis.stats import bootstrap, estimates, marks
from analysis.stats.intervals import Resampler


def _contrast_on_subset(
    study: Paired,
    condition: str,
    baseline: str,
    metrics: Sequence[str],
    resampler: Resampler,
    keep: Callable[[Cell, int], bool],
) -> dict[str, Any]:
    """Compute the contrast on the same subset of shots in both conditions."""
    shot_count = sum(
        keep(cell, shot) for cell, shots in study.shots[condition].items() for shot in shots
    )
    counts, baseline_counts = study.counts(condition, keep), study.counts(baseline, keep)
    diff = resampler.contrast(counts, baseline_counts, metrics)
    return {"shots": shot_count, "baseline": baseline, "diff": diff}


def without_unparsable(
    study: Paired, condition: str, baseline: str, metrics: Sequence[str], resampler: Resampler
) -> dict[str, Any]:
    def parsed_in_both(cell: Cell, shot: int) -> bool:
        return not any(study.shots[arm][cell][shot].unparsable for arm in (condition, baseline))

    return _contrast_on_subset(study, condition, baseline, metrics, resampler, parsed_in_both)


def by_reference_count(
    study: Paired, condition: str, baseline: str, metrics: Sequence[str], resampler: Resampler
) -> dict[str, Any]:
    delivered = {
        (cell, shot): len(study.runs[condition][cell].records[shot].references)
        for cell, shots in study.shots[condition].items()
        for shot in shots
    }

    def has_count(count: int) -> Callable[[Cell, int], bool]:
        return lambda cell, shot: delivered[cell, shot] == count

    return {
        str(count): _contrast_on_subset(
            study, condition, baseline, metrics, resampler, has_count(count)
        )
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
                for role, first_seen, second_seen, score in _paired_answers(
                    shots[index], others[index]
                ):
                    for group in ((condition, role), (condition, "all"), ("", role), ("", "all")):
                        pairs[group[0]][group[1]].append((first_seen, second_seen))
                    if score is not None:
                        scores[first_seen].append(score)
    agreements = {
        condition: {role: estimates.agreement(by_role[role]) for role in sorted(by_role)}
        for condition, by_role in pairs.items()
    }
    auc = bootstrap.rounded(estimates.auc(scores[True], scores[False]))
    return {"overall": agreements.pop("", {}), "by_condition": agreements, "auc": auc}


def _paired_answers(
    first: ScoredShot, second: ScoredShot
) -> list[tuple[str, bool, bool, float | None]]:
    if first.verdict and second.verdict:
        seen, other_seen = seen_in(first.verdict), seen_in(second.verdict)
        scores = {eid: answer.score for eid, answer in second.verdict.answers.items()}
        entity_ids = sorted(first.roles.everyone)
        return [(first.roles.of(e), e in seen, e in other_seen, scores.get(e)) for e in entity_ids]
    if not (first.evidence and second.evidence):
        return []
    return [
        (first.roles.of(eid), eid in seen, eid in other_seen, None)
        for seen, other_seen in zip(first.evidence.shown, second.evidence.shown, strict=True)
        for eid in sorted(first.roles.everyone)
    ]


def changed_conclusions(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[Any]:
    """List the contrasts whose interval excludes zero for one judge, and not for the other."""
    changed = []
    for condition, by_metric in first["diff"].items():
        for metric, first_diff in by_metric.items():
            second_diff = second["diff"].get(condition, {}).get(metric)
            comparable = second_diff and None not in (first_diff["lo"], second_diff["lo"])
            if comparable and metric in (*HOLM_FAMILY, *REFERENCE_HEADLINE):
                sides = [
                    marks.mark_of(diff["lo"], diff["hi"]) for diff in (first_diff, second_diff)
                ]
                if sides[0] != sides[1]:
                    changed.append(
                        {
                            "condition": condition,
                            "metric": metric,
                            "judge1": first_diff,
                            "judge2": second_diff,
                        }
                    )
    return changed
