"""A small copy of a study: what an analysis reads, and a report with thumbnails."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from adapters.machine.host import cores
from analysis.causes.effects import EFFECTS
from analysis.causes.shares import ATTRIBUTION
from analysis.judges.samples import SAMPLES
from analysis.report.pictures import save_thumbnails
from analysis.results import ANALYSIS
from analysis.revisit.results import find_results, read_results
from memreel.common.errors import MemreelError
from memreel.common.log import tracked, warn
from memreel.common.secrets import redact, redact_settings, register_secrets
from memreel.report import report
from testbed import Run, find_runs
from testbed.branches.branch import find_branches, study_of
from testbed.disk import files
from testbed.store.run import GOLD, MANIFEST, PROMPTS, SHOTS, check_inside
from testbed.video.pictures import read_picture

_JOURNALS = ("verdicts/[!.]*", "stages/[!.]*", "measures/[!.]*")
#: Other files hold their hashes, so they are copied as they are.
_VERBATIM = (PROMPTS, GOLD, f"{SAMPLES}/[!.]*")
_FOLDERS = re.compile(
    r"(?:^(?:~|(?:\.\./)*\.\.)?(?:/[^/\n]+)*|(?<=[\s='\"(])~?(?:/[^/\s]+)+)/(?=[^/])"
)


def share(study: Path, copy: Path) -> list[Run]:
    """Copy a study atomically, and return the runs that were copied."""
    if copy.exists() and (copy.is_file() or any(copy.iterdir())):
        raise MemreelError(f"{copy} exists and is not empty. Choose another --out.")
    if copy.resolve().is_relative_to(study.resolve()):
        raise MemreelError(f"{copy} lies inside the study. Choose an --out beside it.")
    runs = find_runs(study)
    for run in runs:
        register_secrets(files.read_json(run.folder / MANIFEST).get("config", {}))
    if len({_sanitize(repr(run)) for run in runs}) < len(runs):
        raise MemreelError(f"{study} holds several studies. Share one at a time.")
    target = copy.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=files.PARTIAL, dir=target.parent) as temp_dir:
        _copy_study(Path(temp_dir, target.name), study, runs)
        Path(temp_dir, target.name).replace(target)
    return runs


def _copy_study(copy: Path, study: Path, runs: list[Run]) -> None:
    names = {run: repr(run) for run in runs}
    names |= {b: str(b.folder.relative_to(study_of(r))) for r in runs for b in find_branches(r)}
    folders = {run: copy / _sanitize(name) for run, name in names.items()}
    # Thumbnails take most of the time, and decoding them releases the GIL.
    pool = ThreadPoolExecutor(min(8, cores()))
    try:
        thumbnails = {run: pool.submit(save_thumbnails, run, folders[run]) for run in folders}
        for run in tracked(folders, "Copying runs"):
            thumbnails[run].result()
            _copy(run, folders[run])
    finally:
        pool.shutdown(cancel_futures=True)
    for name in (ANALYSIS, ATTRIBUTION, EFFECTS):
        if (study / name).is_file():
            check_inside(study, study / name)
            files.write_json(copy / name, _sanitize(json.loads((study / name).read_bytes())))
    for path in find_results(study):
        _copy_revisit(path, copy / path.relative_to(study))
    try:
        report(copy, {})
    except MemreelError as error:
        warn(f"The copy has no report. {error}")


def _copy(run: Run, folder: Path) -> None:
    records = [record.model_dump(exclude={"memory_state", "worker"}) for record in run.records]
    if records:
        records[-1]["memory_state"] = run.records[-1].memory_state
    for record in records:
        record |= _sanitize(
            {key: record[key] for key in record.keys() & {"memory_state", "report"}}
        )
    files.write_text(folder / SHOTS, "".join(map(files.json_line, records)))
    for path in (path for pattern in _VERBATIM for path in run.folder.glob(pattern)):
        with files.atomic_write(folder / path.relative_to(run.folder)) as temp_path:
            shutil.copyfile(path, temp_path)
    for path in (p for pattern in _JOURNALS for p in run.folder.glob(pattern) if p.is_file()):
        lines = map(files.json_line, _sanitize(files.read_lines(path)))
        files.write_text(folder / path.relative_to(run.folder), "".join(lines))
    files.write_json(folder / MANIFEST, _sanitize(run.manifest.model_dump()) | {"is_copy": True})


def _copy_revisit(source: Path, target: Path) -> None:
    results = read_results(source)
    files.write_json(target, _sanitize(results.model_dump()))
    for name in (name for clip in results.clips for name in clip.pictures.values()):
        check_inside(source.parent, source.parent / name)
        check_inside(target.parent, target.parent / name)
        if (source.parent / name).is_file():
            with files.atomic_write(target.parent / name) as temp_path:
                read_picture(source.parent / name).save(temp_path)


def _sanitize(document: Any) -> Any:
    """Redact secrets, and replace absolute paths' folders by a hash that keeps them distinct."""

    def clean(item: Any) -> Any:
        if isinstance(item, Mapping):
            return {
                redact(key) if key in conditions else key: clean(
                    redact_settings(value) if key == "settings" else value
                )
                for key, value in item.items()
            }
        if isinstance(item, list):
            return [clean(part) for part in item]
        if isinstance(item, str) and "/" in item:
            return _FOLDERS.sub(lambda match: f"[{files.hash_json(match[0])[:6]}]/", item)
        return item

    conditions = {*document.get("conditions", ())} if isinstance(document, dict) else set()
    return clean(redact(document))
