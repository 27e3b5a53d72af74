"""What one condition gains and costs against another, in a few lines."""

from dataclasses import dataclass

from analysis.rates.metrics import PAPER
from analysis.results import Analysis
from analysis.stats.marks import PAPER_MIN_STORIES
from analysis.stats.power import POWER
from memreel.common.errors import pluralise


@dataclass(frozen=True)
class MetricChange:
    """A difference in one metric.

    `verdict` is `gain`, `cost`, `difference`, `no difference` or `undecided`.
    """

    metric: str
    label: str
    ours: float
    theirs: float
    diff: float
    lo: float | None
    hi: float | None
    verdict: str
    #: Where it is undecided: how many stories would detect a difference of `effect`.
    stories_needed: int | None
    effect: float

    def __str__(self) -> str:
        bounds = "" if self.lo is None else f" [{self.lo:+.3f}, {self.hi:+.3f}]"
        text = f"{self.label} {self.ours:.3f} against {self.theirs:.3f}, {self.diff:+.3f}{bounds}."
        if self.stories_needed:
            text += f" Detecting {self.effect:g} takes about {self.stories_needed:,} stories"
            return f"{text}, at power {POWER}."
        return f"{text} It is within {self.effect:g}." if self.verdict == "no difference" else text


@dataclass(frozen=True)
class HeadToHead:
    heading: str
    changes: dict[str, MetricChange]

    def __str__(self) -> str:
        lines = (f"{c.verdict.capitalize() + ':':<15}{c}" for c in self.changes.values())
        return "\n".join([self.heading, *lines])


def changes_of(results: Analysis, condition: str) -> dict[str, MetricChange]:
    """Compare a condition with its baseline, in each leading metric that both have cases of."""
    part, baseline = results.corrected or results, str(results.baseline_of(condition))
    assert part.stories_needed
    effect, needed = part.stories_needed.effect, part.stories_needed.stories[condition]
    is_too_narrow = results.protocol == PAPER and results.n_stories < PAPER_MIN_STORIES
    changes = {}
    for key in needed:
        difference, metric = part.diff[condition][key], results.metric(key)
        rate, baseline_rate = part.point[condition][key], part.point[baseline][key]
        if difference.diff is None or rate is None or baseline_rate is None:
            continue
        verdict = "undecided"
        if mark := part.marks[condition][key].paper:
            is_gain = (mark == "+") == (metric.better == "higher")
            verdict = "difference" if metric.better is None else "gain" if is_gain else "cost"
        elif difference.lies_within(effect) and not is_too_narrow:
            verdict = "no difference"
        stories = needed[key] if verdict == "undecided" else None
        changes[key] = MetricChange(
            key,
            metric.label,
            rate,
            baseline_rate,
            difference.diff,
            difference.lo,
            difference.hi,
            verdict,
            stories,
            effect,
        )
    return changes


def head_to_head(results: Analysis, condition: str) -> HeadToHead:
    baseline = str(results.baseline_of(condition))
    basis = "with 95% intervals" if results.n_stories > 1 else "which gives no interval"
    corrected = f" Corrected with {results.corrected.judge}." if results.corrected else ""
    return HeadToHead(
        f"{results.label(condition)} against {results.label(baseline)}, on "
        f"{pluralise(results.n_stories, 'story')}, {basis}. {results.provenance}{corrected}",
        changes_of(results, condition),
    )
