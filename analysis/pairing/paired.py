"""Pair saved shots across conditions. Anything unpaired is reported, never averaged over."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from analysis.judges.verdicts import JudgeInfo, read_verdicts
from analysis.rates.counts import Counts, StudyCounts
from analysis.rates.metrics import Metric
from analysis.rates.scored import Rosters, ScoredShot, scored_shots, unjudged_shot
from memreel.common.errors import MemreelError, short_list
from testbed import Run
from testbed.identity import BUILT_IN
from testbed.store.find import UNREADABLE, MissingRun

#: A story and a seed: the unit that conditions are paired on.
Cell = tuple[str, str]
Unit = TypeVar("Unit")
NO_JUDGE = JudgeInfo(name="none", label="")
# These differ between the stories of one condition.
_PER_STORY_KEYS = (
    "story",
    "seed",
    "pictures",
    "route",
    "continued",
    "memory.plan",
    "generator.film",
    "generator.clips",
)


@dataclass(frozen=True)
class Pairing:
    #: Leave out whatever is not common to all conditions, instead of refusing.
    shared: bool = False
    #: `generator`, `prompts` or `pictures`: meant to differ between conditions.
    compare: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Paired:
    judge: JudgeInfo
    runs: Mapping[str, Mapping[Cell, Run]]
    #: By condition, cell and shot. Every condition has the same cells and shots.
    shots: Mapping[str, Mapping[Cell, Mapping[int, ScoredShot]]]
    left_out: Sequence[str]
    #: By condition and cell: the `parse_errors` counts of each shot excluded as unparsable.
    unread: Mapping[str, Mapping[Cell, Sequence[Counts]]] = field(default_factory=dict)
    #: Why some counts were dropped.
    notes: Sequence[str] = ()
    #: Each measure's settings, coverage and calibration.
    measures: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: The metrics that each measure added, and those that users' own measures declare.
    measured: Mapping[str, Sequence[str]] = field(default_factory=dict)
    definitions: Mapping[str, Metric] = field(default_factory=dict)

    def copy_counts(self) -> "Paired":
        """Return a copy whose shots' counts can be changed."""
        shots = {
            name: {
                cell: {i: replace(shot, counts=Counts(shot.counts)) for i, shot in by_index.items()}
                for cell, by_index in cells.items()
            }
            for name, cells in self.shots.items()
        }
        return replace(self, shots=shots)

    def unparsable_in(self, condition: str) -> int:
        cells = self.unread.get(condition, {}).values()
        return sum(counts["parse_errors"][0] > 0 for cell in cells for counts in cell)

    def counts(
        self, condition: str, keep: Callable[[Cell, int], bool] = lambda cell, shot: True
    ) -> dict[str, dict[str, Counts]]:
        by_story: dict[str, dict[str, Counts]] = defaultdict(dict)
        for cell, shots in self.shots[condition].items():
            selected = (shot.counts for index, shot in shots.items() if keep(cell, index))
            by_story[cell[0]][cell[1]] = Counts.pooled(
                [*selected, *self.unread.get(condition, {}).get(cell, ())]
            )
        return dict(by_story)

    def all_counts(self) -> StudyCounts:
        return {condition: self.counts(condition) for condition in self.shots}

    def pool_counts(self, count_shot: Callable[[Run, int, ScoredShot], Counts]) -> StudyCounts:
        """Pool the counts that `count_shot` returns for each shot, instead of the stored ones."""
        counts: StudyCounts = {condition: {} for condition in self.shots}
        for condition, cells in self.shots.items():
            for (story, seed), shots in cells.items():
                run = self.runs[condition][story, seed]
                pooled = Counts.pooled(
                    count_shot(run, index, shot) for index, shot in shots.items()
                )
                counts[condition].setdefault(story, {})[seed] = pooled
        return counts


def by_condition(runs: Sequence[Run]) -> dict[str, dict[Cell, Run]]:
    """Group runs, with the baseline first, whole systems last, and budgets rising."""

    def order(run: Run) -> tuple[object, ...]:
        m = run.manifest
        return (
            m.imported,
            m.memory != "none",
            m.memory,
            m.budget,
            m.capacity or math.inf,
            m.condition,
            m.story,
            m.seed,
        )

    grouped: dict[str, dict[Cell, Run]] = defaultdict(dict)
    for run in sorted(runs, key=order):
        cell = run.manifest.story, str(run.manifest.seed)
        existing = grouped[run.manifest.condition].setdefault(cell, run)
        if existing is not run:
            raise MemreelError(
                f"{existing.folder} and {run.folder} are both {run}. Name one study."
            )
    return dict(grouped)


