"""The base class of measures, which compute values per shot and define how they aggregate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from analysis.rates.counts import Counts
from analysis.rates.metrics import Metric
from testbed import Run
from testbed.judge import Verdict

Values = dict[str, Any]


@dataclass(frozen=True)
class ShotScore:
    """One shot's saved measure values, as loaded for analysis."""

    run: Run
    shot: int
    values: Values
    #: The verdicts on its run's clips, by shot.
    verdicts: Mapping[int, Verdict | None]
    #: What the shot adds to each metric.
    counts: Counts = field(default_factory=Counts)


class Measure:
    """A base for measures, of which only `measure` is required. Values are saved with each run."""

    #: Labels, definitions and directions for the tables.
    metrics: Sequence[Metric] = ()

    def measure(self, run: Run, shot: int) -> Values:
        """Return JSON about one shot. It may look back at earlier ones."""
        raise NotImplementedError

    def counts(self, values: Values) -> Mapping[str, tuple[float, float]]:
        """Return a sum and its number of cases, by metric. By default each number is one case."""
        return numbers_in(values)

    def _drafted_cast(self, run: Run) -> Values | None:
        """Return the cast that stands in for a run's gold. It is saved with the values."""
        return None

    @classmethod
    def _pool(cls, scores: Sequence[ShotScore], protocol: str) -> dict[str, Any]:
        """Add the counts that depend on the whole study, and return any calibrated thresholds.

        Only for built-in measures, since the analysis runs no code that a study names.
        """
        return {}


def numbers_in(values: Any) -> Counts:
    named = values.items() if isinstance(values, dict) else [("value", values)]
    return Counts({key: (value + 0, 1) for key, value in named if isinstance(value, int | float)})
