"""A small copy of a study: what an analysis reads, and a report with thumbnails."""

import shutil
from pathlib import Path

from analysis.causes.effects import EFFECTS
from analysis.causes.shares import ATTRIBUTION
from analysis.judges.samples import SAMPLES
from analysis.report.pictures import save_thumbnails
from analysis.results import ANALYSIS
from memreel.engine.reporting import report
from stories.errors import MemreelError
from stories.notices import warn
from testbed import Run, files, find_runs
from testbed.branches import find_branches, study_of
from testbed.containment import check_inside
from testbed.run import GOLD, MANIFEST, PROMPTS, SHOTS

_OF_A_RUN = (PROMPTS, GOLD, "verdicts/[!.]*", "stages/[!.]*", "measures/[!.]*", f"{SAMPLES}/[!.]*")


def share(study: Path, copy: Path) -> list[Run]:
    """Returns the runs that were copied."""
    if copy.exists() and (copy.is_file() or any(copy.iterdir())):
        raise MemreelError(f"{copy} exists and is not empty. Choose another --out.")
    if copy.resolve().is_relative_to(study.resolve()):
        raise MemreelError(f"{copy} lies inside the study. Choose an --out beside it.")
    runs = find_runs(study)
    if len({repr(run) for run in runs}) < len(runs):
        raise MemreelError(f"{study} holds several studies. Share one at a time.")
    for run in runs:
        _copy(run, copy / repr(run))
        for branch in find_branches(run):
            _copy(branch, copy / branch.folder.relative_to(study_of(run)))
    for name in (name for name in (ANALYSIS, ATTRIBUTION, EFFECTS) if (study / name).is_file()):
        check_inside(study, study / name)
        shutil.copyfile(study / name, copy / name)
    try:
        report(copy, {})
    except MemreelError as error:
        warn(f"The copy has no report. {error}")
    return runs


def _copy(run: Run, folder: Path) -> None:
    slim = [record.model_dump(exclude={"memory_state", "worker"}) for record in run.records]
    for last in slim[-1:]:
        last["memory_state"] = run.records[-1].memory_state
    files.write_text(folder / SHOTS, "".join(map(files.json_line, slim)))
    save_thumbnails(run, folder)
    for path in (path for pattern in _OF_A_RUN for path in run.folder.glob(pattern)):
        if path.is_file():
            with files.replacing(folder / path.relative_to(run.folder)) as scratch:
                shutil.copyfile(path, scratch)
    # Last, so that an interrupted copy is named as unreadable.
    files.write_json(folder / MANIFEST, run.manifest.model_dump() | {"is_copy": True})
