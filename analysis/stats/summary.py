"""Rates, differences and marks, from counts alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from analysis.rates.counts import StudyCounts
from analysis.rates.metrics import HEADLINE, HOLM_FAMILY, REFERENCE_HEADLINE, in_order
from analysis.stats import bootstrap, estimates, marks
from analysis.stats.bootstrap import Floats, rounded
from analysis.stats.jackknife import jackknife

_WILSON_METRICS = ("deprecation", "indirect", "lookalike_absent")


def metrics_in(counts: StudyCounts) -> list[str]:
    cells = (cell for c in counts.values() for seeds in c.values() for cell in seeds.values())
    found = {metric for cell in cells for metric in cell}
    # A headline rate without any case is shown as missing, not left out.
    found |= {*HEADLINE} if "recall_character" in found or "recall_prop" in found else set()
    return in_order(found | ({"f1"} if {"recall", "precision"} <= found else set()))


def headline_of(metrics: Sequence[str]) -> list[str]:
    for group in (HEADLINE, REFERENCE_HEADLINE):
        if present := [metric for metric in group if metric in metrics]:
            return present
    return list(metrics[:3])


def compared(counts: StudyCounts, baselines: Mapping[str, str], draws: int) -> dict[str, Any]:
    """Each rate with its interval, and its difference from its baseline's."""
    return _Comparison(counts, baselines, draws).document()


def summarise(
    counts: StudyCounts,
    baseline: str | None,
    draws: int,
    effect: float,
    baselines: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Without `baselines`, every condition is compared with `baseline`."""
    if baselines is None:
        baselines = {name: baseline for name in counts if baseline and name != baseline}
    found, stories = _Comparison(counts, baselines, draws), len(next(iter(counts.values())))
    family, adjusted = _holm(counts, baselines, found.gaps, draws)
    return {
        "baseline": baseline,
        "baselines": dict(baselines),
        "n_stories": stories,
        "n_boot": draws,
        "seed": bootstrap.SEED,
        **found.document(adjusted),
        "jackknife": jackknifed(counts, baselines),
        "holm": family,
        "stories_needed": {
            "effect": effect,
            "power": estimates.POWER,
            "stories": {
                name: {
                    metric: estimates.stories_needed(by_metric[metric][1:], stories, effect)
                    for metric in headline_of(found.metrics)
                }
                for name, by_metric in found.gaps.items()
            },
        },
        "wilson": _wilson(counts),
    }


def jackknifed(counts: StudyCounts, baselines: Mapping[str, str]) -> dict[str, Any]:
    metrics = metrics_in(counts)
    return {
        name: {m: j.interval() for m, j in jackknife(counts[name], counts[own], metrics).items()}
        for name, own in baselines.items()
    }


def differences_of_differences(
    counts: StudyCounts, baselines: Mapping[str, str], counterparts: Mapping[str, str], draws: int
) -> dict[str, Any]:
    """How much more a memory gains over its baseline than its counterpart does over its own."""
    if not counterparts:
        return {}
    found = _Comparison(counts, baselines, draws)
    return {
        name: {
            "counterpart": other,
            "diff": {
                m: bootstrap.difference(gap - found.gaps[other][m], found.behind[name][m])
                for m, gap in found.gaps[name].items()
            },
        }
        for name, other in counterparts.items()
    }


class _Comparison:
    def __init__(self, counts: StudyCounts, baselines: Mapping[str, str], draws: int) -> None:
        self.metrics = metrics = metrics_in(counts)
        self.rates = {
            name: bootstrap.rates(cells, metrics, draws) if metrics else {}
            for name, cells in counts.items()
        }
        self.behind = {
            name: {m: bootstrap.stories_with(counts[name], m) for m in metrics} for name in counts
        }
        self.gaps = {
            name: {m: self.rates[name][m] - self.rates[baseline][m] for m in metrics}
            for name, baseline in baselines.items()
        }

    def document(self, holm: Mapping[tuple[str, str], float] | None = None) -> dict[str, Any]:
        rates, behind = self.rates, self.behind
        diff = {
            name: {m: bootstrap.difference(values, behind[name][m]) for m, values in by.items()}
            for name, by in self.gaps.items()
        }
        return {
            "point": {n: {m: rounded(v[0]) for m, v in by.items()} for n, by in rates.items()},
            "interval": {
                name: {m: _interval(values, behind[name][m]) for m, values in by.items()}
                for name, by in rates.items()
            },
            "diff": diff,
            "marks": {
                name: {m: _marks(by[m], (holm or {}).get((name, m)), behind[name][m]) for m in by}
                for name, by in diff.items()
            },
        }


def _interval(values: Floats, stories: int) -> dict[str, float | None]:
    found = bootstrap.difference(values, stories)
    return {"lo": found["lo"], "hi": found["hi"]}


def _marks(diff: Mapping[str, float | None], holm_p: float | None, stories: int) -> dict[str, Any]:
    paper = marks.paper_mark(diff["lo"], diff["hi"]) if stories >= marks.FEWEST_STORIES else ""
    if holm_p is None:
        return {"paper": paper}
    survives = holm_p <= marks.ALPHA
    return {"paper": paper, "holm": paper if survives else "", "holm_p": round(holm_p, 6)}


def _holm(
    counts: StudyCounts,
    baselines: Mapping[str, str],
    gaps: Mapping[str, Mapping[str, Floats]],
    draws: int,
) -> tuple[dict[str, Any], dict[tuple[str, str], float]]:
    known = list(next(iter(gaps.values()), {}))
    metrics = [metric for metric in known if metric in HOLM_FAMILY] or headline_of(known)
    family = [(name, m) for name in gaps for m in metrics if not np.isnan(gaps[name][m][0])]
    if not family or len(next(iter(counts.values()))) < marks.FEWEST_STORIES:
        return {}, {}
    draws = marks.draws_for_holm(len(family), draws)
    of_baselines = {n: bootstrap.rates(counts[n], metrics, draws) for n in {*baselines.values()}}
    p_values = {}
    for name, baseline in baselines.items():
        ours, theirs = bootstrap.rates(counts[name], metrics, draws), of_baselines[baseline]
        for metric in (metric for metric in metrics if (name, metric) in family):
            p_values[name, metric] = marks.p_value((ours[metric] - theirs[metric])[1:])
    stated = {"metrics": metrics, "contrasts": len(family), "n_boot": draws, "alpha": marks.ALPHA}
    return stated, marks.holm(p_values)


def _wilson(counts: StudyCounts) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, stories in counts.items():
        for story, seeds in stories.items():
            for metric in _WILSON_METRICS:
                hits, total = np.sum([cell.get(metric, (0, 0)) for cell in seeds.values()], axis=0)
                if total:
                    bounds = [rounded(bound) for bound in estimates.wilson(hits, total)]
                    found.setdefault(name, {}).setdefault(story, {})[metric] = bounds
    return found
