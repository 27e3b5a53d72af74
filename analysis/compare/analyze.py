"""Build an `Analysis` from saved runs or from counts."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from analysis.compare import robustness
from analysis.compare.breakdowns import breakdowns
from analysis.compare.caveats import caveats, without_partial_counts
from analysis.compare.correction import correction
from analysis.compare.from_counts import comparison, missing_baseline_warnings
from analysis.compare.options import Options
from analysis.compare.remarks import cut_notes, draft_notes, gold_notes, truncation_notes
from analysis.compare.shared_references import chose_alike, selection_overlap
from analysis.judges.verdicts import choose_judge, judge_labels, sample_labels
from analysis.measure_files import measure_names
from analysis.pairing.baselines import setup_titles, setups
from analysis.pairing.measured import measure_summaries, with_measures
from analysis.pairing.merge import distinct_runs, distinct_stories
from analysis.pairing.paired import NO_JUDGE, Paired, Pairing, by_condition, pair_up, paired_counts
from analysis.pairing.swept import swept_settings
from analysis.pairing.unparsable import without_unparsable
from analysis.rates.counts import filter_stories, read_counts
from analysis.rates.metrics import PAPER, ZERO_IF_NOT_FOUND
from analysis.results import Analysis, counts_in
from analysis.stats.intervals import Resampler
from analysis.stats.summary import headline_of, metrics_in
from memreel.common.errors import MemreelError, short_list
from testbed.store.find import MissingRun, RunInventory
from testbed.store.records import BLACK

_JUDGE_OPTIONS = ("judge", "second_judge", "correct_with")


def analyse_counts(path: Path, overrides: Mapping[str, Any]) -> Analysis:
    """Analyse a counts CSV, or redo an `analysis.json` with its saved options as defaults."""
    if path.suffix.lower() == ".json":
        return _reanalyse(path, overrides)
    options, counts = Options(**overrides), read_counts(path)
    counts = {
        name: counts[name]
        for name in _select_conditions(list(counts), options.conditions, options.without)
    }
    counts, left_out = paired_counts(counts, options.shared)
    facts: dict[str, Any] = {
        "judge": None,
        "generator": None,
        "conditions": {},
        "left_out": left_out,
    }
    return Analysis.model_validate(comparison(counts, facts, options))


def _reanalyse(path: Path, overrides: Mapping[str, Any]) -> Analysis:
    previous = Analysis.read(path)
    if not (counts := counts_in(previous)):
        raise MemreelError(f"{path} holds no counts. Give an analysis.json or a counts CSV.")
    saved = {
        f.name: previous.options[f.name] for f in fields(Options) if f.name in previous.options
    }
    for key in _JUDGE_OPTIONS:
        if overrides.get(key) and not str(saved.get(key)).startswith(overrides[key]):
            raise MemreelError(f"{path} has no verdicts. To choose a judge, analyse the study.")
    names = _select_conditions(
        list(counts), overrides.get("conditions", ()), overrides.get("without", ())
    )
    is_narrowed = bool(overrides.get("conditions") or overrides.get("without"))
    if is_narrowed and saved.get("baseline") not in names:
        saved["baseline"] = None
    if is_narrowed and "looks" not in overrides:
        # The saved looks may be for a contrast that has been filtered out.
        saved |= {"looks": (), "contrast": None}
    facts = previous.model_dump(exclude_unset=True, exclude={"sequential"})
    # Sections that cannot be recomputed from counts record their original baseline.
    for name, part in facts.get("without_unparsable", {}).items():
        for subset in (part, *facts.get("by_reference_count", {}).get(name, {}).values()):
            subset.setdefault("baseline", previous.baseline)
    if (second := facts.get("second_judge")) and "counts" not in second:
        second.setdefault("baseline", previous.baseline)
    for key in facts.keys() & {"without_unparsable", "by_reference_count", "overlap"}:
        facts[key] = {name: part for name, part in facts[key].items() if name in names}
    options = Options(**{**saved, "protocol": previous.protocol, **overrides})
    if options.protocol != previous.protocol and any(
        c.unparsable for c in previous.conditions.values()
    ):
        raise MemreelError(
            f"{path} holds counts of unparsable replies, which the protocols treat differently. "
            "To change the protocol, analyse the study."
        )
    if options.protocol != previous.protocol and {*ZERO_IF_NOT_FOUND} & {*previous.metrics}:
        raise MemreelError(
            f"{path} holds identity scores, which the protocols count differently. "
            "To change the protocol, analyse the study."
        )
    return Analysis.model_validate(comparison({n: counts[n] for n in names}, facts, options))


def paired_runs(saved: RunInventory, options: Options) -> Paired:
    """Return the paired shots, with their verdicts and measure scores."""
    return with_measures(_pair_verdicts(saved, options), options.protocol)


def _pair_verdicts(saved: RunInventory, options: Options) -> Paired:
    available = {run.manifest.condition for run in saved.runs}
    # A condition may have crashed before it saved anything.
    available |= {a.name.split("/")[0] for a in saved.absent} & {*options.without}
    names = _select_conditions(sorted(available), options.conditions, options.without)
    runs = [run for run in saved.runs if run.manifest.condition in names]
    absent = [a for a in saved.absent if not options.conditions or a.name.split("/")[0] in names]
    absent = [a for a in absent if a.name.split("/")[0] not in options.without]
    # A condition without shots is reported as absent, and does not block the analysis.
    if started := {run.manifest.condition for run in runs if run.records}:
        absent += [MissingRun(name, "has no shots") for name in names if name not in started]
        runs = [run for run in runs if run.manifest.condition in started]
    trusted = options.correct_with and choose_judge(runs, options.correct_with, "--correct-with")
    is_only_measured = any(map(measure_names, runs)) and not (options.judge or judge_labels(runs))
    label = (
        NO_JUDGE.label if is_only_measured else choose_judge(runs, options.judge, besides=trusted)
    )
    runs, copies = distinct_stories(distinct_runs(runs, label))
    absent = [a for a in absent if a.name not in set(map(repr, runs))] + copies
    memories = {run.manifest.condition: run.manifest.memory for run in runs}
    # If every setup has its own `none` baseline, setups may differ in generator and prompts.
    is_self_contained = options.baseline is None and all(
        {memories[name] for name in group} > {"none"} for group in setups(by_condition(runs))
    )
    compare = [*options.compare, *(("generator", "prompts") if is_self_contained else ())]
    study = pair_up(runs, label, Pairing(options.shared, frozenset(compare)), absent)
    if options.conditions:
        order = [name for name in names if name in study.runs]
        study = replace(
            study, runs={n: study.runs[n] for n in order}, shots={n: study.shots[n] for n in order}
        )
    return without_partial_counts(study if options.protocol == PAPER else without_unparsable(study))


def analyse_runs(saved: RunInventory, options: Options, study: Paired | None = None) -> Analysis:
    study = study or paired_runs(saved, options)
    options = replace(options, judge=study.judge.label or None)
    facts = _study_metadata(study, resampler := Resampler(options.protocol, options.draws))
    warnings = facts["warnings"]
    if options.second_judge:
        label = choose_judge(saved.runs, options.second_judge, "--second-judge")
        options = replace(options, second_judge=label)
        second = _pair_verdicts(saved, replace(options, judge=label, correct_with=None))
        warnings += [warning for warning in caveats(second) if warning not in warnings]
        facts["second_judge"] = _compare_judges(study, second)
    if options.correct_with:
        label = choose_judge(saved.runs, options.correct_with, "--correct-with")
        # Save the full label, since a prefix could later match another judge too.
        options = replace(options, correct_with=label)
        facts["corrected"], correction_warnings = correction(study, label)
        warnings += correction_warnings
    elif samples := [s for s in sample_labels(saved.runs) if s != study.judge.label]:
        warnings.append(f"A sample is labelled, and is not used. Add --correct-with {samples[-1]}.")
    if not metrics_in(counts := study.all_counts()):
        reason = study.notes[0] if study.notes else "Without gold, try measures=[quality]."
        raise MemreelError(f"No metric could be computed for these runs. {reason}")
    document = comparison(counts, facts, options)
    warnings += missing_baseline_warnings(document)
    return Analysis.model_validate(document | _subset_contrasts(study, document, resampler))


def _study_metadata(study: Paired, resampler: Resampler) -> dict[str, Any]:
    warnings, conditions = caveats(study), condition_facts(study)
    measures = measure_summaries(study, resampler)
    warnings += [
        f"{measure['missing']:,} shots lack the {name} measure in some condition."
        for name, measure in measures.items()
        if measure["missing"]
    ]
    generators = [facts["generator"] for facts in conditions.values() if not facts["imported"]]
    overlap = selection_overlap(study)
    pairs = ((a, b) for a in overlap for b in overlap if a < b and overlap[a][b] == 1)
    if identical := [
        f"{a} and {b}"
        for a, b in pairs
        if conditions[a]["setup"] == conditions[b]["setup"] and chose_alike(study, a, b)
    ]:
        warnings.append(
            f"These chose the same references in every shot: {short_list(identical, 3)}."
        )
    runs = [run for runs in study.runs.values() for run in runs.values()]
    golds = {run.manifest.story: gold for run in runs if (gold := run.story.gold) and gold.dataset}
    return {
        "overlap": overlap,
        "is_open_loop": any(run.manifest.declared.is_open_loop for run in runs),
        "judge": study.judge.name,
        "judge_details": study.judge.model_dump(exclude_none=True),
        "generator": ", ".join(dict.fromkeys(generators)) or "imported",
        "conditions": conditions,
        "left_out": study.left_out,
        "warnings": warnings,
        "remarks": [
            *truncation_notes(runs),
            *cut_notes(runs),
            *gold_notes(runs),
            *draft_notes(runs),
        ],
        "is_simulated": any(run.manifest.declared.is_simulator for run in runs),
        "definitions": study.definitions,
        "measures": measures,
        "datasets": {story: gold.dataset for story, gold in golds.items()},
        **{name: {"counts": counts} for name, counts in breakdowns(study).items()},
    }


def _select_conditions(
    available: Sequence[str], requested: Sequence[str], without: Sequence[str]
) -> list[str]:
    if unknown := [name for name in (*requested, *without) if name not in available]:
        raise MemreelError(f"There is no condition {unknown[0]}. Use {short_list(available, 12)}.")
    if not (chosen := [name for name in requested or available if name not in without]):
        raise MemreelError("--without leaves no condition. Name fewer.")
    return chosen


def condition_facts(study: Paired) -> dict[str, dict[str, Any]]:
    first_runs = {name: next(iter(runs.values())) for name, runs in study.runs.items()}
    swept = swept_settings(list(first_runs.values()))
    settings, groups = {name: swept[run] for name, run in first_runs.items()}, setups(study.runs)
    titles = setup_titles(groups, settings) if len(groups) > 1 else {}
    facts = {}
    for name, run in first_runs.items():
        shots = [shot for cell in study.shots[name].values() for shot in cell.values()]
        records = [record for cell_run in study.runs[name].values() for record in cell_run.records]
        facts[name] = {
            **run.manifest.model_dump(
                include={"memory", "budget", "capacity", "privileged", "imported"}
            ),
            "generator": run.manifest.generator_title,
            "shots": len(shots),
            "unparsable": sum(shot.unparsable for shot in shots) + study.unparsable_in(name),
            "adds_text": any(record.text for record in records),
            "black": sum(BLACK in record.flags for record in records),
            "refused": sum(record.is_refused for record in records),
            "settings": settings[name],
            "setup": titles.get(name),
        }
    return facts


def _subset_contrasts(
    study: Paired, document: Mapping[str, Any], resampler: Resampler
) -> dict[str, Any]:
    metrics = headline_of(metrics_in(document["counts"]))
    arms = {
        name: (study, name, baseline, metrics, resampler)
        for name, baseline in document["baselines"].items()
    }
    return {
        "without_unparsable": {
            name: robustness.without_unparsable(*arm)
            for name, arm in arms.items()
            if resampler.protocol == PAPER
        },
        "by_reference_count": {
            name: robustness.by_reference_count(*arm)
            for name, arm in arms.items()
            if not document["conditions"][name]["imported"]
        },
    }


def _compare_judges(first: Paired, second: Paired) -> dict[str, Any]:
    """Return both judges' counts on the shots that both have scored."""

    def in_both(cell: tuple[str, str], shot: int) -> bool:
        return all(shot in next(iter(s.shots.values())).get(cell, ()) for s in (first, second))

    stories = set.intersection(
        *({story for story, _ in next(iter(s.runs.values()))} for s in (first, second))
    )
    if not stories:
        raise MemreelError("The two judges have scored no story in common.")
    first_counts, second_counts = (
        filter_stories({name: study.counts(name, in_both) for name in study.shots}, stories)
        for study in (first, second)
    )
    return {
        "judge": second.judge.label,
        "first": {"counts": first_counts},
        "counts": second_counts,
        "agreement": robustness.judge_agreement(first, second),
    }
