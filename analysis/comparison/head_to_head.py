"""What one condition gains and costs against another, in a few lines."""

from dataclasses import dataclass

from analysis.results import Analysis, counts_in
from analysis.stats.estimates import stories_needed
from analysis.stats.intervals import ALPHA, Resampled, Resampler
from analysis.stats.summary import headline_of
from stories.errors import pluralise

_TOO_MANY = 10_000


@dataclass(frozen=True)
class Change:
    """A difference in one metric. `verdict` is `gain`, `cost`, `difference` or `undecided`."""

    metric: str
    label: str
    ours: float
    theirs: float
    diff: float
    lo: float | None
    hi: float | None
    verdict: str
    #: Where it is undecided: how many would settle it, if it is as large as it seems.
    stories_needed: int | None

    def __str__(self) -> str:
        bounds = "" if self.lo is None else f" [{self.lo:+.3f}, {self.hi:+.3f}]"
        said = f"{self.label} {self.ours:.3f} against {self.theirs:.3f}, {self.diff:+.3f}{bounds}."
        if self.stories_needed:
            return f"{said} About {self.stories_needed:,} stories would settle it."
        is_slight = self.verdict == "undecided" and self.lo is not None
        return f"{said} It is too slight for more stories to settle." if is_slight else said


@dataclass(frozen=True)
class HeadToHead:
    heading: str
    changes: dict[str, Change]

    def __str__(self) -> str:
        lines = (f"{change.verdict.title() + ':':<12}{change}" for change in self.changes.values())
        return "\n".join([self.heading, *lines])


def head_to_head(results: Analysis, ours: str) -> HeadToHead:
    """Describe a condition against the analysis's baseline."""
    part, theirs = results.corrected or results, str(results.baseline)
    metrics = [*headline_of(part.metrics), *({"stale_look"} & {*part.metrics})]
    counts, resampler = counts_in(part), Resampler()
    rates = [resampler.rates(counts[name], metrics) for name in (ours, theirs)]
    changes = {}
    for key in metrics:
        found, metric = part.diff[ours][key], results.metric(key)
        mine, other = part.point[ours][key], part.point[theirs][key]
        if found.diff is None or mine is None or other is None:
            continue
        verdict, needed = "undecided", None
        if mark := part.marks[ours][key].paper:
            is_gain = (mark == "+") == (metric.better == "higher")
            verdict = "difference" if metric.better is None else "gain" if is_gain else "cost"
        elif found.lo is not None and abs(found.diff) > 1e-4:
            needed = _stories_to_settle((rates[0][key] - rates[1][key]), abs(found.diff))
        changes[key] = Change(
            key, metric.label, mine, other, found.diff, found.lo, found.hi, verdict, needed
        )
    basis = "with 95% intervals" if results.n_stories > 1 else "which gives no interval"
    corrected = f" Corrected with {results.corrected.judge}." if results.corrected else ""
    return HeadToHead(
        f"{results.label(ours)} against {results.label(theirs)}, on "
        f"{pluralise(results.n_stories, 'story')}, {basis}. {results.provenance}{corrected}",
        changes,
    )


def _stories_to_settle(gap: Resampled, effect: float) -> int | None:
    # From the interval's width, which few cases may make wider than the stories' spread would.
    error, stories = gap.half_width(ALPHA) / gap.quantile(ALPHA), len(gap.cases)
    needed = stories_needed(error, stories, effect)
    return max(needed, stories + 1) if needed and needed < _TOO_MANY else None
