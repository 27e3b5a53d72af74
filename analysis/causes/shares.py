"""Each stage's share of a condition's failures, with an interval over stories."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Sized
from dataclasses import asdict
from typing import Any

from analysis.causes.attribution import NOT_ATTRIBUTED, STAGES, UNRESOLVED, Cause
from analysis.pairing.paired import by_condition, provenance
from analysis.rates.counts import Counts
from analysis.rates.metrics import MEMREEL
from analysis.stats.bootstrap import rounded
from analysis.stats.intervals import Resampler
from testbed import Run
from testbed.disk.files import FORMAT
from testbed.store.find import MissingRun

ATTRIBUTION = "attribution.json"


def shares(
    causes: Mapping[Run, Sequence[Cause]],
    scored: Mapping[Run, Sized],
    absent: Sequence[MissingRun],
    judge: str,
    second: str | None,
) -> dict[str, Any]:
    conditions = by_condition(list(causes))
    return {
        "format": FORMAT,
        "protocol": MEMREEL,
        "provenance": provenance(causes, judge),
        "judge": judge,
        "second_judge": second,
        "n_stories": len({run.manifest.story for run in causes}),
        "incomplete": [
            f"{run} ({len(scored[run])} of {run.manifest.shots_planned} shots)"
            for run in causes
            if len(scored[run]) < run.manifest.shots_planned
        ]
        + [str(run) for run in absent],
        "shares": {
            failure: {
                name: _condition_shares(
                    {run: causes[run] for run in runs.values()}, failure, bool(second)
                )
                for name, runs in conditions.items()
            }
            for failure in STAGES
        },
        "failures": {
            repr(run): [asdict(cause) for cause in run_causes] for run, run_causes in causes.items()
        },
    }


def _condition_shares(
    causes: Mapping[Run, Sequence[Cause]], failure: str, has_second: bool
) -> dict[str, Any]:
    cells: dict[str, dict[str, Counts]] = defaultdict(dict)
    all_stages = []
    for run, run_causes in causes.items():
        stages = [cause.stage for cause in run_causes if cause.failure == failure]
        resolved = len(stages) - stages.count(UNRESOLVED) - stages.count(NOT_ATTRIBUTED)
        counts = Counts({stage: (stages.count(stage), resolved) for stage in STAGES[failure]})
        if not has_second:
            del counts["judge"]
        cells[run.manifest.story][str(run.manifest.seed)] = counts
        all_stages += stages
    resampler = Resampler()
    estimates = {
        stage: {
            "count": all_stages.count(stage),
            "value": rounded(share.value),
            **resampler.interval(share),
        }
        for stage, share in resampler.rates(cells, STAGES[failure]).items()
    }
    undecided = {stage: all_stages.count(stage) for stage in (UNRESOLVED, NOT_ATTRIBUTED)}
    return {"failures": len(all_stages), **undecided, "stages": estimates}
