"""Calibrate the similarity above which two crops are one entity, and count the resulting rates."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from analysis.measures.base import ShotScore, Values
from analysis.rates.counts import Counts
from analysis.rates.outcomes import seen_in
from analysis.stats import bootstrap
from analysis.stats.estimates import auc, best_threshold


def calibrate(scores: Sequence[ShotScore]) -> dict[str, Any]:
    """Set the thresholds from the runs without a memory.

    The paper's positives come from one clip, which is too easy. `cross_clip` takes them instead
    from returns in which the judge saw the entity both times.
    """
    samples = [sample for shot in scores for sample in shot.values.get("calibration", [])]

    def similarities(place: bool, same: bool) -> list[float]:
        return [s["similarity"] for s in samples if (s["place"], s["same"]) == (place, same)]

    sets = {
        "crop": (similarities(False, True), similarities(False, False)),
        "place": (similarities(True, True), similarities(True, False)),
        "cross_clip": (list(_confirmed_returns(scores)), similarities(False, False)),
    }
    return {
        name: {
            "threshold": best_threshold(same, different),
            "auc": bootstrap.rounded(auc(same, different)),
            "positives": len(same),
            "negatives": len(different),
        }
        for name, (same, different) in sets.items()
    }


def _confirmed_returns(scores: Sequence[ShotScore]) -> Iterator[float]:
    for shot in scores:
        if shot.run.manifest.memory == "none":
            for unit in shot.values["units"]:
                verdicts = [shot.verdicts.get(index) for index in (unit["earlier"], shot.shot)]
                confirmed = all(v is not None and unit["entity"] in seen_in(v) for v in verdicts)
                usable = unit["similarity"] is not None and unit["unit"] != "changed"
                if confirmed and usable and not unit["place"]:
                    yield unit["similarity"]


def add_identity(
    counts: Counts, values: Values, calibration: Mapping[str, Any], misses_are_zero: bool
) -> None:
    """Count a shot's returns. A miss is one that was not found in both of its clips."""

    def add_consistent(metric: str, threshold_name: str, similarity: float | None) -> None:
        if (threshold := calibration[threshold_name]["threshold"]) is not None:
            counts.add(metric, similarity is not None and similarity >= threshold)

    means = {"main": "identity_similarity", "gap0": "identity_similarity_gap0"}
    for unit in values["units"]:
        similarity, is_main = unit["similarity"], unit["unit"] == "main"
        if unit["place"]:
            if is_main:
                counts.add("place_similarity", similarity)
                add_consistent("place_consistent", "place", similarity)
            continue
        if similarity is not None:
            counts.add(means.get(unit["unit"], "stale_look_similarity"), similarity)
        elif misses_are_zero and unit["unit"] in means:
            # Not for a stale look, where 0 is the best score.
            counts.add(means[unit["unit"]], 0)
        if is_main:
            counts.add("identity_coverage", similarity is not None)
            add_consistent("identity_consistent", "crop", similarity)
            add_consistent("identity_consistent_cross_clip", "cross_clip", similarity)
            if similarity is not None:
                add_consistent("identity_consistent_given_both", "crop", similarity)
