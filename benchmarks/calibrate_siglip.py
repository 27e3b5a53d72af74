"""Set the `siglip` judge's thresholds on half of the stories, and test it on the other half.

python -m benchmarks.calibrate_siglip DIR     (runs scored by both `exact` and `siglip`)
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from analysis.judges.roster import roles
from analysis.judges.verdicts import choose_judge, read_verdicts
from analysis.stats.estimates import agreement, auc, best_threshold
from testbed import Run, find_runs


@dataclass(frozen=True)
class _Entry:
    is_place: bool
    required: bool
    truth: bool
    cosine: float


def _entries(runs: Sequence[Run]) -> Iterator[_Entry]:
    for run in runs:
        exact, siglip = (
            read_verdicts(run, choose_judge([run], name)) for name in ("exact", "siglip")
        )
        gold = run.story.gold
        assert exact and siglip and gold
        for subject, verdict in siglip.by_subject.items():
            required = roles(gold, gold.segments[subject.shot]).required
            for eid, answer in verdict.answers.items():
                is_place = gold.entities[eid].kind == "location"
                used = siglip.judge.settings["place_threshold" if is_place else "threshold"]
                truth = bool(exact.by_subject[subject].answers[eid].present)
                yield _Entry(is_place, eid in required, truth, (answer.score or 0) + used)


def main(folder: str) -> None:
    runs = find_runs(folder)
    stories = sorted({run.manifest.story for run in runs})
    tuning = stories[: len(stories) // 2]
    calibration = list(_entries([run for run in runs if run.manifest.story in tuning]))
    held_out = list(_entries([run for run in runs if run.manifest.story not in tuning]))

    def threshold(is_place: bool) -> float:
        entries = [entry for entry in calibration if entry.is_place == is_place]
        split = ([e.cosine for e in entries if e.truth == truth] for truth in (True, False))
        return round(best_threshold(*split) or 0, 3)

    thresholds = {is_place: threshold(is_place) for is_place in (False, True)}
    print(f"Calibrated on {', '.join(tuning)}")
    print(f"threshold {thresholds[False]}, place_threshold {thresholds[True]}")
    for name, entries in {
        "all entries": held_out,
        "people and things": [entry for entry in held_out if not entry.is_place],
        "required people and things": [e for e in held_out if e.required and not e.is_place],
        "places": [entry for entry in held_out if entry.is_place],
    }.items():
        margins = [(e.truth, e.cosine - thresholds[e.is_place]) for e in entries]
        area = auc(*([m for truth, m in margins if truth == side] for side in (True, False)))
        scores = agreement([(truth, margin >= 0) for truth, margin in margins])
        print(f"Held out, {name}: AUC {area or 0:.3f}, {scores}")


if __name__ == "__main__":
    main(sys.argv[1])
