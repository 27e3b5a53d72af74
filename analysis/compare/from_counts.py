"""The parts of an analysis that depend only on its counts, and so can be recomputed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from analysis.compare.options import Options
from analysis.compare.robustness import changed_conclusions
from analysis.pairing.baselines import choose_baselines, counterparts
from analysis.rates.counts import Counts, StudyCounts, filter_stories
from analysis.rates.metrics import MEMREEL, Metric
from analysis.stats.bootstrap import SEED
from analysis.stats.intervals import Resampler
from analysis.stats.sequential import sequential
from analysis.stats.summary import Comparison, headline_of, metrics_in
from memreel.common.errors import MemreelError, short_list

_BREAKDOWNS = ("by_entity", "by_history", "by_case", "cost")


def comparison(counts: StudyCounts, facts: Mapping[str, Any], options: Options) -> dict[str, Any]:
    """Compute an analysis from its counts. `facts` supplies its other keys."""
    conditions = {name: facts["conditions"].get(name, {}) for name in counts}
    baseline, baselines = choose_baselines(conditions, options.baseline)
    definitions = {
        key: Metric(**metric) if isinstance(metric, dict) else metric
        for key, metric in facts.get("definitions", {}).items()
    }
    resampler = Resampler(options.protocol, options.draws, definitions)
    overall = Comparison(counts, baselines, resampler)
    groups = _ranking_groups(conditions)
    document = {
        **facts,
        "conditions": conditions,
        "options": asdict(options),
        "protocol": options.protocol,
        "baseline": baseline,
        "baselines": dict(baselines),
        "n_stories": len(next(iter(counts.values()))),
        "n_boot": options.draws,
        "seed": SEED,
        **overall.summary(with_holm=True),
        **overall.side_results(counterparts(conditions, baseline, baselines)),
        **overall.stories_needed(options.effect),
        **overall.compare_with_best(groups, options.effect),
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

    def summary(part: StudyCounts, with_holm: bool = False) -> dict[str, Any]:
        return Comparison(part, baselines, resampler).summary(with_holm)

    for key in _BREAKDOWNS:
        if key in facts:
            document[key] = {"counts": (part := counts_of(facts[key])), **summary(part)}
    datasets = facts.get("datasets", {})
    document["by_dataset"] = {
        name: summary(filter_stories(counts, [s for s in datasets if datasets[s] == name]))
        for name in sorted({*datasets.values()})
    }
    if labels := facts.get("corrected"):
        part = counts_of(labels)
        # The paper's protocol defines no interval for corrected rates.
        sample_resampler = replace(resampler, protocol=MEMREEL)
        corrected = Comparison(part, baselines, sample_resampler, _labelled_shares(document))
        corrected_results = corrected.summary() | corrected.stories_needed(options.effect)
        corrected_results |= corrected.compare_with_best(groups, options.effect)
        document["corrected"] = {**labels, "counts": part, **corrected_results}
    if (second := facts.get("second_judge")) and "counts" in second:
        first, other = (
            {"counts": part} | summary(part, with_holm=True)
            for part in (counts_of(second["first"]), counts_of(second))
        )
        changed = {"first": first, "changed_conclusions": changed_conclusions(first, other)}
        document["second_judge"] = {**second, **other, **changed}
    if options.looks:
        document["sequential"] = _run_sequential_test(document, baselines, options, resampler)
    return document


def _ranking_groups(conditions: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """Group the conditions that may be ranked together, leaving out privileged ones."""
    groups = defaultdict(list)
    for name, facts in conditions.items():
        if not facts.get("privileged"):
            groups[facts.get("setup"), bool(facts.get("imported"))].append(name)
    return list(groups.values())


def _labelled_shares(document: Mapping[str, Any]) -> dict[str, float]:
    """Return the labelled fraction of each condition's clips, or 1 without a correction."""
    conditions = document["conditions"]
    if not (labels := document.get("corrected")):
        return dict.fromkeys(conditions, 1)
    if sum(labels["labelled"].values()) == labels["drawn"]:
        return dict.fromkeys(conditions, labels["probability"])
    return {name: labels["labelled"][name] / facts["shots"] for name, facts in conditions.items()}


def missing_baseline_warnings(document: Mapping[str, Any]) -> list[str]:
    compared = {document["baseline"], *document["baselines"], *document["baselines"].values()}
    unmatched = [name for name in document["conditions"] if name not in compared]
    if not (unmatched and document["baseline"]):
        return []
    return [
        f"No none has the generator and prompts of {short_list(unmatched, 3)}. Name a --baseline."
    ]


def _run_sequential_test(
    document: Mapping[str, Any],
    baselines: Mapping[str, str],
    options: Options,
    resampler: Resampler,
) -> dict[str, Any]:
    """Decide whether the study can stop, on the corrected counts where there are any."""
    corrected = document.get("corrected") or {}
    counts = corrected.get("counts", document["counts"])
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
    decision = sequential(
        counts[condition],
        counts[baselines[condition]],
        metric,
        options.looks,
        resampler,
        min(_labelled_shares(document)[name] for name in (condition, baselines[condition])),
    )
    return {"condition": condition, **decision}
