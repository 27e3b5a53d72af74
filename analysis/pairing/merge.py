"""Merge studies from several machines: deduplicate equal runs, and report conflicting ones."""

from collections import defaultdict
from collections.abc import Sequence

from analysis.judges.verdicts import read_verdicts
from analysis.measure_files import measure_names
from memreel.common.errors import MemreelError, pluralise, short_list
from testbed import Run
from testbed.store.find import MissingRun


def distinct_runs(runs: Sequence[Run], label: str) -> list[Run]:
    """Deduplicate runs, keeping the copy with the most progress under this judge."""

    def progress(run: Run) -> tuple[int, ...]:
        verdicts = read_verdicts(run, label)
        judged = len(verdicts.by_subject) if verdicts else 0
        return judged, len(run.records), len(measure_names(run))

    by_name: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        by_name[repr(run)].append(run)
    conflicts = [
        f"{first.folder} and {other.folder} ({cause})"
        for first, *others in by_name.values()
        for other in others
        if (cause := _find_conflict(first, other, label))
    ]
    if conflicts:
        raise MemreelError(
            f"{pluralise(len(conflicts), 'pair')} of runs share a name and differ: "
            f"{short_list(conflicts, 5)}. "
            "Move one of each away, or leave their condition out with --conditions."
        )
    return [max(copies, key=progress) if copies[1:] else copies[0] for copies in by_name.values()]


def distinct_stories(runs: Sequence[Run]) -> tuple[list[Run], list[MissingRun]]:
    """Exclude and report duplicate stories, which add no independent evidence."""
    originals: dict[str, str] = {}
    hashes = defaultdict(set)
    for run in runs:
        if run.story.gold:
            hashes[run.manifest.story].add(run.manifest.story_hash)
    copies = {}
    for story in sorted(hashes):
        if (first := min(originals.setdefault(text, story) for text in hashes[story])) != story:
            copies[story] = first
    left_out = [
        MissingRun(f"story {story}", f"has the prompts of {first}")
        for story, first in copies.items()
    ]
    return [run for run in runs if run.manifest.story not in copies], left_out


def _find_conflict(first: Run, second: Run, label: str) -> str | None:
    if differences := second.manifest.full_identity.differences(first.manifest.full_identity):
        key, before, after = differences[0]
        return f"{key} is {before} and {after}"
    if first.story.gold_hash != second.story.gold_hash:
        return "their gold differs"
    for one, other in zip(first.records, second.records, strict=False):
        if one.sha256[one.clip] != other.sha256[other.clip]:
            return f"their clips differ from shot {one.shot} on"
    a, b = (read_verdicts(run, label) for run in (first, second))
    # A model's verdicts may vary between calls, but verdicts from a file must agree.
    if a and b and a.judge.origin and a.by_subject != b.by_subject:
        return f"two different files gave their verdicts as {label}; rename one of them"
    return None
