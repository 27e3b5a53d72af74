"""95% intervals from the paired story bootstrap. docs/analysis.md gives their coverage."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from analysis.rates.metrics import MEMREEL, PAPER, Metric, declared, harmonic_parts
from analysis.stats import bootstrap
from analysis.stats.bootstrap import Cells, Design, Floats, rounded

ALPHA = 0.05
#: Of an interval's width over the jackknife's, which few or unequal stories would else raise far.
_MOST_WIDENING = 1.14

Bounds = dict[str, float | None]


@dataclass(frozen=True)
class Resampled:
    """A statistic in the study, in each draw of stories, and without each story in turn."""

    value: float
    draws: Floats
    left_out: Floats
    #: In each story.
    cases: Floats
    #: The least and the most that it can be.
    limits: tuple[float, float] = (-math.inf, math.inf)
    #: The part of its cases that somebody looked at.
    labelled: float = 1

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
        """Only those that have a case say anything."""
        return int(np.count_nonzero(self.cases))

    @cached_property
    def jackknife_error(self) -> float:
        left_out = self.left_out[self.cases > 0]
        return math.sqrt((len(left_out) - 1) * left_out.var()) if len(left_out) > 1 else math.nan

    @cached_property
    def error(self) -> float:
        """The spread of the draws, scaled for their few stories, and at least the jackknife's."""
        stories, defined = self.stories, self.draws[~np.isnan(self.draws)]
        if stories < 2 or len(defined) < 2:
            return math.nan
        drawn = math.sqrt(defined.var() * stories / (stories - 1))
        return float(np.fmax(drawn, self.jackknife_error))

    def quantile(self, alpha: float) -> float:
        """Return Student's t, counting fewer stories where a few hold most of the cases."""
        as_if_equal = self.cases.sum() ** 2 / (self.cases**2).sum()
        plain, strict = special.stdtrit([self.stories - 1, max(1, as_if_equal - 1)], 1 - alpha / 2)
        room = self.jackknife_error / self.error if self.error > 1e-12 else 1
        return float(np.fmin(strict, _MOST_WIDENING * plain * room))

    def half_width(self, alpha: float) -> float:
        """Return half the interval's width, or NaN where nothing tells how far off it may be."""
        if math.isnan(error := self.error):
            return math.nan
        half = self.quantile(alpha) * error
        if math.isinf(self.limits[1]):
            return half if half > 1e-12 else math.nan
        # Stories may agree by chance. What was never seen can be as common as 3 in all the cases,
        # and the cases that make up a difference vary as a count does.
        cases, size = self.cases.sum() * self.labelled, min(1, abs(self.value))
        counting = special.ndtri(1 - alpha / 2) * math.sqrt(size * (1 - size) / cases)
        return float(max(half, -math.log(alpha) / cases, counting))


