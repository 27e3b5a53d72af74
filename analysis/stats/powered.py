"""Prediction-powered rates: a judge's counts, corrected by labels on a random sample."""

from collections.abc import Mapping
from typing import Any

from analysis.rates.counts import Counts, StudyCounts
from analysis.stats.jackknife import jackknife
from analysis.stats.summary import jackknifed, metrics_in


def corrected(judged: Counts, labelled: Counts, probability: float) -> Counts:
    """Each sum f becomes f + (y - f) / π, which is right on average whatever the judge's errors."""
    counts = Counts(judged)
    for part, weight in ((labelled, 1 / probability), (judged, -1 / probability)):
        for metric, (hits, total) in part.items():
            counts.add(metric, weight * hits, weight * total)
    return counts


def powered_summary(counts: StudyCounts, baselines: Mapping[str, str]) -> dict[str, Any]:
    """Each story has its own labels, so the spread between stories holds the sample's too."""
    metrics = metrics_in(counts)
    own = {
        name: {m: found.interval() for m, found in jackknife(cells, None, metrics).items()}
        for name, cells in counts.items()
    }
    return {
        "point": {name: {m: by[m].pop("diff") for m in by} for name, by in own.items()},
        "interval": own,
        "diff": jackknifed(counts, baselines),
    }
