"""Everything in an analysis that follows from its counts, so that it can be worked out again."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from analysis.baselines import choose_baselines, counterparts
from analysis.options import Options
from analysis.rates.counts import Counts, StudyCounts, restricted
from analysis.stats.powered import powered_summary
from analysis.stats.robustness import changed_conclusions
from analysis.stats.sequential import sequential
from analysis.stats.summary import (
    compared,
    differences_of_differences,
    headline_of,
    metrics_in,
    summarise,
)
from stories.errors import MemreelError, some

_BREAKDOWNS = ("by_entity", "by_history", "cost")
_SHOWN = ("point", "interval", "diff", "marks")


def comparison(counts: StudyCounts, facts: Mapping[str, Any], options: Options) -> dict[str, Any]:
    """`facts` has the other keys of an analysis. Sections with counts of their own are redone."""
    conditions = {name: facts["conditions"].get(name, {}) for name in counts}
    baseline, own = choose_baselines(conditions, options.baseline)
    draws, twins = options.draws, counterparts(conditions, baseline, own)
    document = {
        **facts,
        "conditions": conditions,
        "options": asdict(options),
        **summarise(counts, baseline, draws, options.effect, own),
        "diff_of_diffs": differences_of_differences(counts, own, twins, draws),
        "counts": counts,
    }

    def counts_of(section: Mapping[str, Any]) -> StudyCounts:
        return {
            name: {
                story: {seed: Counts(cell) for seed, cell in seeds.items()}
                for story, seeds in section["counts"][name].items()
            }
            for name in counts
        }

    for key in (key for key in _BREAKDOWNS if key in facts):
        document[key] = {"counts": (part := counts_of(facts[key])), **compared(part, own, draws)}
    datasets = facts.get("datasets", {})
    document["by_dataset"] = {
        name: compared(restricted(counts, [s for s in datasets if datasets[s] == name]), own, draws)
        for name in sorted({*datasets.values()})
    }
    if labels := facts.get("corrected"):
        part = counts_of(labels)
        document["corrected"] = {**labels, "counts": part, **powered_summary(part, own)}
    if (second := facts.get("second_judge")) and "counts" in second:
        first, other = (
            {"counts": part}
            | {k: v for k, v in summarise(part, baseline, draws, 1, own).items() if k in _SHOWN}
            for part in (counts_of(second["first"]), counts_of(second))
        )
        changed = {"first": first, "changed_conclusions": changed_conclusions(first, other)}
        document["second_judge"] = {**second, **other, **changed}
    if options.looks:
        document["sequential"] = _sequential(counts, own, options)
    return document


def without_a_baseline(document: Mapping[str, Any]) -> list[str]:
    compared = {document["baseline"], *document["baselines"], *document["baselines"].values()}
    lone = [name for name in document["conditions"] if name not in compared]
    if not (lone and document["baseline"]):
        return []
    return [f"No none has the generator and prompts of {some(lone, 3)}. Name a --baseline."]


def _sequential(
    counts: StudyCounts, baselines: Mapping[str, str], options: Options
) -> dict[str, Any]:
    others, metrics = list(baselines), metrics_in(counts)
    condition, _, metric = (options.contrast or "").rpartition(":")
    if not condition and metric in counts:
        condition, metric = metric, ""
    condition = condition or (others[0] if len(others) == 1 else "")
    metric = metric or headline_of(metrics)[0]
    if condition not in others or metric not in metrics:
        raise MemreelError(
            "--looks decides on one contrast with the baseline, which you chose beforehand. Name "
            f"it as in --contrast {(others or ['CONDITION'])[0]}:{headline_of(metrics)[0]}."
        )
    found = sequential(counts[condition], counts[baselines[condition]], metric, options.looks)
    return {"condition": condition, **found}