@dataclass(frozen=True)
class Resampler:
    protocol: str = MEMREEL
    draws: int = bootstrap.DRAWS
    #: The metrics that users' own measures declare.
    definitions: Mapping[str, Metric] = field(default_factory=dict)

    def rates(self, cells: Cells, metrics: Sequence[str]) -> dict[str, Resampled]:
        """Return each metric's rate, pooled over stories and seeds."""
        parts, counted = self._parts(cells, metrics)
        table, design = bootstrap.table_of(cells, counted), bootstrap.design_of(cells)
        sums = dict(zip(counted, self._sums(table, design), strict=True))
        by_story = dict(zip(counted, _by_story(table, design), strict=True))
        found = {}
        for metric, own in parts.items():
            values = self._rate(own, sums)
            limits = (0, 1) if self._is_share(own[0], by_story[own[0]]) else (-math.inf, math.inf)
            found[metric] = self._resampled(values, by_story[own[0]][1], limits)
        return found

    def drawn_rates(
        self, counts: Mapping[str, Cells], metrics: Sequence[str]
    ) -> Iterator[dict[str, dict[str, Floats]]]:
        """Yield every condition's rates in the paper's draws, a block of draws at a time."""
        parts = {name: self._parts(cells, metrics) for name, cells in counts.items()}
        tables = {name: bootstrap.table_of(counts[name], parts[name][1]) for name in counts}
        design = bootstrap.design_of(next(iter(counts.values())))
        for block in bootstrap.weight_blocks(design, self.draws):
            found = {}
            for name, (made_of, counted) in parts.items():
                drawn = (tables[name].reshape(-1, sum(design)) @ block.T).reshape(-1, 2, len(block))
                sums = dict(zip(counted, drawn, strict=True))
                found[name] = {metric: self._rate(own, sums) for metric, own in made_of.items()}
            yield found

    def statistic(
        self, of_sums: Callable[[Floats], Floats], table: Floats, limits: tuple[float, float]
    ) -> Resampled:
        """Resample a statistic. `table` has a column per story, and the cases as its first row."""
        values = of_sums(self._sums(table, (1,) * table.shape[1]))
        return self._resampled(values, table[0], limits)

    def difference(self, found: Resampled, alpha: float = ALPHA) -> Bounds:
        """Return `{diff, lo, hi}`. One story has no interval."""
        low, high = None, None
        if self.protocol == PAPER and found.stories > 1:
            low, high = bootstrap.percentiles(found.draws)
        elif self.protocol != PAPER:
            half = found.half_width(alpha)
            low, high = np.clip([found.value - half, found.value + half], *found.limits)
        value = float(np.clip(found.value, *found.limits))
        return {"diff": rounded(value), "lo": rounded(low), "hi": rounded(high)}

    def interval(self, found: Resampled) -> Bounds:
        """Return a rate's `{lo, hi}`. A share's is Wilson's, which leans away from 0 and 1."""
        if self.protocol == PAPER or found.limits != (0, 1) or math.isnan(found.error):
            bounds = self.difference(found)
            return {"lo": bounds["lo"], "hi": bounds["hi"]}
        share, cases = min(1, max(0, found.value)), found.cases.sum()
        # The number of independent cases that would vary as much.
        if found.error > 1e-12 and 0 < share < 1:
            cases = min(cases, share * (1 - share) / found.error**2)
        else:
            cases *= found.labelled
        pull = found.quantile(ALPHA) ** 2 / cases
        middle = (share + pull / 2) / (1 + pull)
        half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
        # An error of the judge that no label met can be as common as 3 in the labelled cases.
        unseen = (found.labelled < 1) * -math.log(ALPHA) / (found.cases.sum() * found.labelled)
        low, high = min(middle - half, share - unseen), max(middle + half, share + unseen)
        return {"lo": rounded(max(0, low)), "hi": rounded(min(1, high))}

    def contrast(self, cells: Cells, baseline: Cells, metrics: Sequence[str]) -> dict[str, Bounds]:
        """Return paired differences, with the two rates behind each as `a` and `b`."""
        ours, theirs = self.rates(cells, metrics), self.rates(baseline, metrics)
        return {
            metric: self.difference(ours[metric] - theirs[metric])
            | {"a": rounded(ours[metric].value), "b": rounded(theirs[metric].value)}
            for metric in metrics
        }

    def _parts(
        self, cells: Cells, metrics: Sequence[str]
    ) -> tuple[dict[str, tuple[str, ...]], list[str]]:
        """Return the counts that each metric is made of, and a list of them all."""
        known = {key for seeds in cells.values() for cell in seeds.values() for key in cell}
        parts: dict[str, tuple[str, ...]] = {}
        for metric in metrics:
            made_of = harmonic_parts(metric, self.protocol)
            # A counts file may give an F1 without what it is made of.
            parts[metric] = made_of if made_of and made_of[0] in known else (metric,)
        return parts, list(dict.fromkeys(part for own in parts.values() for part in own))

    def _rate(self, parts: Sequence[str], sums: Mapping[str, Floats]) -> Floats:
        rates = [bootstrap.rate(part, sums[part]) for part in parts]
        return _harmonic_mean(rates[0], rates[1], self.protocol) if parts[1:] else rates[0]

    def _sums(self, table: Floats, design: Design) -> Floats:
        """Stack the study's sums, each draw's, and those without each story, on the last axis."""
        by_story, whole = _by_story(table, design), table.sum(axis=-1, keepdims=True)
        # A story's seeds vary within it, so drawing them too would count that twice.
        drawn = (table, design) if self.protocol == PAPER else (by_story, (1,) * len(design))
        draws = bootstrap.drawn_sums(*drawn, self.draws)
        return np.concatenate([whole, draws, whole - by_story], axis=-1)

    def _resampled(self, values: Floats, cases: Floats, limits: tuple[float, float]) -> Resampled:
        end = 1 + self.draws
        return Resampled(float(values[0]), values[1:end], values[end:], cases, limits)

    def _is_share(self, metric: str, by_story: Floats) -> bool:
        """Return whether a metric is declared a share, or is undeclared and counts cases."""
        known = self.definitions.get(metric) or declared(metric.partition("/")[0])
        hits, totals = by_story
        is_count = np.all((hits % 1 == 0) & (hits >= 0) & (hits <= totals))
        return known.is_share or (known.label == known.key and bool(is_count))


def p_value(found: Resampled) -> float:
    """Find the smallest level at which the interval leaves out 0, to within 0.1% of itself."""
    low, high = math.log(1e-12), 0.0
    for _ in range(16):
        middle = (low + high) / 2
        is_clear = found.half_width(math.exp(middle)) < abs(found.value)
        low, high = (low, middle) if is_clear else (middle, high)
    return math.exp(high)


def _by_story(table: Floats, design: Design) -> Floats:
    starts: NDArray[np.int64] = np.cumsum([0, *design[:-1]])
    return np.add.reduceat(table, starts, axis=-1)


def _harmonic_mean(recall: Floats, precision: Floats, protocol: str) -> Floats:
    both = recall + precision
    mean: Floats = 2 * recall * precision / np.where(both == 0, 1, both)
    # Without any recall it is 0, also where nothing was chosen that could have a precision.
    return mean if protocol == PAPER else np.where(recall == 0, 0, mean)
