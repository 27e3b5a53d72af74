"""Small estimators beside the bootstrap."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import scipy

from analysis.stats.bootstrap import rounded


@cache
def wilson(hits: float, total: float) -> tuple[float, float]:
    low, high = scipy.stats.binomtest(round(hits), round(total)).proportion_ci(method="wilson")
    return low, high


def agreement(pairs: Sequence[tuple[bool, bool]]) -> dict[str, float | None]:
    """Compare two judges' yes and no on the same entries, with Cohen's kappa."""
    parts = (
        {"n": count, "agree": first == second, "yes_judge1": first, "yes_judge2": second}
        for (first, second), count in Counter(pairs).items()
    )
    return pooled_agreement(list(parts))


def pooled_agreement(parts: Sequence[Mapping[str, float]]) -> dict[str, float | None]:
    count = sum(part["n"] for part in parts)
    agree, first_yes, second_yes = (
        sum(part["n"] * part[key] for part in parts) / count
        for key in ("agree", "yes_judge1", "yes_judge2")
    )
    chance = first_yes * second_yes + (1 - first_yes) * (1 - second_yes)
    return {
        "n": count,
        "agree": rounded(agree),
        "kappa": rounded((agree - chance) / (1 - chance)) if chance < 1 else None,
        "yes_judge1": rounded(first_yes),
        "yes_judge2": rounded(second_yes),
    }


def auc(positives: Sequence[float], negatives: Sequence[float]) -> float | None:
    if not positives or not negatives:
        return None
    above = scipy.stats.mannwhitneyu(positives, negatives, method="asymptotic").statistic
    return float(above / (len(positives) * len(negatives)))


def best_threshold(positives: Sequence[float], negatives: Sequence[float]) -> float | None:
    """Return the lowest threshold that maximises the true minus the false positive rate."""
    if not positives or not negatives:
        return None
    candidates = np.unique([*positives, *negatives])
    # In whole numbers, so that ties are exact.
    missed = np.searchsorted(np.sort(positives), candidates) * len(negatives)
    rejected = np.searchsorted(np.sort(negatives), candidates) * len(positives)
    return float(candidates[(rejected - missed).argmax()])
