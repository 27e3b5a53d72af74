"""What a sweep would cost, from the shots already measured under its `out`."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from memreel.engine.rollout.listener import Listener
from memreel.engine.rollout.pairing_warnings import warn_of_unpairable
from memreel.engine.rollout.planning import Job
from memreel.engine.rollout.runner import JobRunner
from stories.errors import MemreelError, pluralise
from testbed.store.finding import survey
from testbed.store.records import REUSE
from testbed.store.resuming import AnotherRunError, Resumption

_SHOTS_SAMPLED = 20


@dataclass(frozen=True)
class _Cost:
    seconds: float
    #: The clip, its share of the joined film, and the keyframe.
    own_bytes: int
    bytes_per_reference: float | None


def _measured(out: Path) -> dict[tuple[str, str], list[_Cost]]:
    """Collect the costs of recent shots, by generator and memory."""
    costs = defaultdict(list)
    runs = []
    with suppress(MemreelError):
        runs = survey(out).runs
    for run in runs:
        for record in [r for r in run.records if REUSE not in r.timings][-_SHOTS_SAMPLED:]:
            paths = {name: run.folder / name for name in record.sha256}
            sizes = {name: p.stat().st_size if p.exists() else 0 for name, p in paths.items()}
            own = (
                0
                if record.clip.startswith("..")
                else (1 + run.manifest.config.get("film", True)) * sizes[record.clip]
                + sizes.get(record.keyframe or "", 0)
            )
            references = [sizes[reference.image] for reference in record.references]
            cost = _Cost(
                sum(record.timings.values()), own, median(references) if references else None
            )
            costs[run.manifest.generator, run.manifest.memory].append(cost)
    return costs


def describe(jobs: Sequence[Job]) -> tuple[str, list[MemreelError]]:
    """Describe what the real command would do, and list what it would refuse."""
    warn_of_unpairable(jobs)
    runner, refusals = JobRunner(jobs, Listener(), inspecting=True), list[MemreelError]()
    runner.examine_memories()
    measured = {out: _measured(out) for out in {job.out for job in jobs}}
    lines, remaining, seconds, size = [], 0, 0.0, 0.0
    unmeasured, borrowed = set(), set()
    width = max(len(str(job)) for job in jobs)
    for job in jobs:
        left, remarks = job.shots, list[str]()
        try:
            if not job.is_new:
                left, remarks = _left(runner.resumption(job))
        except AnotherRunError as error:
            lines.append(f"{job!s:<{width}}  refused: {error.cause}")
            refusals.append(error)
            continue
        making = f"{job!s:<{width}}  {left:>5} of {pluralise(job.shots, 'shot')} to make"
        lines.append("; ".join([making, *remarks]))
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
    if refusals:
        return "\n".join(lines), refusals
    lines.append(f"{pluralise(len(jobs), 'job')}, {pluralise(remaining, 'shot')} to make")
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
    return "\n".join(lines), []


def _left(plan: Resumption) -> tuple[int, list[str]]:
    shots, saved = plan.shots_to_make(), plan.saved
    lost = sum(shot < len(saved.records) for shot in shots)
    remarks = [f"{pluralise(lost, 'clip')} missing"] if lost else []
    remarks += [f"sets aside another run: {plan.replacing}"] if plan.replacing else []
    if shots and saved.records and plan.manifest.declared.is_streaming:
        return plan.manifest.shots_planned, [*remarks, "plays again from shot 0", *plan.notes]
    remarks += [f"{len(saved.unverified)} of them may be kept"] if saved.unverified else []
    return len(shots), remarks + plan.notes
