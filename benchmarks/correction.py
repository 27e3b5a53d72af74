"""Simulate correcting, with a labelled sample, a judge whose errors differ between conditions.

python -m benchmarks.correction
"""

import numpy as np

from analysis.compare.correction import corrected
from analysis.judges.samples import systematic_sample
from analysis.rates.counts import Counts, StudyCounts
from analysis.stats.intervals import Resampler
from analysis.stats.summary import Comparison

STORIES, SHOTS, TRUE_GAIN = 30, 94, 0.1
#: By condition: the true recall, and the judge's false negative and false positive rates.
_CONDITIONS = {"none": (0.65, 0.16, 0.03), "memory": (0.65 + TRUE_GAIN, 0.08, 0.06)}


def simulate_study(labels: int, rng: np.random.Generator) -> StudyCounts:
    """Simulate a study with `labels` labelled clips in each condition."""
    cast = rng.integers(1, 4, (STORIES, SHOTS))
    level = rng.normal(0, 0.06, (STORIES, 1))
    counts: StudyCounts = {}
    for name, (recall, miss_rate, false_alarm_rate) in _CONDITIONS.items():
        present = rng.binomial(
            cast, (recall + level + rng.normal(0, 0.035, level.shape)).clip(0, 1)
        )
        # Errors are correlated within a clip, which is the harder case.
        noise = rng.random(cast.shape)
        detected = np.where(
            noise < miss_rate, 0, np.where(noise > 1 - false_alarm_rate, cast, present)
        )
        drawn = np.zeros(cast.size, bool)
        start = int(rng.integers(cast.size))
        drawn[rng.permutation(cast.size)[systematic_sample(cast.size, labels, start)]] = True
        counts[name] = {}
        for story, is_labelled in enumerate(drawn.reshape(cast.shape)):
            rest, judged, labelled = (
                Counts(recall=(int(hits[story, part].sum()), int(cast[story, part].sum())))
                for hits, part in (
                    (detected, ~is_labelled),
                    (detected, is_labelled),
                    (present, is_labelled),
                )
            )
            adjusted = corrected(judged, labelled, labels / cast.size) if labels else {}
            counts[name][f"{story:02d}"] = {"": Counts.pooled([rest, adjusted])}
    return counts


def coverage(labels: int, studies: int) -> tuple[float, float, float]:
    """Return the coverage of the gain and of the baseline's rate, and the gain's mean CI width."""
    rng, gain_covered, rate_covered, width = np.random.default_rng(0), 0, 0, 0.0
    for _ in range(studies):
        counts, share = simulate_study(labels, rng), labels / (STORIES * SHOTS) or 1
        comparison = Comparison(
            counts, {"memory": "none"}, Resampler(), dict.fromkeys(counts, share)
        )
        summary = comparison.summary()
        gain, level = summary["diff"]["memory"]["recall"], summary["interval"]["none"]["recall"]
        gain_covered += gain["lo"] <= TRUE_GAIN <= gain["hi"]
        rate_covered += level["lo"] <= _CONDITIONS["none"][0] <= level["hi"]
        width += gain["hi"] - gain["lo"]
    return gain_covered / studies, rate_covered / studies, width / studies


if __name__ == "__main__":
    for count in (0, 25, 50, 100, 200, 400, 800):
        shares = coverage(count, 4000)
        print(
            "{:>3} clips a condition: gain {:.1%}, rate {:.1%}, width {:.3f}".format(count, *shares)
        )
