"""Studies from several machines as one: equal runs count once, and runs that clash are named."""

from collections import defaultdict
from collections.abc import Sequence

from analysis.judges.verdicts import read_verdicts
from analysis.measure_files import measure_names
from memreel.common.errors import MemreelError, pluralise, short_list
from testbed import Run
from testbed.store.find import Absent


def distinct_runs(runs: Sequence[Run], label: str) -> list[Run]:
    """Keep, of equal runs, the one that has got furthest under this judge."""

    def progress(run: Run) -> tuple[int, ...]:
        verdicts = read_verdicts(run, label)
        judged = len(verdicts.by_subject) if verdicts else 0
        return judged, len(run.records), len(measure_names(run))

    alike: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        alike[repr(run)].append(run)
    clashes = [
        f"{first.folder} and {other.folder} ({cause})"
        for first, *others in alike.values()
        for other in others
        if (cause := _clash(first, other, label))
    ]
    if clashes:
        raise MemreelError(
            f"{pluralise(len(clashes), 'pair')} of runs share a name and differ: "
            f"{short_list(clashes, 5)}. "
            "Move one of each away, or leave their condition out with --conditions."
        )
    return [max(twins, key=progress) if twins[1:] else twins[0] for twins in alike.values()]


def distinct_stories(runs: Sequence[Run]) -> tuple[list[Run], list[Absent]]:
    """Leave out and name the stories that copy another, and so are no further evidence."""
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
        Absent(f"story {story}", f"has the prompts of {first}") for story, first in copies.items()
    ]
    return [run for run in runs if run.manifest.story not in copies], left_out


def _clash(first: Run, second: Run, label: str) -> str | None:
    for key, before, after in second.manifest.full_identity.differences(
        first.manifest.full_identity
    ):
        return f"{key} is {before} and {after}"
    if first.story.gold_hash != second.story.gold_hash:
        return "their gold differs"
    for one, other in zip(first.records, second.records, strict=False):
        if one.sha256[one.clip] != other.sha256[other.clip]:
            return f"their clips differ from shot {one.shot} on"
    ours, theirs = (read_verdicts(run, label) for run in (first, second))
    # A model may answer otherwise each time. A person's file may not.
    if ours and theirs and ours.judge.origin and ours.by_subject != theirs.by_subject:
        return f"two different files gave their verdicts as {label}; give one another file name"
    return None
