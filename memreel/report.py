"""Write a study's report, with as much of its results as can be had."""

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
from memreel.analyze import warn_of
from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from testbed.disk.files import check_format
from testbed.store.find import Found, NoRunsError, survey, warn_of_missing_clips
from testbed.store.run import check_inside


def report(folder: Path, given: Mapping[str, Any], site: Path | None = None) -> Path:
    """Write the report, and return its page. Options default to those of the last analysis."""
    if site is None:
        check_inside(folder, site := folder / "report")
    revisits, given = find_results(folder), dict(given)
    models = [read_results(path).model for path in revisits] if "baseline" in given else []
    of_revisits: dict[str, Any] = {"revisits": revisits, "revisit_baseline": given.get("baseline")}
    try:
        found = survey(folder)
    except NoRunsError:
        if not revisits:
            raise
        if models and given["baseline"] not in models:
            raise MemreelError(
                f"There is no model {given['baseline']}. Use {short_list(models)}."
            ) from None
        return write_report(Contents(Found(), **of_revisits), site, folder)
    if given.get("baseline") in {*models} - {run.manifest.condition for run in found.runs}:
        del given["baseline"]
    warn_of_missing_clips(found.runs)
    return write_report(replace(_of_runs(folder, found, given), **of_revisits), site, folder)


def _of_runs(folder: Path, found: Found, given: Mapping[str, Any]) -> Contents:
    saved, attributed = _saved(folder / ANALYSIS), _saved(folder / ATTRIBUTION)
    asked = saved.get("options", {}) | {"protocol": saved.get("protocol", PAPER)} if saved else {}
    runs, options = found.runs, Options(**{**asked, **given})
    second = options.second_judge or attributed.get("second_judge")
    second = choose_judge(runs, second, "--second-judge") if second else None
    label = None
    if judge_labels(runs) or "judge" in given:
        label = choose_judge(runs, options.judge or attributed.get("judge"), besides=second)
    contents = Contents(found, label, second)
    if not (label or any(run.story.gold for run in runs) or any(folder.glob("*/*/*/measures/*"))):
        return replace(
            contents, notices=["These stories have no gold, so no judge can score them."]
        )
    # Worked out afresh, so that the table can never be older than the shots below it.
    try:
        options, study, notices = _finished_part(found, replace(options, judge=label))
        warn_of(results := analyse_runs(found, options, study))
    except MemreelError as error:
        why = str(error) + (f" Absent: {short_list(found.absent)}." if found.absent else "")
        warn(f"the report has shots but no results. {why}")
        return replace(contents, notices=[f"No results yet. {why}"])
    if saved and not _agrees(saved, results):
        notices.append(f"These results differ from {ANALYSIS}. `memreel analyze --save` renews it.")
    for notice in notices:
        warn(notice)
    return replace(contents, results=results, counted=study, notices=notices)


def _finished_part(found: Found, options: Options) -> tuple[Options, Paired, list[str]]:
    names = list(dict.fromkeys(run.manifest.condition for run in found.runs))
    # One that was left out may since have been moved away.
    known = {*names, *(absent.name.split("/")[0] for absent in found.absent)}
    options, notices = replace(options, without=[n for n in options.without if n in known]), []
    wanted = {*(options.conditions or names)} - {*options.without}
    if dropped := [name for name in names if name not in wanted]:
        flag = "--conditions" if options.conditions else "--without"
        notices.append(f"Not in the results, by {flag}: {short_list(dropped, 12)}.")
    try:
        return options, paired_runs(found, options), notices
    except MemreelError:
        scored: Counter[str] = Counter()
        for run in found.runs:
            if run.manifest.condition not in dropped:
                verdicts = read_verdicts(run, options.judge) if options.judge else None
                judged = (
                    verdicts and verdicts.of_shot(run, r.shot) is not None for r in run.records
                )
                scored[run.manifest.condition] += sum(map(bool, judged))
        most = max(scored.values(), default=0)
        # A sweep goes story by story, so half of one has no whole condition yet.
        whole = [name for name in scored if scored[name] == most]
        kept = whole if len(whole) > 1 else [name for name in scored if scored[name] > most / 2]
        if not most or (len(kept) == len(scored) and options.shared):
            raise
    baseline = options.baseline if options.baseline not in {*scored} - {*kept} else None
    options = replace(options, conditions=kept, shared=True, baseline=baseline)
    if pending := [
        f"{n} ({scored[n]:,} of {most:,} shots scored)" for n in scored if n not in kept
    ]:
        notices.append(f"Pending, and not in the results: {short_list(pending, 12)}.")
    return options, paired_runs(found, options), notices


def _agrees(saved: Mapping[str, Any], results: Analysis) -> bool:
    counts = results.model_dump(mode="json", include={"counts"})["counts"]
    return bool(saved.get("counts") == counts and saved.get("baseline") == results.baseline)


def _saved(path: Path) -> dict[str, Any]:
    document = None
    with suppress(MemreelError):
        document = read_analysis_file(path)
    if document is not None:
        check_format(document, path)
    return dict(document or {})