def generator_note(runs: Collection[Run]) -> str:
    generators = ", ".join(dict.fromkeys(run.manifest.generator_title for run in runs))
    simulator = " (a simulator)" if any(run.manifest.declared.is_simulator for run in runs) else ""
    return f"Generator: {generators}{simulator}."


def provenance(runs: Collection[Run], judge: str) -> str:
    return f"{generator_note(runs)} Judge: {judge}."


def pair_up(
    runs: Sequence[Run], label: str, pairing: Pairing, absent: Sequence[MissingRun] = ()
) -> Paired:
    """Pair the shots that every condition has. Under `NO_JUDGE`, only measures can count."""
    usable = [run for run in runs if run.story.gold or label == NO_JUDGE.label]
    reasons = {a.name: a.why for a in absent} | {
        repr(r): "has no gold" for r in runs if r not in usable
    }
    grouped = by_condition(usable)
    if not grouped:
        raise MemreelError("These stories have no gold, so there is nothing to analyse.")
    for condition in grouped.values():
        _check_uniform(list(condition.values()))
    verdicts = {run: read_verdicts(run, label) for c in grouped.values() for run in c.values()}
    files = {
        (v.judge.origin, v.judge.content): run
        for run, v in verdicts.items()
        if v and v.judge.origin
    }
    # Earlier releases stored no content hash.
    if (
        len({origin for origin, _ in files}) > 1
        or len({content for _, content in files} - {None}) > 1
    ):
        raise MemreelError(
            f"Judge {label} read different files, or different versions of one, in "
            f"{short_list(run.folder for run in files.values())}. Score the whole study with each."
        )
    rosters: Rosters = {}
    scored = {run: scored_shots(run, v, rosters) if v else {} for run, v in verdicts.items()}

    if label == NO_JUDGE.label:
        scored = {run: {record.shot: unjudged_shot() for record in run.records} for run in usable}

    problems: list[str] = []
    is_unpaired = False
    common: dict[Cell, set[int]] = {}
    for cell in sorted({cell for condition in grouped.values() for cell in condition}):
        present = [condition[cell] for condition in grouped.values() if cell in condition]
        missing = [f"{n}/{cell[0]}/seed_{cell[1]}" for n, c in grouped.items() if cell not in c]
        fatal = [f"{name} {reasons.get(name, 'is missing')}" for name in missing]
        fatal += mismatches(present, pairing)
        if "pictures" not in pairing.compare:
            fatal += _picture_mismatches(present)
        gaps = [*fatal, *_incomplete_runs(present, scored, label)]
        problems += gaps
        # An unreadable run does not block the rest of the study.
        is_unpaired |= len(gaps) > sum(reasons.get(name) == UNREADABLE for name in missing)
        shots = set.intersection(*(set(scored[run]) for run in present))
        if refused := shots & {r.shot for run in present for r in run.records if r.is_refused}:
            shots -= refused
            problems.append(
                f"{cell[0]}, shot {short_list(sorted(refused))}, was refused by the generator"
            )
        if shots and not fatal:
            common[cell] = shots
    problems = list(dict.fromkeys([*problems, *(f"{name} {why}" for name, why in reasons.items())]))
    if not common or (is_unpaired and not pairing.shared):
        remedy = (
            "Finish and score them, leave a condition out with --without NAME, or analyse the "
            "common part with --shared"
        )
        remedy = remedy if common else "No shot is common to all conditions; try --without NAME"
        raise MemreelError(f"These runs are not paired: {_format_problems(problems)}. {remedy}.")
    return Paired(
        next((v.judge for v in verdicts.values() if v), NO_JUDGE),
        {name: {cell: condition[cell] for cell in common} for name, condition in grouped.items()},
        {
            name: {
                cell: {shot: scored[condition[cell]][shot] for shot in sorted(shots)}
                for cell, shots in common.items()
            }
            for name, condition in grouped.items()
        },
        problems,
    )


def _format_problems(problems: Sequence[str]) -> str:
    more = f"; and {len(problems) - 3} more" if len(problems) > 3 else ""
    return "; ".join(problems[:3]) + more


def _check_uniform(runs: Sequence[Run]) -> None:
    for run in runs[1:]:
        for key, first, other in run.manifest.full_identity.differences(
            runs[0].manifest.full_identity
        ):
            if key not in _PER_STORY_KEYS:
                raise MemreelError(
                    f"One condition mixes settings: {key} is {first} in {runs[0]} and {other} in "
                    f"{run}. Move one of them away, or repeat it with overwrite=true."
                )
    # Runs that share a code hash used the same memory, or versions verified to select alike.
    versions: list[set[str]] = []
    for run in runs:
        if hashes := {d for d in run.manifest.code.get("memory", ()) if not d.startswith(BUILT_IN)}:
            disjoint = [version for version in versions if not version & hashes]
            versions = [
                *disjoint,
                hashes.union(*(version for version in versions if version & hashes)),
            ]
    if len(versions) > 1:
        raise MemreelError(
            f"Condition {runs[0].manifest.condition} mixes two versions of its memory's code. "
            "Repeat its rollout with all of its stories, to check whether both versions select "
            "the same references."
        )


