"""Rates, differences and marks, from counts alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from analysis.rates.counts import StudyCounts
from analysis.rates.metrics import (
    HEADLINE,
    HOLM_FAMILY,
    LOOP_HEADLINE,
    MEMOBENCH_HEADLINE,
    MEMREEL,
    PAPER,
    REFERENCE_HEADLINE,
    declared,
    sort_metrics,
)
from analysis.stats import estimates, marks, power
from analysis.stats.best import best_set, bonferroni_level, enough_set, ranked
from analysis.stats.bootstrap import rounded
from analysis.stats.intervals import ALPHA, Bounds, Resampled, Resampler, p_value

_WILSON_METRICS = ("deprecation", "indirect", "lookalike_absent")
#: A condition and a metric.
Contrast = tuple[str, str]


def metrics_in(counts: StudyCounts) -> list[str]:
    cells = (cell for c in counts.values() for seeds in c.values() for cell in seeds.values())
    keys = {metric for cell in cells for metric in cell}
    # A headline rate without any case is shown as missing, not left out.
    if "recall_character" in keys or "recall_prop" in keys:
        keys |= {*HEADLINE}
    if {"recall", "precision"} <= keys:
        keys.add("f1")
    return sort_metrics(keys)


def headline_of(metrics: Sequence[str]) -> list[str]:
    for group in (HEADLINE, REFERENCE_HEADLINE, LOOP_HEADLINE, MEMOBENCH_HEADLINE):
        # A revisit metric's key may end in @<the model that computed it>.
        if present := [m for name in group for m in metrics if m.partition("@")[0] == name]:
            return present
    return list(metrics[:3])


class Comparison:
    """Each condition's rates, and their differences from its baseline's.

    `labelled` is each condition's share of labelled clips, where a sample has corrected the counts.
    """

    def __init__(
        self,
        counts: StudyCounts,
        baselines: Mapping[str, str],
        resampler: Resampler,
        labelled: Mapping[str, float] | None = None,
    ) -> None:
        self._counts, self._baselines, self._resampler = counts, baselines, resampler
        self._metrics = metrics = metrics_in(counts)
        self._rates = {
            name: {
                metric: replace(rate, labelled=labelled[name]) if labelled else rate
                for metric, rate in resampler.rates(cells, metrics).items()
            }
            for name, cells in counts.items()
        }
        self._gaps = {
            name: {m: self._rates[name][m] - self._rates[baseline][m] for m in metrics}
            for name, baseline in baselines.items()
        }

    def summary(self, with_holm: bool = False) -> dict[str, Any]:
        resampler = self._resampler
        diff = {
            n: {m: resampler.difference(gap) for m, gap in by_metric.items()}
            for n, by_metric in self._gaps.items()
        }
        family, adjusted = self._holm() if with_holm else ({}, {})
        return {
            "point": {
                name: {
                    m: rounded(np.clip(rate.value, *rate.limits)) for m, rate in by_metric.items()
                }
                for name, by_metric in self._rates.items()
            },
            "interval": {
                name: {m: resampler.interval(rate) for m, rate in by_metric.items()}
                for name, by_metric in self._rates.items()
            },
            "diff": diff,
            "marks": {
                name: {
                    m: _marks(by_metric[m], self._may_mark(gap), adjusted.get((name, m)))
                    for m, gap in self._gaps[name].items()
                }
                for name, by_metric in diff.items()
            },
            **({"holm": family} if with_holm else {}),
        }

    def side_results(self, counterparts: Mapping[str, str]) -> dict[str, Any]:
        return {
            "jackknife": {
                n: {m: _jackknife_interval(gap) for m, gap in by_metric.items()}
                for n, by_metric in self._gaps.items()
            },
            "wilson": _wilson_intervals(self._counts),
            "diff_of_diffs": {
                name: self._diff_of_diffs(name, other) for name, other in counterparts.items()
            },
        }

    def stories_needed(self, effect: float) -> dict[str, Any]:
        metrics = [*headline_of(self._metrics), *({"stale_look"} & {*self._metrics})]
        needed = {
            name: {m: power.stories_needed(by_metric[m], effect) for m in metrics}
            for name, by_metric in self._gaps.items()
        }
        return {"stories_needed": {"effect": effect, "power": power.POWER, "stories": needed}}

    def compare_with_best(self, setups: Sequence[Sequence[str]], effect: float) -> dict[str, Any]:
        """Compare each condition with the best of its setup, in each headline metric."""
        results: dict[str, dict[str, Any]] = {"best": {}, "enough": {}, "behind": {}}
        for metric in headline_of(self._metrics):
            if not (better := (self._resampler.definitions.get(metric) or declared(metric)).better):
                continue
            best, enough, is_higher = [], [], better == "higher"
            behind: dict[str, Any] = {}
            for names in setups:
                rates = {name: self._rates[name][metric] for name in names}
                best += best_set(rates, is_higher)
                enough += enough_set(rates, effect, is_higher)
                behind |= self._gaps_to_best(rates, effect, is_higher)
            for key, value in (("best", best), ("enough", enough), ("behind", behind)):
                results[key][metric] = value
        return results

    def _gaps_to_best(
        self, rates: Mapping[str, Resampled], effect: float, is_higher: bool
    ) -> dict[str, Any]:
        """Return each condition's gap to the best, and the stories that would bound it."""
        order, behind = ranked(rates, is_higher), dict[str, dict[str, Any]]()
        # The percentile interval would contradict `enough`, which the paper does not have.
        resampler = replace(self._resampler, protocol=MEMREEL)
        level = bonferroni_level(max(2, len(order) - 1))
        for name in order:
            gap = rates[order[0]] - rates[name] if is_higher else rates[name] - rates[order[0]]
            behind[name] = {"best": order[0], "diff": 0.0}
            if name != order[0]:
                needed = power.stories_needed(gap, effect, level)
                behind[name] |= resampler.difference(gap) | {"stories_needed": needed}
        return behind

    def _diff_of_diffs(self, name: str, other: str) -> dict[str, Any]:
        """Compute how much more a memory gains over its baseline than its counterpart does."""
        gaps, other_gaps = self._gaps[name], self._gaps[other]
        diff = {m: self._resampler.difference(gaps[m] - other_gaps[m]) for m in gaps}
        return {"counterpart": other, "diff": diff}

    def _may_mark(self, gap: Resampled) -> bool:
        return self._resampler.protocol != PAPER or gap.stories >= marks.PAPER_MIN_STORIES

    def _holm(self) -> tuple[dict[str, Any], dict[Contrast, float]]:
        metrics = [m for m in self._metrics if m in HOLM_FAMILY] or headline_of(self._metrics)
        family = [
            (n, m)
            for n, by_metric in self._gaps.items()
            for m in metrics
            if not np.isnan(by_metric[m].value)
        ]
        metadata = {"metrics": metrics, "contrasts": len(family), "alpha": ALPHA}
        stories = len(next(iter(self._counts.values())))
        is_paper = self._resampler.protocol == PAPER
        if not family or stories < (marks.PAPER_MIN_STORIES if is_paper else 2):
            return {}, {}
        if not is_paper:
            return metadata, marks.holm({(n, m): p_value(self._gaps[n][m]) for n, m in family})
        holm_resampler = replace(
            self._resampler, draws=marks.draws_for_holm(len(family), self._resampler.draws)
        )
        tails = {key: np.zeros(3, int) for key in family}
        for rates in holm_resampler.drawn_rates(self._counts, metrics):
            for name, m in family:
                tails[name, m] += marks.tail_counts(
                    rates[name][m] - rates[self._baselines[name]][m]
                )
        p_values = {key: marks.bootstrap_p_value(*counts) for key, counts in tails.items()}
        return metadata | {"n_boot": holm_resampler.draws}, marks.holm(p_values)


