"""Studies from several machines as one: equal runs count once, and runs that clash are named."""

from collections import defaultdict
from collections.abc import Sequence

from analysis.judges.verdicts import read_verdicts
from analysis.measures.store import measure_names
from stories.errors import MemreelError, counted, some
from testbed import Run


def distinct_runs(runs: Sequence[Run], label: str) -> list[Run]:
    """Of equal runs, the one that has got furthest under this judge."""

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
        if (cause := _clash(first, other))
    ]
    if clashes:
        raise MemreelError(
            f"{counted(len(clashes), 'pair')} of runs share a name and differ: {some(clashes, 5)}. "
            "Move one of each away, or leave their condition out with --conditions."
        )
    return [max(twins, key=progress) if twins[1:] else twins[0] for twins in alike.values()]


def _clash(first: Run, second: Run) -> str | None:
    for key, ours, theirs in second.manifest.full_identity.differences(
        first.manifest.full_identity
    ):
        return f"{key} is {ours} and {theirs}"
    if first.story.gold_hash != second.story.gold_hash:
        return "their gold differs"
    for ours, theirs in zip(first.records, second.records, strict=False):
        if ours.sha256[ours.clip] != theirs.sha256[theirs.clip]:
            return f"their clips differ from shot {ours.shot} on"
    return None
