"""95% intervals from the paired story bootstrap. docs/analysis.md gives their coverage."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from analysis.rates.metrics import MEMREEL, PAPER, Metric, declared, harmonic_parts, scale_of
from analysis.stats import bootstrap
from analysis.stats.bootstrap import Cells, Design, Floats, rounded

ALPHA = 0.05
#: Caps an interval's width relative to the jackknife's. Few or unequal stories would inflate it.
_MAX_WIDENING = 1.14

Bounds = dict[str, float | None]


@dataclass(frozen=True)
class Resampled:
    """A statistic's point estimate, bootstrap draws and leave-one-story-out values."""

    value: float
    draws: Floats
    left_out: Floats
    #: The number of cases in each story.
    cases: Floats
    #: The statistic's possible range.
    limits: tuple[float, float] = (-math.inf, math.inf)
    #: The fraction of its cases that were labelled.
    labelled: float = 1
    #: The range of a score that is not a share. Its own interval is cut to it.
    scale: tuple[float, float] = (-math.inf, math.inf)

    def __sub__(self, other: "Resampled") -> "Resampled":
        return Resampled(
            self.value - other.value,
            self.draws - other.draws,
            self.left_out - other.left_out,
            (self.cases + other.cases) / 2,
            (self.limits[0] - other.limits[1], self.limits[1] - other.limits[0]),
            min(self.labelled, other.labelled),
        )

    @property
    def stories(self) -> int:
        """The number of stories with at least one case."""
        return int(np.count_nonzero(self.cases))

    @cached_property
    def jackknife_error(self) -> float:
        left_out = self.left_out[self.cases > 0]
        return math.sqrt((len(left_out) - 1) * left_out.var()) if len(left_out) > 1 else math.nan

    @cached_property
    def error(self) -> float:
        """The bootstrap standard error, with Bessel's correction and at least the jackknife's."""
        stories, defined = self.stories, self.draws[~np.isnan(self.draws)]
        if stories < 2 or len(defined) < 2:
            return math.nan
        bootstrap_error = math.sqrt(defined.var() * stories / (stories - 1))
        return float(np.fmax(bootstrap_error, self.jackknife_error))

    def quantile(self, alpha: float) -> float:
        """Return Student's t quantile, with fewer degrees of freedom if story sizes are unequal."""
        effective_stories = self.cases.sum() ** 2 / (self.cases**2).sum()
        t_nominal, t_effective = special.stdtrit(
            [self.stories - 1, max(1, effective_stories - 1)], 1 - alpha / 2
        )
        error_ratio = self.jackknife_error / self.error if self.error > 1e-12 else 1
        return float(np.fmin(t_effective, _MAX_WIDENING * t_nominal * error_ratio))

    def half_width(self, alpha: float) -> float:
        """Return the interval's half-width, or NaN if the error cannot be estimated."""
        if math.isnan(error := self.error):
            return math.nan
        half = self.quantile(alpha) * error
        if math.isinf(self.limits[1]):
            return half if half > 1e-12 else math.nan
        # Stories may agree by chance, so apply two floors: the rule of three for events that were
        # never observed, and the binomial error of the cases that make up the difference.
        cases, size = self.cases.sum() * self.labelled, min(1, abs(self.value))
        binomial = special.ndtri(1 - alpha / 2) * math.sqrt(size * (1 - size) / cases)
        return float(max(half, -math.log(alpha) / cases, binomial))


