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


def summarise(
    counts: StudyCounts, baseline: str | None, draws: int, effect: float
) -> dict[str, Any]:
    metrics = metrics_in(counts)
    stories = len(next(iter(counts.values())))
    rates = {name: bootstrap.rates(cells, metrics, draws) for name, cells in counts.items()}
    behind = {
        name: {m: bootstrap.stories_with(counts[name], m) for m in metrics} for name in counts
    }
    gaps = {
        name: {metric: rates[name][metric] - rates[baseline][metric] for metric in metrics}
        for name in counts
        if baseline is not None and name != baseline
    }
    diff = {
        name: {m: bootstrap.difference(values, behind[name][m]) for m, values in by_metric.items()}
        for name, by_metric in gaps.items()
    }
    family, adjusted = _holm(counts, baseline, gaps, draws) if baseline else ({}, {})
    return {
        "baseline": baseline,
        "n_stories": stories,
        "n_boot": draws,
        "seed": bootstrap.SEED,
        "point": {n: {m: rounded(v[0]) for m, v in by.items()} for n, by in rates.items()},
        "interval": {
            name: {m: _interval(values, behind[name][m]) for m, values in by_metric.items()}
            for name, by_metric in rates.items()
        },
        "diff": diff,
        "jackknife": {
            name: {
                m: j.interval()
                for m, j in jackknife(counts[name], counts[baseline], metrics).items()
            }
            for name in gaps
            if baseline
        },
        "marks": {
            name: {
                metric: _marks(found, adjusted.get((name, metric)), behind[name][metric])
                for metric, found in by_metric.items()
            }
            for name, by_metric in diff.items()
        },
        "holm": family,
        "stories_needed": {
            "effect": effect,
            "power": estimates.POWER,
            "stories": {
                name: {
                    metric: estimates.stories_needed(by_metric[metric][1:], stories, effect)
                    for metric in headline_of(metrics)
                }
                for name, by_metric in gaps.items()
            },
        },
        "wilson": _wilson(counts),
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
    counts: StudyCounts, baseline: str, gaps: Mapping[str, Mapping[str, Floats]], draws: int
) -> tuple[dict[str, Any], dict[tuple[str, str], float]]:
    known = list(next(iter(gaps.values()), {}))
    metrics = [metric for metric in known if metric in HOLM_FAMILY] or headline_of(known)
    family = [(name, m) for name in gaps for m in metrics if not np.isnan(gaps[name][m][0])]
    if not family or len(counts[baseline]) < marks.FEWEST_STORIES:
        return {}, {}
    draws = marks.draws_for_holm(len(family), draws)
    theirs, p_values = bootstrap.rates(counts[baseline], metrics, draws), {}
    for name in gaps:
        ours = bootstrap.rates(counts[name], metrics, draws)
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
