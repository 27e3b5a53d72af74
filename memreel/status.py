"""Which of a study's runs are finished, running, failed and damaged."""

from pathlib import Path
from typing import NamedTuple

from analysis.judges.verdicts import judge_labels
from memreel.common.errors import pluralise, short_list
from memreel.common.log import tracked
from testbed.disk.files import read_lines
from testbed.disk.lock import lock_owner
from testbed.store.find import NOT_STARTED, survey
from testbed.store.run import FAILURES, SHOTS, Run, damaged_files, shot_folder


class Status(NamedTuple):
    run: str
    shots: str
    state: str
    detail: str = ""


def statuses(folder: Path) -> list[Status]:
    inventory = survey(folder, may_be_empty=True)
    return [_status(run) for run in tracked(inventory.runs, "Checking runs")] + [
        Status(a.name, "", *(["not started"] if a.why == NOT_STARTED else ["damaged", a.why]))
        for a in inventory.absent
    ]


def _status(run: Run) -> Status:
    (state, detail), manifest = _state(run), run.manifest
    remarks = [manifest.generator_title] if manifest.generator_title != manifest.generator else []
    remarks += [f"from shot {change.shot} on, {change.what}" for change in manifest.changes]
    shots = f"{len(run.records) - len(run.missing_clips)}/{manifest.shots_planned}"
    return Status(repr(run), shots, state, "; ".join(filter(None, [detail, *remarks])))


def _state(run: Run) -> tuple[str, str]:
    if writer := lock_owner(run.folder):
        return "running", writer
    if run.manifest.is_copy:
        return "copy", f"without clips; verdicts: {', '.join(judge_labels([run])) or 'none'}"
    if missing := run.missing_clips:
        return (
            "damaged",
            f"{pluralise(len(missing), 'clip')} missing, of shots {short_list(missing)}",
        )
    if damaged := [name for r in run.records for name in damaged_files(run.folder, r)]:
        return "damaged", f"missing or changed: {short_list(damaged)}"
    if run.finished:
        labels = judge_labels([run])
        return "finished", f"verdicts: {', '.join(labels)}" if labels else ""
    if any(shot_folder(run.folder, len(run.records) + n).is_dir() for n in (1, 2)):
        return "stopped", f"it holds later shots than {SHOTS} lists"
    last_failure = (read_lines(run.folder / FAILURES) or [None])[-1]
    # A memory that fails to observe leaves its shot committed.
    if last_failure and last_failure["shot"] >= sum(record.was_observed for record in run.records):
        return (
            "failed",
            f"shot {last_failure['shot']}: {last_failure['error'].splitlines()[0][:160]}",
        )
    return "stopped", ""