def mismatches(runs: Sequence[Run], pairing: Pairing) -> Iterator[str]:
    first = runs[0]
    for run in runs[1:]:
        if run.story.gold_hash != first.story.gold_hash:
            yield f"{run} has other story gold than {first}"
        elif run.story.text_hash != first.story.text_hash and "prompts" not in pairing.compare:
            yield f"{run} has another story text than {first} (--compare prompts allows it)"
        # An imported system has its own generator, and tables list it separately.
        if "generator" not in pairing.compare and not run.manifest.imported:
            if run.story.continued != first.story.continued:
                yield f"{run} has other cuts than {first} (--compare generator allows it)"
            differences = first.manifest.full_identity.differences(
                run.manifest.full_identity, "generator."
            )
            if differences:
                key, value, other = differences[0]
                yield (
                    f"{run} has another generator than {first}: {key} is {value}, not {other} "
                    "(--compare generator allows it)"
                )


def _picture_mismatches(runs: Sequence[Run]) -> Iterator[str]:
    """Report runs with different pictures, unless their names show a sweep of `pictures`."""
    first_seen: dict[object, tuple[Run, str | None]] = {}
    for run in (run for run in runs if not run.manifest.imported):
        manifest, story = run.manifest, run.story
        swept = str(manifest.config.get("pictures")) if "_pictures-" in manifest.condition else None
        hashes = {"given": story.pictures_hash if story.given else None} if manifest.budget else {}
        # `none` is given no picture, but its likeness is measured against the story's.
        hashes |= {"own": story.pictures_hash} if story.pictures else {}
        for kind, pictures_hash in hashes.items():
            first, first_hash = first_seen.setdefault((swept, kind), (run, pictures_hash))
            if pictures_hash != first_hash:
                yield f"{run} has other pictures than {first} (--compare pictures allows it)"


def common_units(units_by_condition: Mapping[str, Collection[Unit]]) -> set[Unit]:
    """Return the units that are shared by all conditions that have any.

    A score is compared on these only. Otherwise a condition would gain by lacking it on hard units.
    """
    nonempty = [set(units) for units in units_by_condition.values() if units]
    return set.intersection(*nonempty) if nonempty else set()


def _incomplete_runs(
    runs: Sequence[Run], scored: Mapping[Run, Mapping[int, ScoredShot]], label: str
) -> Iterator[str]:
    longest = max(runs, key=lambda run: len(run.records))
    for run in runs:
        done, planned = len(run.records), run.manifest.shots_planned
        if not run.finished:
            yield f"{run} is unfinished, with {done} of {planned} shots"
        elif done < len(longest.records):
            yield f"{run} has {done} shots and {longest} has {len(longest.records)}"
        if len(scored[run]) < done:
            yield f"{run} has {done - len(scored[run])} shots that judge {label} has not scored"


def paired_counts(counts: StudyCounts, shared: bool) -> tuple[StudyCounts, list[str]]:
    """Require that every condition of a counts file has every story, seed and metric."""

    def rows(name: str) -> set[tuple[str, str, str]]:
        return {
            (story, seed, metric)
            for story, seeds in counts[name].items()
            for seed, cell in seeds.items()
            for metric in cell
        }

    # A metric that a condition lacks entirely is shown as missing. A partial gap is an error.
    missing, all_rows = [], set().union(*map(rows, counts))
    for name in counts:
        present = rows(name)
        metrics, cells = {row[2] for row in present}, {row[:2] for row in present}
        absent = sorted(all_rows - present)
        missing += [(name, *row) for row in absent if row[2] in metrics or row[:2] not in cells]
    problems = [
        f"{name} lacks {metric} for story {story}" + (f", seed {seed}" if seed else "")
        for name, story, seed, metric in missing
    ]
    if problems and not shared:
        raise MemreelError(
            f"These counts are not paired: {_format_problems(problems)}. Add the rows "
            "(0 of 0 where there was no case), or analyse the common part with --shared."
        )
    dropped = {(story, seed) for _, story, seed, _ in missing}
    paired: StudyCounts = {name: {} for name in counts}
    for name, stories in counts.items():
        for story, seeds in stories.items():
            if common := {seed: c for seed, c in seeds.items() if (story, seed) not in dropped}:
                paired[name][story] = common
    if not all(paired.values()):
        raise MemreelError(f"No story is common to the conditions {short_list(counts)}.")
    return paired, problems