@dataclass(frozen=True)
class Resampler:
    protocol: str = MEMREEL
    draws: int = bootstrap.DRAWS
    #: The metrics that users' own measures declare.
    definitions: Mapping[str, Metric] = field(default_factory=dict)

    def rates(self, cells: Cells, metrics: Sequence[str]) -> dict[str, Resampled]:
        """Return each metric's rate, pooled over stories and seeds."""
        parts, all_keys = self._count_keys(cells, metrics)
        table, design = bootstrap.table_of(cells, all_keys), bootstrap.design_of(cells)
        sums = dict(zip(all_keys, self._resample_sums(table, design), strict=True))
        by_story = dict(zip(all_keys, _sum_by_story(table, design), strict=True))
        rates = {}
        for metric, keys in parts.items():
            values = self._rate(keys, sums)
            limits = (0, 1) if self._is_share(keys[0], by_story[keys[0]]) else (-math.inf, math.inf)
            rate = self._split_values(values, by_story[keys[0]][1], limits)
            rates[metric] = replace(rate, scale=scale_of(self._definition(metric)))
        return rates

    def drawn_rates(
        self, counts: Mapping[str, Cells], metrics: Sequence[str]
    ) -> Iterator[dict[str, dict[str, Floats]]]:
        """Yield every condition's rates in the paper's draws, a block of draws at a time."""
        parts = {name: self._count_keys(cells, metrics) for name, cells in counts.items()}
        tables = {name: bootstrap.table_of(counts[name], parts[name][1]) for name in counts}
        design = bootstrap.design_of(next(iter(counts.values())))
        for block in bootstrap.weight_blocks(design, self.draws):
            rates = {}
            for name, (by_metric, all_keys) in parts.items():
                drawn = (tables[name].reshape(-1, sum(design)) @ block.T).reshape(-1, 2, len(block))
                sums = dict(zip(all_keys, drawn, strict=True))
                rates[name] = {metric: self._rate(keys, sums) for metric, keys in by_metric.items()}
            yield rates

    def statistic(
        self, from_sums: Callable[[Floats], Floats], table: Floats, limits: tuple[float, float]
    ) -> Resampled:
        """Resample a statistic. `table` has a column per story, and the cases as its first row."""
        values = from_sums(self._resample_sums(table, (1,) * table.shape[1]))
        return self._split_values(values, table[0], limits)

    def difference(
        self, estimate: Resampled, alpha: float = ALPHA, limits: tuple[float, float] | None = None
    ) -> Bounds:
        """Return `{diff, lo, hi}`. One story has no interval."""
        low, high = None, None
        if self.protocol == PAPER and estimate.stories > 1:
            low, high = bootstrap.percentiles(estimate.draws)
        elif self.protocol != PAPER:
            half = estimate.half_width(alpha)
            low, high = np.clip(
                [estimate.value - half, estimate.value + half], *(limits or estimate.limits)
            )
        value = float(np.clip(estimate.value, *estimate.limits))
        return {"diff": rounded(value), "lo": rounded(low), "hi": rounded(high)}

    def interval(self, estimate: Resampled) -> Bounds:
        """Return a rate's `{lo, hi}`. Shares use Wilson's interval, which suits 0 and 1."""
        if self.protocol == PAPER or estimate.limits != (0, 1) or math.isnan(estimate.error):
            # A value off its scale stays inside its interval.
            low, high = estimate.scale
            limits = (
                max(estimate.limits[0], min(low, estimate.value)),
                min(estimate.limits[1], max(high, estimate.value)),
            )
            bounds = self.difference(estimate, limits=limits)
            return {"lo": bounds["lo"], "hi": bounds["hi"]}
        share, cases = min(1, max(0, estimate.value)), estimate.cases.sum()
        # Effective sample size: the number of independent cases with the same variance.
        if estimate.error > 1e-12 and 0 < share < 1:
            cases = min(cases, share * (1 - share) / estimate.error**2)
        else:
            cases *= estimate.labelled
        shrinkage = estimate.quantile(ALPHA) ** 2 / cases
        centre = (share + shrinkage / 2) / (1 + shrinkage)
        half = math.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4) / (1 + shrinkage)
        # Rule of three, for judge errors that the labelled sample happened to miss.
        unseen = (
            (estimate.labelled < 1) * -math.log(ALPHA) / (estimate.cases.sum() * estimate.labelled)
        )
        low, high = min(centre - half, share - unseen), max(centre + half, share + unseen)
        return {"lo": rounded(max(0, low)), "hi": rounded(min(1, high))}

    def contrast(self, cells: Cells, baseline: Cells, metrics: Sequence[str]) -> dict[str, Bounds]:
        """Return paired differences, with the two rates behind each as `a` and `b`."""
        rates, base_rates = self.rates(cells, metrics), self.rates(baseline, metrics)
        return {
            metric: self.difference(rates[metric] - base_rates[metric])
            | {"a": rounded(rates[metric].value), "b": rounded(base_rates[metric].value)}
            for metric in metrics
        }

    def _count_keys(
        self, cells: Cells, metrics: Sequence[str]
    ) -> tuple[dict[str, tuple[str, ...]], list[str]]:
        """Return the count keys behind each metric, and a list of all those keys."""
        available = {key for seeds in cells.values() for cell in seeds.values() for key in cell}
        parts: dict[str, tuple[str, ...]] = {}
        for metric in metrics:
            components = harmonic_parts(metric, self.protocol)
            # A counts file may give an F1 without its recall and precision.
            parts[metric] = components if components and components[0] in available else (metric,)
        return parts, list(dict.fromkeys(part for keys in parts.values() for part in keys))

    def _rate(self, parts: Sequence[str], sums: Mapping[str, Floats]) -> Floats:
        rates = [bootstrap.rate(part, sums[part]) for part in parts]
        return _harmonic_mean(rates[0], rates[1], self.protocol) if parts[1:] else rates[0]

    def _resample_sums(self, table: Floats, design: Design) -> Floats:
        """Stack the full-sample, bootstrap and leave-one-story-out sums on the last axis."""
        by_story, total = _sum_by_story(table, design), table.sum(axis=-1, keepdims=True)
        # Between-story variance includes seed variance, so resampling seeds would count it twice.
        drawn = (table, design) if self.protocol == PAPER else (by_story, (1,) * len(design))
        draws = bootstrap.drawn_sums(*drawn, self.draws)
        return np.concatenate([total, draws, total - by_story], axis=-1)

    def _split_values(
        self, values: Floats, cases: Floats, limits: tuple[float, float]
    ) -> Resampled:
        end = 1 + self.draws
        return Resampled(float(values[0]), values[1:end], values[end:], cases, limits)

    def _definition(self, metric: str) -> Metric:
        return self.definitions.get(metric) or declared(metric.partition("/")[0])

    def _is_share(self, metric: str, by_story: Floats) -> bool:
        """Return whether a metric is declared a share, or is undeclared and counts cases."""
        definition = self._definition(metric)
        hits, totals = by_story
        is_count = np.all((hits % 1 == 0) & (hits >= 0) & (hits <= totals))
        return definition.is_share or (definition.label == definition.key and bool(is_count))


def p_value(estimate: Resampled) -> float:
    """Find the smallest level at which the interval excludes 0, to a relative error of 0.1%."""
    low, high = math.log(1e-12), 0.0
    for _ in range(16):
        middle = (low + high) / 2
        excludes_zero = estimate.half_width(math.exp(middle)) < abs(estimate.value)
        low, high = (low, middle) if excludes_zero else (middle, high)
    return math.exp(high)


def _sum_by_story(table: Floats, design: Design) -> Floats:
    starts: NDArray[np.int64] = np.cumsum([0, *design[:-1]])
    return np.add.reduceat(table, starts, axis=-1)


def _harmonic_mean(recall: Floats, precision: Floats, protocol: str) -> Floats:
    both = recall + precision
    mean: Floats = 2 * recall * precision / np.where(both == 0, 1, both)
    # Zero recall gives 0, even if nothing was selected and precision is undefined.
    return mean if protocol == PAPER else np.where(recall == 0, 0, mean)
