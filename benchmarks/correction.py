"""By simulation: what labels on a sample do for a judge whose errors differ between conditions.

python -m benchmarks.correction
"""

import numpy as np

from analysis.compare.correction import corrected
from analysis.judges.samples import positions_drawn
from analysis.rates.counts import Counts, StudyCounts
from analysis.stats.intervals import Resampler
from analysis.stats.summary import Comparison

STORIES, SHOTS, TRUE_GAIN = 30, 94, 0.1
#: By condition: the true recall, and how often the judge misses what is there or sees what is not.
_CONDITIONS = {"none": (0.65, 0.16, 0.03), "memory": (0.65 + TRUE_GAIN, 0.08, 0.06)}


def simulated(labels: int, random: np.random.Generator) -> StudyCounts:
    """With this many labelled clips in each condition."""
    cast = random.integers(1, 4, (STORIES, SHOTS))
    level = random.normal(0, 0.06, (STORIES, 1))
    counts: StudyCounts = {}
    for name, (recall, missing, imagining) in _CONDITIONS.items():
        there = random.binomial(
            cast, (recall + level + random.normal(0, 0.035, level.shape)).clip(0, 1)
        )
        # A judge errs about a whole clip at once, which is the harder case.
        luck = random.random(cast.shape)
        seen = np.where(luck < missing, 0, np.where(luck > 1 - imagining, cast, there))
        drawn = np.zeros(cast.size, bool)
        start = int(random.integers(cast.size))
        drawn[random.permutation(cast.size)[positions_drawn(cast.size, labels, start)]] = True
        counts[name] = {}
        for story, own in enumerate(drawn.reshape(cast.shape)):
            rest, judged, labelled = (
                Counts(recall=(int(hits[story, part].sum()), int(cast[story, part].sum())))
                for hits, part in ((seen, ~own), (seen, own), (there, own))
            )
            mended = corrected(judged, labelled, labels / cast.size) if labels else {}
            counts[name][f"{story:02d}"] = {"": Counts.pooled([rest, mended])}
    return counts


def coverage(labels: int, studies: int) -> tuple[float, float, float]:
    """Of the gain's interval, of the baseline's own, and the mean width of the gain's."""
    random, held, held_level, width = np.random.default_rng(0), 0, 0, 0.0
    for _ in range(studies):
        counts, share = simulated(labels, random), labels / (STORIES * SHOTS) or 1
        comparison = Comparison(
            counts, {"memory": "none"}, Resampler(), dict.fromkeys(counts, share)
        )
        found = comparison.summary()
        gain, level = found["diff"]["memory"]["recall"], found["interval"]["none"]["recall"]
        held += gain["lo"] <= TRUE_GAIN <= gain["hi"]
        held_level += level["lo"] <= _CONDITIONS["none"][0] <= level["hi"]
        width += gain["hi"] - gain["lo"]
    return held / studies, held_level / studies, width / studies


if __name__ == "__main__":
    for count in (0, 25, 50, 100, 200, 400, 800):
        shares = coverage(count, 4000)
        print(
            "{:>3} clips a condition: gain {:.1%}, rate {:.1%}, width {:.3f}".format(count, *shares)
        )
