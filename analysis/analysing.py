"""From saved runs, or from counts, to an `Analysis`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from analysis.caveats import caveats
from analysis.judges.verdicts import choose_judge
from analysis.measures.pooling import add_measures
from analysis.overlap import selection_overlap
from analysis.pairing import Paired, Pairing, pair_up, paired_counts
from analysis.rates.counts import StudyCounts, read_counts
from analysis.results import Analysis, counts_in
from analysis.stats import robustness
from analysis.stats.bootstrap import DRAWS
from analysis.stats.sequential import sequential
from analysis.stats.summary import headline_of, metrics_in, summarise
from stories.errors import MemreelError, some
from testbed.finding import Found

MAX_DRAWS = 200_000
_NO_MEMORY = ("none", "no_memory")


@dataclass(frozen=True)
class Options:
    baseline: str | None = None
    judge: str | None = None
    second_judge: str | None = None
    conditions: Sequence[str] = ()
    shared: bool = False
    compare: Sequence[str] = ()
    draws: int = DRAWS
    effect: float = 0.05
    #: The numbers of stories at which to decide whether to go on.
    looks: Sequence[int] = ()
    #: What the looks are for, as CONDITION:METRIC.
    contrast: str | None = None

    def __post_init__(self) -> None:
        if not 40 <= self.draws <= MAX_DRAWS:
            raise MemreelError(f"--draws must lie between 40 and {MAX_DRAWS:,}.")
        if list(self.looks) != sorted({n for n in self.looks if 3 <= n <= 1000}):
            raise MemreelError("--looks takes rising numbers of stories from 3 on, as in 10,20,30.")
        if not 0 < self.effect <= 1:
            raise MemreelError("--effect is a difference of rates: give more than 0, up to 1.")


def analyse_counts(path: Path, options: Options) -> Analysis:
    """From a counts CSV, or again from the counts in an `analysis.json`."""
    facts: dict[str, Any] = {"judge": None, "generator": None, "conditions": {}, "left_out": []}
    if path.suffix.lower() == ".json":
        frozen = Analysis.read(path)
        if not (counts := counts_in(frozen)):
            raise MemreelError(f"{path} holds no counts. Give an analysis.json or a counts CSV.")
        kept = {*facts, "judge_details", "is_simulated", "is_open_loop", "warnings", "definitions"}
        facts |= frozen.model_dump(include=kept, exclude_unset=True)
    else:
        counts = read_counts(path)
    counts = {name: counts[name] for name in _chosen(list(counts), options.conditions)}
    if path.suffix.lower() != ".json":
        counts, facts["left_out"] = paired_counts(counts, options.shared)
    return Analysis.model_validate(_document(counts, facts, options))


def paired_runs(found: Found, options: Options) -> Paired:
    names = _chosen(sorted({run.manifest.condition for run in found.runs}), options.conditions)
    runs = [run for run in found.runs if run.manifest.condition in names]
    absent = [a for a in found.absent if not options.conditions or a.name.split("/")[0] in names]
    pairing = Pairing(options.shared, frozenset(options.compare))
    return pair_up(runs, choose_judge(runs, options.judge), pairing, absent)


def analyse_runs(found: Found, options: Options) -> Analysis:
    study = paired_runs(found, options)
    options, warnings = replace(options, judge=study.judge.label), caveats(study)
    conditions = {name: _facts(study, name) for name in study.runs}
    measures, definitions = add_measures(study, options.draws)
    warnings += [
        f"{measure['missing']:,} shots lack the {name} measure in some condition."
        for name, measure in measures.items()
        if measure["missing"]
    ]
    own = [facts["generator"] for facts in conditions.values() if not facts["imported"]]
    overlap = selection_overlap(study)
    if twins := [f"{a} and {b}" for a in overlap for b in overlap if a < b and overlap[a][b] == 1]:
        warnings.append(f"These chose the same references in every shot: {some(twins, 3)}.")
    declared = [run.manifest.declared for runs in study.runs.values() for run in runs.values()]
    facts = {
        "overlap": overlap,
        "is_open_loop": any(parts.is_open_loop for parts in declared),
        "judge": study.judge.name,
        "judge_details": study.judge.model_dump(exclude_none=True),
        "generator": ", ".join(dict.fromkeys(own)) or "imported",
        "conditions": conditions,
        "left_out": study.left_out,
        "warnings": warnings,
        "is_simulated": any(parts.is_simulator for parts in declared),
        "definitions": definitions,
        "measures": measures,
    }
    document = _document(study.all_counts(), facts, options)
    document |= _parts(study, document)
    if options.second_judge:
        label = choose_judge(found.runs, options.second_judge, "--second-judge")
        second = paired_runs(found, replace(options, judge=label))
        warnings += [warning for warning in caveats(second) if warning not in warnings]
        document["second_judge"] = _second_opinion(study, second, document)
    return Analysis.model_validate(document)


def _document(counts: StudyCounts, facts: Mapping[str, Any], options: Options) -> dict[str, Any]:
    conditions = {name: facts["conditions"].get(name, {}) for name in counts}
    baseline = _baseline(conditions, options.baseline)
    looks = {"sequential": _sequential(counts, baseline, options)} if options.looks else {}
    return {
        **facts,
        **looks,
        "conditions": conditions,
        "options": asdict(options),
        **summarise(counts, baseline, options.draws, options.effect),
        "counts": counts,
    }


def _sequential(counts: StudyCounts, baseline: str | None, options: Options) -> dict[str, Any]:
    others, metrics = [name for name in counts if name != baseline], metrics_in(counts)
    condition, _, metric = (options.contrast or "").rpartition(":")
    if not condition and metric in counts:
        condition, metric = metric, ""
    condition = condition or (others[0] if len(others) == 1 else "")
    metric = metric or headline_of(metrics)[0]
    if baseline is None or condition not in others or metric not in metrics:
        raise MemreelError(
            "--looks decides on one contrast with the baseline, which you chose beforehand. Name "
            f"it as in --contrast {(others or ['CONDITION'])[0]}:{headline_of(metrics)[0]}."
        )
    found = sequential(counts[condition], counts[baseline], metric, options.looks)
    return {"condition": condition, **found}


def _chosen(known: Sequence[str], wanted: Sequence[str]) -> Sequence[str]:
    if unknown := [name for name in wanted if name not in known]:
        raise MemreelError(f"There is no condition {unknown[0]}. Use {some(known, 12)}.")
    return wanted or known


def _baseline(conditions: Mapping[str, Mapping[str, Any]], wanted: str | None) -> str | None:
    """By its name, or by its memory where only one condition has it."""
    names = _NO_MEMORY if wanted is None or wanted in _NO_MEMORY else (wanted.casefold(),)
    if wanted in conditions:
        return wanted
    by_name = [name for name in conditions if name.casefold() in names]
    by_memory = [name for name, facts in conditions.items() if facts.get("memory") in names]
    for matches in (by_name, by_memory):
        if len(matches) == 1:
            return matches[0]
    if wanted is not None:
        raise MemreelError(
            f"The baseline {wanted} is not one condition. Use {some(conditions, 12)}."
        )
    return None


def _facts(study: Paired, condition: str) -> dict[str, Any]:
    manifest = next(iter(study.runs[condition].values())).manifest
    shots = [shot for cell in study.shots[condition].values() for shot in cell.values()]
    return {
        **manifest.model_dump(include={"memory", "budget", "privileged", "imported"}),
        "generator": manifest.generator_title,
        "shots": len(shots),
        "unparsable": sum(shot.unparsable for shot in shots),
    }


def _parts(study: Paired, document: Mapping[str, Any]) -> dict[str, Any]:
    metrics = headline_of(metrics_in(document["counts"]))
    arms = {
        name: (study, name, document["baseline"], metrics, document["n_boot"])
        for name in document["diff"]
    }
    return {
        "without_unparsable": {n: robustness.without_unparsable(*arm) for n, arm in arms.items()},
        "by_reference_count": {
            name: robustness.by_reference_count(*arm)
            for name, arm in arms.items()
            if not document["conditions"][name]["imported"]
        },
    }


def _second_opinion(first: Paired, second: Paired, document: Mapping[str, Any]) -> dict[str, Any]:
    """Both judges' conclusions on the shots that both have scored."""

    def in_both(cell: tuple[str, str], shot: int) -> bool:
        return all(shot in next(iter(s.shots.values())).get(cell, ()) for s in (first, second))

    stories = set.intersection(
        *({story for story, _ in next(iter(s.runs.values()))} for s in (first, second))
    )
    if not stories:
        raise MemreelError("The two judges have scored no story in common.")
    summaries = [
        summarise(
            {
                n: {s: c for s, c in study.counts(n, in_both).items() if s in stories}
                for n in study.shots
            },
            document["baseline"],
            document["n_boot"],
            document["stories_needed"]["effect"],
        )
        for study in (first, second)
    ]
    return {
        "judge": second.judge.label,
        **{key: summaries[1][key] for key in ("point", "diff", "marks")},
        "agreement": robustness.judge_agreement(first, second),
        "changed_conclusions": robustness.changed_conclusions(*summaries),
    }
