"""Add what was measured to each shot's counts, on the shots that every condition has it for."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from analysis.measures.store import Values, measured_with
from analysis.rates.counts import Counts
from analysis.rates.outcomes import seen_in
from analysis.stats import bootstrap
from analysis.stats.estimates import auc, best_threshold, ranks
from analysis.study import Cell, Study
from stories.errors import MemreelError

_CLIP_SCORES = ("quality", "lpips", "aesthetics")
_MEASURES = ("identity", "same_entity", "views", *_CLIP_SCORES)

#: By condition, cell and shot.
Taken = dict[tuple[str, Cell, int], Values]


def add_measures(study: Study, draws: int) -> dict[str, Any]:
    """Returns each measure's settings, coverage and calibration."""
    found: dict[str, Any] = {}
    for name in _MEASURES:
        settings, taken, missing = _gather(study, name)
        if settings is None:
            continue
        found[name] = {"settings": settings, "shots": len(taken), "missing": missing}
        if name == "identity":
            found[name]["calibration"] = calibration = _calibrate(study, taken)
        for (condition, cell, shot), values in taken.items():
            counts = study.shots[condition][cell][shot].counts
            if name == "identity":
                _add_identity(counts, values, calibration)
            elif name == "same_entity":
                _add_same_entity(counts, values)
            elif name in _CLIP_SCORES:
                counts.update({metric: (score, 1) for metric, score in values.items()})
        if name in _CLIP_SCORES:
            metrics = sorted({metric for values in taken.values() for metric in values})
            found[name]["correlation_with_recall"] = {
                condition: {
                    metric: _spearman(study, condition, metric, draws) for metric in metrics
                }
                for condition in study.shots
            }
    return found


def _gather(study: Study, name: str) -> tuple[Any, Taken, int]:
    files = {
        (condition, cell): measured_with(run, name)
        for condition, cells in study.runs.items()
        for cell, run in cells.items()
    }
    settings = [used for used, _ in files.values() if used is not None]
    if any(used != settings[0] for used in settings):
        raise MemreelError(
            f"The {name} measure was taken with different settings in these runs. "
            f"Run `memreel score measures={name}` over all of them."
        )
    wanted = [
        (c, cell, i) for c in study.shots for cell in study.shots[c] for i in study.shots[c][cell]
    ]
    taken = {
        (condition, cell, shot): files[condition, cell][1][shot]
        for condition, cell, shot in (wanted if settings else [])
        if all(shot in files[other, cell][1] for other in study.shots)
    }
    return settings[0] if settings else None, taken, len(wanted) - len(taken)


def _calibrate(study: Study, taken: Taken) -> dict[str, Any]:
    """Thresholds from the no-memory runs.

    The paper's positives come from one clip, which is too easy. `cross_clip` takes them instead
    from returns in which the judge saw the entity both times.
    """
    samples = [sample for values in taken.values() for sample in values.get("calibration", [])]

    def likenesses(place: bool, same: bool) -> list[float]:
        return [s["similarity"] for s in samples if (s["place"], s["same"]) == (place, same)]

    sets = {
        "crop": (likenesses(False, True), likenesses(False, False)),
        "place": (likenesses(True, True), likenesses(True, False)),
        "cross_clip": (list(_confirmed_returns(study, taken)), likenesses(False, False)),
    }
    return {
        name: {
            "threshold": best_threshold(same, different),
            "auc": bootstrap.rounded(auc(same, different), 4),
            "positives": len(same),
            "negatives": len(different),
        }
        for name, (same, different) in sets.items()
    }


def _confirmed_returns(study: Study, taken: Taken) -> Iterator[float]:
    for (condition, cell, shot), values in taken.items():
        if study.runs[condition][cell].manifest.memory != "none":
            continue
        shots = study.shots[condition][cell]
        for unit in values["units"]:
            verdicts = [shots[i].verdict if i in shots else None for i in (unit["earlier"], shot)]
            confirmed = all(v is not None and unit["entity"] in seen_in(v) for v in verdicts)
            usable = unit["similarity"] is not None and unit["unit"] != "changed"
            if confirmed and usable and not unit["place"]:
                yield unit["similarity"]


def _add_identity(counts: Counts, values: Values, calibration: Mapping[str, Any]) -> None:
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
        if is_main:
            counts.add("identity_coverage", similarity is not None)
            add_consistent("identity_consistent", "crop", similarity)
            add_consistent("identity_consistent_cross_clip", "cross_clip", similarity)
            if similarity is not None:
                add_consistent("identity_consistent_given_both", "crop", similarity)


def _add_same_entity(counts: Counts, values: Values) -> None:
    for unit in values["units"]:
        both_visible = unit["visible_A"] and unit["visible_B"]
        counts.add("same_entity_coverage", both_visible)
        if both_visible:
            counts.add("same_entity", unit["same"])


def _spearman(study: Study, condition: str, metric: str, draws: int) -> dict[str, Any]:
    """Between a clip's score and its recall. The interval resamples stories, with fixed ranks."""
    clips = [
        (story, shot.counts[metric][0], shot.counts["recall"][0] / shot.counts["recall"][1])
        for (story, _), shots in study.shots[condition].items()
        for shot in shots.values()
        if metric in shot.counts and "recall" in shot.counts and not shot.unparsable
    ]
    if not clips:
        return {"rho": None, "lo": None, "hi": None, "n": 0}
    stories, scores, recalls = zip(*clips, strict=True)
    names, story_of = np.unique(stories, return_inverse=True)
    x, y = ranks(scores), ranks(recalls)
    sums = np.stack([np.bincount(story_of, term) for term in (x**0, x, y, x * x, y * y, x * y)])
    design = tuple((str(name), ("",)) for name in names)
    n, sx, sy, sxx, syy, sxy = sums @ bootstrap.weights(design, draws).T
    with np.errstate(invalid="ignore", divide="ignore"):
        rho = (n * sxy - sx * sy) / np.sqrt((n * sxx - sx**2) * (n * syy - sy**2))
    found = bootstrap.difference(np.where(np.isfinite(rho), rho, np.nan), len(names))
    return {"rho": found["diff"], "lo": found["lo"], "hi": found["hi"], "n": len(clips)}
