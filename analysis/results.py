"""`analysis.json`: everything that a table or figure needs, and the counts behind it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from analysis.rates.counts import Counts, StudyCounts, invalid_count_reason
from analysis.rates.metrics import PAPER, Metric, declared
from memreel.common.user_files import read_document, validated
from testbed.disk.files import FORMAT, check_format, json_text
from testbed.disk.outputs import publish
from testbed.migration import migrate_results

ANALYSIS = "analysis.json"
_CORRECTED = " (corrected)"
#: A study of 300 stories by 60 conditions takes 67 MiB.
MAX_RESULTS_MIB = 1024
Number = int | float


def read_analysis_file(path: Path) -> Any:
    """Parse a results file, with a far higher size limit than for hand-written files."""
    return migrate_results(read_document(path, MAX_RESULTS_MIB))


class _Model(BaseModel):
    model_config = ConfigDict(extra="allow")

    def __getitem__(self, key: str) -> Any:
        """Allow dict-style access, so that code written for the JSON works on the model too."""
        return dict(self)[key]


class Interval(_Model):
    """A 95% interval. Its bounds are None where there is too little to resample."""

    lo: float | None = None
    hi: float | None = None


class Difference(Interval):
    diff: float | None

    def lies_within(self, effect: float) -> bool:
        return self.lo is not None and self.hi is not None and max(-self.lo, self.hi) <= effect


class Estimate(Interval):
    value: float


class Correlation(Interval):
    rho: float | None
    n: int


class Mark(_Model):
    paper: str = ""
    holm: str = ""
    holm_p: float | None = None


class Holm(_Model):
    metrics: list[str] = []
    contrasts: int = 0
    n_boot: int | None = None
    alpha: float | None = None


class Condition(_Model):
    title: str | None = None
    #: Set by `--rows`, where it renames a memory at all of its settings.
    memory_title: str | None = Field(default=None, exclude=True)
    memory: str | None = None
    budget: int | None = None
    capacity: int | None = None
    generator: str | None = None
    privileged: bool = False
    #: Its memory added text to some prompts.
    adds_text: bool = False
    imported: bool = False
    shots: int | None = None
    unparsable: int = 0
    #: Black clips are judged like any other. Refused shots are left out in every condition.
    black: int = 0
    refused: int = 0
    #: The settings that differ between the study's conditions, by their command-line keys.
    settings: dict[str, Any] = {}
    #: Names its generator and prompts, where the study has several.
    setup: str | None = None


class Behind(Difference):
    """How far a condition is behind the best of its setup."""

    best: str
    #: The stories needed to show non-inferiority, if it is as good as the best.
    stories_needed: int | None = None


class StoriesNeeded(_Model):
    effect: float
    power: float
    stories: dict[str, dict[str, int | None]]


class Summary(_Model):
    """Rates and their differences from the baselines, by condition and then by metric."""

    point: dict[str, dict[str, float | None]]
    interval: dict[str, dict[str, Interval]] = {}
    diff: dict[str, dict[str, Difference]]
    marks: dict[str, dict[str, Mark]] = {}
    #: By headline metric: the conditions that are not ruled out as the best of their setup, those
    #: that are shown to be within `effect` of it, and each one's gap. None is privileged.
    best: dict[str, list[str]] = {}
    enough: dict[str, list[str]] = {}
    behind: dict[str, dict[str, Behind]] = {}
    stories_needed: StoriesNeeded | None = None
    #: A sum and its number of cases, by condition, story, seed and metric.
    counts: dict[str, dict[str, dict[str, dict[str, tuple[Number, Number]]]]] = {}

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(m for rates in self.point.values() for m in rates))

    def cases(self, condition: str, metric: str) -> list[Number]:
        """Return the metric's number of cases in each story."""
        return [
            sum(cell[metric][1] for cell in seeds.values() if metric in cell)
            for seeds in self.counts.get(condition, {}).values()
        ]


class Corrected(Summary):
    """Prediction-powered rates."""

    judge: str
    probability: float
    #: Numbers of clips.
    drawn: int
    labelled: dict[str, int]


class DifferenceOfDifferences(_Model):
    """A condition's difference from its baseline, minus the same for its counterpart."""

    counterpart: str
    diff: dict[str, Difference]


class Subset(_Model):
    """Paired differences on a subset of the shots."""

    shots: int
    baseline: str | None = None
    diff: dict[str, Difference]


class Threshold(_Model):
    threshold: float | None
    auc: float | None
    positives: int
    negatives: int


