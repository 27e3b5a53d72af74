"""Find a study's runs, and list the expected ones that are missing."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from memreel.common.command import command_cache, user_path
from memreel.common.errors import MemreelError, pluralise, short_list
from memreel.common.log import warn
from testbed.disk.files import NewerFormatError
from testbed.disk.set_aside import SET_ASIDE
from testbed.store.run import MANIFEST, REVISIT, Run

NOT_STARTED = "was not started"
UNREADABLE = "has no readable manifest; repeat its rollout"


class NoRunsError(MemreelError):
    pass


@dataclass(frozen=True)
class MissingRun:
    """A run, or a whole condition, by its path within the study."""

    name: str
    why: str

    def __str__(self) -> str:
        return f"{self.name} {self.why}"


@dataclass
class RunInventory:
    runs: list[Run] = field(default_factory=list)
    absent: list[MissingRun] = field(default_factory=list)


def find_runs(folder: str | Path) -> list[Run]:
    """Find every run at or below a folder, in a fixed order, and warn of what is absent."""
    result = survey(folder)
    if result.absent:
        warn(f"Left out: {short_list(result.absent)}.")
    return result.runs


def survey(folder: str | Path, may_be_empty: bool = False) -> RunInventory:
    root, result = user_path(folder), RunInventory()
    if not root.is_dir():
        raise MemreelError(
            f"{folder} is not a folder. Give the one that out= named in the rollout."
        )
    # A run reaches its branches and its film through `..`, so resolve symlinks first.
    _search(root if root.resolve() == root.absolute() else root.resolve(), (), result)
    if not (result.runs or (may_be_empty and result.absent)):
        reason = f" ({short_list(result.absent, 3)})" if result.absent else ""
        raise NoRunsError(
            f"{folder} holds no runs{reason}. Give the folder that out= named in the rollout."
        )
    return result


@command_cache
def existing_runs(out: Path) -> list[Run]:
    """Return the runs that a study had when the command began. It need not exist."""
    with suppress(MemreelError):
        return survey(out).runs
    return []


def migrated_runs(out: Path) -> list[Run]:
    return [run for run in existing_runs(out) if run.manifest.migrated_from]


def _search(folder: Path, ancestors: tuple[Path, ...], result: RunInventory) -> None:
    resolved, entries = folder.resolve(), sorted(folder.iterdir())
    if resolved in ancestors or _collect_if_run(folder, entries, result):
        return
    for entry in entries:
        if entry.is_symlink() and not entry.exists() and not entry.suffix[1:].isalpha():
            result.absent.append(MissingRun(str(entry), "is a link to nothing"))
        elif entry.is_dir() and os.access(entry, os.R_OK | os.X_OK) and _may_hold_runs(entry):
            _search(entry, (*ancestors, resolved), result)


def _may_hold_runs(folder: Path) -> bool:
    # A story's id may start with a dot.
    is_hidden = folder.name.startswith(".") or folder.name in ("_branches", REVISIT, SET_ASIDE)
    return not is_hidden or any(folder.glob("seed_*"))


def _collect_if_run(folder: Path, entries: list[Path], result: RunInventory) -> bool:
    *_, condition, story, seed = "", "", *folder.absolute().parts
    names = {entry.name for entry in entries if not entry.name.startswith(".")}
    has_run_name = seed.startswith("seed_") and (MANIFEST in names or seed[5:].isdigit())
    if not has_run_name or not (names <= {SET_ASIDE} or names & {MANIFEST, "shots", "shots.jsonl"}):
        return False
    try:
        result.runs.append(Run(folder))
    except NewerFormatError:
        raise
    except MemreelError:
        reason = UNREADABLE if names - {SET_ASIDE} else NOT_STARTED
        result.absent.append(MissingRun(f"{condition}/{story}/{seed}", reason))
    return True


def warn_of_missing_clips(runs: Iterable[Run]) -> None:
    if missing := [f"{run}, shot {shot}" for run in runs for shot in run.missing_clips]:
        clips = pluralise(len(missing), "clip")
        warn(f"{clips} missing: {short_list(missing, 3)}. Repeat the rollout.")
