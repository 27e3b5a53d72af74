"""Means per model with their coverage, and paired intervals between models."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from analysis.pairing.baselines import choose_baselines
from analysis.pairing.paired import common_units
from analysis.rates.counts import Counts
from analysis.rates.metrics import MEMREEL, PAPER
from analysis.results import Analysis
from analysis.revisit.compute import REVISION
from analysis.revisit.results import ModelResults
from analysis.stats import bootstrap, marks
from analysis.stats.intervals import Resampler
from analysis.tables.layout import Cell, Table, interval_notes
from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from testbed.disk.files import FORMAT

SUITE_TITLES = {"memobench": "MemoBench", "loop": "WorldAtlas memory loop"}
_MEAN_NOTES = (
    "Means over the clips that every model has a value for, of those that have the metric at all.",
    "Means over each model's own clips, which may differ.",
)


def leaderboard(
    models: Sequence[ModelResults], baseline: str | None = None, protocol: str = MEMREEL
) -> dict[str, Any]:
    """Build the frozen leaderboard, which `memreel tables` also reads."""
    warnings = _check_comparable(models)
    if protocol != PAPER:
        models = [model.without_false_revisits() for model in models]
    by_name = {model.model: model for model in models}
    if baseline is not None and baseline not in by_name:
        raise MemreelError(f"There is no model {baseline}. Use {short_list(by_name, 12)}.")
    # A study's videos are exported as `<condition>_seed<N>`.
    facts = {name: {"memory": name.partition("_")[0]} for name in by_name}
    no_memory = (name for name in by_name if facts[name]["memory"] == "none")
    base = by_name[choose_baselines(facts, baseline)[0] or next(no_memory, models[0].model)]
    columns = list(dict.fromkeys(column for model in models for column in model.ranked))
    groups = {clip.id: clip.group for model in models for clip in model.clips}
    numbers = {name: {c: model.numbers(c) for c in columns} for name, model in by_name.items()}
    measured = {
        clip for by_column in numbers.values() for scores in by_column.values() for clip in scores
    }
    common = {
        c: common_units({name: by_column[c] for name, by_column in numbers.items()})
        for c in columns
    }
    paired = {
        name: {
            c: {clip: scores[clip] for clip in scores if clip in common[c]}
            for c, scores in by_column.items()
        }
        for name, by_column in numbers.items()
    }
    diff = {
        name: {
            c: _paired_difference(
                paired[name][c], paired[base.model][c], groups, Resampler(protocol)
            )
            for c in columns
        }
        for name in by_name
        if name != base.model
    }
    return {
        "format": FORMAT,
        "protocol": protocol,
        "suite": SUITE_TITLES[base.suite],
        "baseline": base.model,
        "n_stories": len({groups[clip] for clip in measured}),
        "n_boot": bootstrap.DRAWS,
        "conditions": {name: {} for name in by_name},
        "point": {
            name: {
                c: bootstrap.rounded(fmean(scores.values())) if scores else None
                for c, scores in by_column.items()
            }
            # As published, each model's mean is over whatever clips it has.
            for name, by_column in (numbers if protocol == PAPER else paired).items()
        },
        "paired_clips": {column: len(clips) for column, clips in common.items()},
        "n_clips": len(groups),
        "coverage": {
            n: {c: len(scores) for c, scores in by_column.items()}
            for n, by_column in numbers.items()
        },
        "never_return": {
            name: count
            for name, model in by_name.items()
            if (count := sum(c.never_returns for c in model.clips))
        },
        "warnings": warnings,
        "diff": diff,
        "marks": {
            n: {c: {"paper": _significance_mark(d, protocol)} for c, d in by_column.items()}
            for n, by_column in diff.items()
        },
    }


def _check_comparable(models: Sequence[ModelResults]) -> list[str]:
    """Reject results that were measured differently. Return the warnings for every table."""
    warnings = []
    if len({model.suite for model in models}) > 1:
        raise MemreelError("These results come from both suites. Make a leaderboard for each.")
    revisions = {model.revision for model in models if model.revision}
    if older := [m.model for m in models if m.revision and m.revision < REVISION]:
        message = f"The results of {short_list(older)} are from before a correction of the metrics."
        message += " Repeat their commands, which measure only what it changed."
        if len(revisions) > 1:
            raise MemreelError(message)
        warn(message)
        warnings.append(message)
    elif len(revisions) > 1:
        raise MemreelError("These results follow different revisions of the metrics. Repeat them.")
    names = [model.model for model in models]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise MemreelError(f"Two results are called {duplicates[0]}. Repeat one with --name.")
    seen: dict[tuple[str, Any], tuple[str, Mapping[str, Any]]] = {}
    for model in models:
        for role, identity in model.backbones.items():
            other, other_identity = seen.setdefault(
                (role, identity.get("model")), (model.model, identity)
            )
            if other_identity != identity:
                raise MemreelError(
                    f"{other} and {model.model} were measured with different settings or revisions "
                    f"of models.{role}. Repeat one of them."
                )
    return warnings


def _paired_difference(
    scores: Mapping[str, float],
    baseline_scores: Mapping[str, float],
    groups: Mapping[str, str],
    resampler: Resampler,
) -> dict[str, Any]:
    """Compare two models on their paired clips. A group takes the place of a story."""
    gaps: dict[str, dict[str, Counts]] = defaultdict(lambda: {"": Counts()})
    shared = sorted(scores.keys() & baseline_scores.keys())
    for clip in shared:
        gaps[groups[clip]][""].add("gap", scores[clip] - baseline_scores[clip])
    if not shared:
        return {"diff": None, "lo": None, "hi": None, "clips": 0, "groups": 0}
    # Scores have various scales, so do not clip their intervals as if they were rates.
    gap = replace(resampler.rates(gaps, ["gap"])["gap"], limits=(-math.inf, math.inf))
    return resampler.difference(gap) | {"clips": len(shared), "groups": len(gaps)}


def _significance_mark(diff: Mapping[str, Any], protocol: str) -> str:
    is_enough = protocol != PAPER or diff["groups"] >= marks.PAPER_MIN_STORIES
    return marks.mark_of(diff["lo"], diff["hi"]) if is_enough else ""


def leaderboard_tables(document: Mapping[str, Any]) -> dict[str, Table]:
    """Lay out a row per metric, since there are many more metrics than models."""
    results = Analysis.model_validate(document)

    def means(column: str) -> list[Cell]:
        pairs = ((results.point[n][column], results.coverage[n][column]) for n in results.point)
        return [Cell(value) for pair in pairs for value in pair]

    def differences(column: str) -> list[Cell]:
        cells = []
        for name, by_column in results.diff.items():
            difference, mark = by_column[column], results.marks[name][column].paper
            clips, scenes = map(document["diff"][name][column].get, ("clips", "groups"))
            cells += [Cell(difference if clips else None, mark), Cell(clips), Cell(scenes)]
        return cells

    def table(header: Sequence[str], cells: Any, note: str) -> Table:
        rows = [(column, cells(column)) for column in results.metrics]
        notes = [note, *results.cautions_on_returns, *results.warnings]
        return Table(["Metric", *header], [rows], notes, results.provenance)

    covered = f"Clips of {results.n_clips}"
    tables = {
        results.provenance.rstrip("."): table(
            [title for name in results.point for title in (name, covered)],
            means,
            f"{_MEAN_NOTES[results.protocol == PAPER]} Only LPIPS is better when lower.",
        )
    }
    if results.diff:
        tables[f"Paired differences from {results.baseline}"] = table(
            [title for name in results.diff for title in (f"Δ {name}", "Clips in all", "Scenes")],
            differences,
            " ".join(interval_notes(results, str(results.baseline))),
        )
    return tables