class MeasureSummary(_Model):
    settings: dict[str, Any]
    shots: int
    missing: int
    calibration: dict[str, Threshold] = {}
    correlation_with_recall: dict[str, dict[str, Correlation]] = {}


class Agreement(_Model):
    n: int
    agree: float
    kappa: float | None
    yes_judge1: float
    yes_judge2: float


class Agreements(_Model):
    overall: dict[str, Agreement]
    by_condition: dict[str, dict[str, Agreement]]
    auc: float | None


class ChangedConclusion(_Model):
    condition: str
    metric: str
    judge1: Difference
    judge2: Difference


class SecondJudge(Summary):
    judge: str
    #: The first judge on the same shots.
    first: Summary | None = None
    #: Set if no counts were stored, so that a change of baseline could not be applied.
    baseline: str | None = None
    agreement: Agreements
    changed_conclusions: list[ChangedConclusion]


class InterimLook(Difference):
    stories: int


class Sequential(_Model):
    """The early-stopping decision for one pre-specified contrast."""

    condition: str
    metric: str
    looks: list[int]
    #: The significance level of each look's interval.
    level: float
    taken: list[InterimLook]
    differs: bool
    too_few_cases: bool = False
    decision: Literal["stop", "continue"]

    @property
    def advice(self) -> str:
        contrast = f"{self.condition} on {self.metric}"
        if self.decision == "continue":
            stories = self.looks[len(self.taken)]
            state = "has too few cases so far" if self.too_few_cases else "is undecided"
            return f"Continue to {stories} stories (first={stories}): {contrast} {state}."
        stories = self.taken[-1].stories
        if self.too_few_cases:
            return f"Stop: after {stories} stories, {contrast} has too few cases to tell."
        if not self.differs:
            return f"Stop: at the last look, {stories} stories, {contrast} is still undecided."
        caution = (
            " An estimate that stops a study early runs high." if stories < self.looks[-1] else ""
        )
        return f"Stop: {contrast} differs from the baseline after {stories} stories.{caution}"


