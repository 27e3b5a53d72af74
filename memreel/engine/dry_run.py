"""What a sweep would cost, from the shots already measured under its `out`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from memreel.engine.planning import Job
from stories.errors import counted
from testbed.run import MANIFEST, Run, read_records

_SHOTS_SAMPLED = 20


@dataclass(frozen=True)
class _Cost:
    seconds: float
    #: The clip, its share of the joined film, and the keyframe.
    own_bytes: int
    bytes_per_reference: float | None


def _measured(out: Path) -> dict[tuple[str, str], list[_Cost]]:
    """By generator and memory."""
    costs = defaultdict(list)
    for manifest in sorted(out.glob(f"*/*/seed_*/{MANIFEST}")):
        run = Run(manifest.parent)
        for record in run.records[-_SHOTS_SAMPLED:]:
            paths = {name: run.folder / name for name in record.sha256}
            sizes = {name: p.stat().st_size if p.exists() else 0 for name, p in paths.items()}
            own = (
                0
                if run.story.is_film
                else 2 * sizes[record.clip] + sizes.get(record.keyframe or "", 0)
            )
            references = [sizes[reference.image] for reference in record.references]
            cost = _Cost(
                sum(record.timings.values()), own, median(references) if references else None
            )
            costs[run.manifest.generator, run.manifest.memory].append(cost)
    return costs


def describe(jobs: Sequence[Job]) -> str:
    measured = {out: _measured(out) for out in {job.out for job in jobs}}
    lines, remaining, seconds, size = [], 0, 0.0, 0.0
    unmeasured, borrowed = set(), set()
    width = max(len(str(job)) for job in jobs)
    for job in jobs:
        left = max(0, job.shots - len(read_records(job.folder)))
        lines.append(f"{job!s:<{width}}  {left:>5} of {counted(job.shots, 'shot')} to make")
        remaining += left
        by_memory = {m: c for (g, m), c in measured[job.out].items() if g == job.generator}
        alike = [cost for costs in by_memory.values() for cost in costs]
        if left and not alike:
            unmeasured.add(job.generator)
        elif left:
            borrowed |= set() if job.memory in by_memory else {job.memory}
            costs = by_memory.get(job.memory, alike)
            references = [cost.bytes_per_reference for cost in alike if cost.bytes_per_reference]
            seconds += left * sum(cost.seconds for cost in costs) / len(costs)
            size += left * median(cost.own_bytes for cost in alike)
            size += left * job.budget * median(references or [0])
    lines.append(f"{counted(len(jobs), 'job')}, {counted(remaining, 'shot')} to make")
    if unmeasured:
        lines.append(
            f"Hours and disk space are unknown: no shot of {', '.join(sorted(unmeasured))} was "
            "measured under out=. Run the same command with shots=3 first; those shots are kept."
        )
    else:
        lines.append(f"About {seconds / 3600:.2f} hours in one process, and {size / 2**30:.2f} GiB")
        if borrowed:
            lines.append(
                f"Timed by other memories' shots, so likely too low: {', '.join(sorted(borrowed))}"
            )
    return "\n".join(lines)
