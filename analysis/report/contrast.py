"""Choose the pair of shots that best shows how a condition differs from its baseline."""

import math
from collections.abc import Mapping

from analysis.report.shots import Judged
from analysis.results import Analysis
from analysis.stats.summary import headline_of
from testbed import Run


def contrasts(
    runs: Mapping[str, Run], judged: Judged, results: Analysis
) -> dict[str, tuple[float, int]]:
    """Return by condition the size of its largest difference in one story, and that shot.

    A difference counts only in the direction that the whole study shows.
    """
    largest = {}
    for name, baseline in results.baselines.items():
        if not (name in runs and baseline in runs):
            continue
        shots, baseline_shots = (judged.counted.get(runs[n], {}) for n in (name, baseline))
        signs = {
            metric: math.copysign(1, diff)
            for metric in headline_of(results.metrics)
            if (diff := results.diff[name][metric].diff)
        }
        sizes = {
            shot: sum(
                sign * _excess(shots[shot].counts[metric], baseline_shots[shot].counts[metric])
                for metric, sign in signs.items()
                if metric in shots[shot].counts and metric in baseline_shots[shot].counts
            )
            for shot in sorted(shots.keys() & baseline_shots.keys())
        }
        if sizes and sizes[shot := max(sizes, key=sizes.__getitem__)] > 0:
            largest[name] = round(sizes[shot], 4), shot
    return largest


def _excess(counts: tuple[float, float], baseline: tuple[float, float]) -> float:
    """Return the hits beyond those that the baseline's rate would give."""
    return counts[0] - baseline[0] * counts[1] / baseline[1] if baseline[1] else 0