class Analysis(Summary):
    """One study under one judge. Values go by condition, then by metric."""

    format: int = FORMAT
    judge: str | None = None
    judge_details: dict[str, Any] = {}
    generator: str | None = None
    is_simulated: bool = False
    is_open_loop: bool = False
    conditions: dict[str, Condition]
    options: dict[str, Any] = {}
    #: The protocol behind the intervals. Files from earlier releases always used the paper's.
    protocol: str = PAPER
    baseline: str | None
    #: Each condition's baseline.
    baselines: dict[str, str] = {}
    n_stories: int
    n_boot: int | None = None
    seed: int | None = None
    diff_of_diffs: dict[str, DifferenceOfDifferences] = {}
    #: The differences, with the jackknife's interval.
    jackknife: dict[str, dict[str, Difference]] = {}
    sequential: Sequential | None = None
    #: The share of their references that two conditions have in common.
    overlap: dict[str, dict[str, float]] = {}
    holm: Holm = Holm()
    #: Runs and shots that were missing or unpaired, and so are excluded.
    left_out: list[str] = []
    #: Caveats about the data that is included.
    warnings: list[str] = []
    #: Whether the stories were cut short, and who signed a film's gold.
    remarks: list[str] = []
    #: The metrics that users' own measures declare.
    definitions: dict[str, Metric] = {}
    wilson: dict[str, dict[str, dict[str, tuple[float, float]]]] = {}
    measures: dict[str, MeasureSummary] = {}
    without_unparsable: dict[str, Subset] = {}
    by_reference_count: dict[str, dict[str, Subset]] = {}
    second_judge: SecondJudge | None = None
    corrected: Corrected | None = None
    by_entity: Summary | None = None
    by_history: Summary | None = None
    by_case: Summary | None = None
    cost: Summary | None = None
    #: Each story's data set.
    datasets: dict[str, str] = {}
    by_dataset: dict[str, Summary] = {}
    #: Set in a revisit leaderboard, whose conditions are models and whose stories are scenes.
    suite: str | None = None
    n_clips: int | None = None
    #: By model, the clips in which the camera does not leave and return.
    never_return: dict[str, int] = {}
    #: The clips that have a value, by model and metric; and by metric, those that all models have.
    coverage: dict[str, dict[str, int]] = {}
    paired_clips: dict[str, int] = {}

    @classmethod
    def read(cls, path: str | Path) -> Self:
        document = read_analysis_file(Path(path))
        check_format(document, path)
        return validated(cls, document, path)

    def write(self, path: str | Path, inputs: Sequence[Path] = ()) -> None:
        document = {"format": self.format} | self.model_dump(mode="json", exclude_unset=True)
        publish({Path(path): json_text(document)}, '"n_stories"', inputs)

    def baseline_of(self, condition: str) -> str | None:
        return self.baselines.get(condition)

    def is_baseline(self, condition: str) -> bool:
        return condition == self.baseline or condition in self.baselines.values()

    def metric(self, key: str) -> Metric:
        return self.definitions.get(key) or declared(key)

    def at_its_best(self) -> Self:
        """Return a copy with the label-corrected rates in place of the judge's, if any."""
        if not (corrected := self.corrected):
            return self
        tables = {
            key: {
                name: values | getattr(corrected, key).get(name, {})
                for name, values in getattr(self, key).items()
            }
            for key in ("point", "interval", "diff", "marks")
        }
        counts = {
            name: {
                story: {
                    seed: cell | corrected.counts[name][story][seed] for seed, cell in seeds.items()
                }
                for story, seeds in stories.items()
            }
            for name, stories in self.counts.items()
        }
        labels = {
            key: replace(m, label=f"{m.label.removesuffix(_CORRECTED)}{_CORRECTED}")
            for key in corrected.metrics
            for m in [self.metric(key)]
        }
        updates = {
            "counts": counts,
            **{
                key: getattr(self, key) | getattr(corrected, key)
                for key in ("best", "enough", "behind")
            },
            "definitions": self.definitions | labels,
        }
        return self.model_copy(update=tables | updates)

    def renamed(self, rows: Mapping[str, str | None], columns: Mapping[str, str | None]) -> Self:
        """Return a copy with these titles, restricted to the conditions in `rows` if any."""
        conditions = {
            name: self.conditions[name].model_copy(update={"title": title} if title else {})
            for name, title in rows.items()
        }
        titled = {key: replace(self.metric(key), label=t) for key, t in columns.items() if t}
        return self.model_copy(
            update={
                "conditions": conditions or self.conditions,
                "definitions": self.definitions | titled,
            }
        )

    @property
    def provenance(self) -> str:
        """The generator and judge behind the results, shown with every table and figure."""
        if self.suite:
            return f"{self.suite}."
        generator = f"Generator: {self.generator or 'not recorded'}"
        judge = f"Judge: {self.judge or 'not recorded'}"
        generator += " (a simulator)" if self.is_simulated else ""
        generator += ", open-loop" if self.is_open_loop else ""
        judge += " (an upper bound)" if self.judge_details.get("upper_bound") else ""
        return " ".join([f"{generator}. {judge}.", *self.remarks, *self._faulty_shot_notes()])

    def _faulty_shot_notes(self) -> list[str]:
        notes = []
        for key, title in (("black", "Black clips, counted"), ("refused", "Refused, left out")):
            counts = {self.label(name): facts[key] for name, facts in self.conditions.items()}
            if listed := [f"{count:,} in {name}" for name, count in counts.items() if count]:
                others = ", and none elsewhere" if len(listed) < len(counts) else ""
                notes.append(f"{title}: {', '.join(listed)}{others}.")
        return notes

    @property
    def cautions_on_returns(self) -> list[str]:
        return [
            f"In {count} of {self.n_clips} clips of {name}, the camera does not leave and return, "
            + (
                "so a high score there does not show memory."
                if self.protocol == PAPER
                else "so they have no revisit scores."
            )
            for name, count in self.never_return.items()
        ]

    def label(self, condition: str, title: str | None = None) -> str:
        facts = self.conditions.get(condition, Condition())
        label = title or facts.title or condition
        if facts.privileged:
            label += " (privileged)"
        if facts.adds_text:
            label += " (adds text)"
        if facts.imported:
            label += " (whole system)"
        return label

    @model_validator(mode="after")
    def _validate_counts(self) -> Self:
        for name, stories in self.counts.items():
            for story, seeds in stories.items():
                for metric, pair in (item for cell in seeds.values() for item in cell.items()):
                    if cause := invalid_count_reason(metric, *pair):
                        raise ValueError(f"{metric} of {name} in story {story}: {cause}")
        return self


def counts_in(analysis: Summary) -> StudyCounts:
    return {
        name: {
            story: {seed: Counts(c) for seed, c in seeds.items()}
            for story, seeds in stories.items()
        }
        for name, stories in analysis.counts.items()
    }
