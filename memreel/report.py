"""Write a study's report, with whatever results are available."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis.causes.shares import ATTRIBUTION
from analysis.compare.analyze import analyse_runs, paired_runs
from analysis.compare.options import Options
from analysis.judges.verdicts import choose_judge, judge_labels, read_verdicts
from analysis.pairing.paired import Paired
from analysis.rates.metrics import PAPER
from analysis.report.site import Contents, write_report
from analysis.results import ANALYSIS, Analysis, read_analysis_file
from analysis.revisit.results import find_results, read_results
from memreel.analyze import log_warnings
from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from testbed.disk.files import check_format
from testbed.store.find import NoRunsError, RunInventory, survey, warn_of_missing_clips
from testbed.store.run import check_inside


def report(folder: Path, overrides: Mapping[str, Any], site: Path | None = None) -> Path:
    """Write the report, and return its page. Options default to those of the last analysis."""
    if site is None:
        check_inside(folder, site := folder / "report")
    revisits, overrides = find_results(folder), dict(overrides)
    models = [read_results(path).model for path in revisits] if "baseline" in overrides else []
    revisit_fields: dict[str, Any] = {
        "revisits": revisits,
        "revisit_baseline": overrides.get("baseline"),
    }
    try:
        inventory = survey(folder)
    except NoRunsError:
        if not revisits:
            raise
        if models and overrides["baseline"] not in models:
            raise MemreelError(
                f"There is no model {overrides['baseline']}. Use {short_list(models)}."
            ) from None
        return write_report(Contents(RunInventory(), **revisit_fields), site, folder)
    if overrides.get("baseline") in {*models} - {run.manifest.condition for run in inventory.runs}:
        del overrides["baseline"]
    warn_of_missing_clips(inventory.runs)
    return write_report(
        replace(_build_contents(folder, inventory, overrides), **revisit_fields), site, folder
    )


def _build_contents(
    folder: Path, inventory: RunInventory, overrides: Mapping[str, Any]
) -> Contents:
    saved, attribution = _read_saved(folder / ANALYSIS), _read_saved(folder / ATTRIBUTION)
    saved_options = (
        saved.get("options", {}) | {"protocol": saved.get("protocol", PAPER)} if saved else {}
    )
    runs, options = inventory.runs, Options(**{**saved_options, **overrides})
    second_judge = options.second_judge or attribution.get("second_judge")
    second_judge = choose_judge(runs, second_judge, "--second-judge") if second_judge else None
    label = None
    if judge_labels(runs) or "judge" in overrides:
        label = choose_judge(runs, options.judge or attribution.get("judge"), besides=second_judge)
    contents = Contents(inventory, label, second_judge)
    if not (label or any(run.story.gold for run in runs) or any(folder.glob("*/*/*/measures/*"))):
        return replace(
            contents, notices=["These stories have no gold, so no judge can score them."]
        )
    # Always recompute, so that the table is never older than the shots below it.
    try:
        options, study, notices = _pair_finished_conditions(
            inventory, replace(options, judge=label)
        )
        log_warnings(results := analyse_runs(inventory, options, study))
    except MemreelError as error:
        reason = str(error) + (
            f" Absent: {short_list(inventory.absent)}." if inventory.absent else ""
        )
        warn(f"the report has shots but no results. {reason}")
        return replace(contents, notices=[f"No results yet. {reason}"])
    if saved and not _matches_saved(saved, results):
        notices.append(
            f"These results differ from {ANALYSIS}. `memreel analyze --save` updates it."
        )
    for notice in notices:
        warn(notice)
    return replace(contents, results=results, counted=study, notices=notices)


def _pair_finished_conditions(
    inventory: RunInventory, options: Options
) -> tuple[Options, Paired, list[str]]:
    names = list(dict.fromkeys(run.manifest.condition for run in inventory.runs))
    # An excluded condition may since have been moved away.
    existing = {*names, *(absent.name.split("/")[0] for absent in inventory.absent)}
    options, notices = replace(options, without=[n for n in options.without if n in existing]), []
    requested = {*(options.conditions or names)} - {*options.without}
    if dropped := [name for name in names if name not in requested]:
        flag = "--conditions" if options.conditions else "--without"
        notices.append(f"Not in the results, by {flag}: {short_list(dropped, 12)}.")
    try:
        return options, paired_runs(inventory, options), notices
    except MemreelError:
        scored: Counter[str] = Counter()
        for run in inventory.runs:
            if run.manifest.condition not in dropped:
                verdicts = read_verdicts(run, options.judge) if options.judge else None
                judged = (
                    verdicts and verdicts.of_shot(run, r.shot) is not None for r in run.records
                )
                scored[run.manifest.condition] += sum(map(bool, judged))
        max_scored = max(scored.values(), default=0)
        # A sweep goes story by story, so a partial sweep has no complete condition yet.
        complete = [name for name in scored if scored[name] == max_scored]
        included = (
            complete
            if len(complete) > 1
            else [name for name in scored if scored[name] > max_scored / 2]
        )
        if not max_scored or (len(included) == len(scored) and options.shared):
            raise
    baseline = options.baseline if options.baseline not in {*scored} - {*included} else None
    options = replace(options, conditions=included, shared=True, baseline=baseline)
    if pending := [
        f"{n} ({scored[n]:,} of {max_scored:,} shots scored)" for n in scored if n not in included
    ]:
        notices.append(f"Pending, and not in the results: {short_list(pending, 12)}.")
    return options, paired_runs(inventory, options), notices


def _matches_saved(saved: Mapping[str, Any], results: Analysis) -> bool:
    counts = results.model_dump(mode="json", include={"counts"})["counts"]
    return bool(saved.get("counts") == counts and saved.get("baseline") == results.baseline)


def _read_saved(path: Path) -> dict[str, Any]:
    document = None
    with suppress(MemreelError):
        document = read_analysis_file(path)
    if document is not None:
        check_format(document, path)
    return dict(document or {})