def _marks(diff: Bounds, may_mark: bool, holm_p: float | None) -> dict[str, Any]:
    mark = marks.mark_of(diff["lo"], diff["hi"]) if may_mark else ""
    if holm_p is None:
        return {"paper": mark}
    return {"paper": mark, "holm": mark if holm_p <= ALPHA else "", "holm_p": round(holm_p, 6)}


def _jackknife_interval(gap: Resampled) -> Bounds:
    half = special.stdtrit(gap.stories - 1, 1 - ALPHA / 2) * gap.jackknife_error
    half = half if half > 1e-12 else np.nan
    low, high = np.clip([gap.value - half, gap.value + half], *gap.limits)
    return {"diff": rounded(gap.value), "lo": rounded(low), "hi": rounded(high)}


def _wilson_intervals(counts: StudyCounts) -> dict[str, Any]:
    intervals: dict[str, Any] = {}
    for name, stories in counts.items():
        for story, seeds in stories.items():
            for metric in _WILSON_METRICS:
                pairs = [cell.get(metric, (0, 0)) for cell in seeds.values()]
                hits, total = map(sum, zip(*pairs, strict=True))
                if total:
                    bounds = [rounded(bound) for bound in estimates.wilson(hits, total)]
                    intervals.setdefault(name, {}).setdefault(story, {})[metric] = bounds
    return intervals
