"""What a command would do, without doing it."""

from collections.abc import Sequence

from memreel.common.errors import MemreelError, pluralise
from memreel.config.schema import ComponentConfig
from memreel.rollouts.callbacks import Callbacks
from memreel.rollouts.cost import describe_cost
from memreel.rollouts.pairing_warnings import warn_of_unpairable
from memreel.rollouts.plan import Job
from memreel.rollouts.run import JobRunner
from testbed.store.resume import ResumePlan, RunMismatchError


def describe(jobs: Sequence[Job], judge: ComponentConfig) -> tuple[str, list[MemreelError]]:
    """Describe what the real command would do, and list what it would refuse."""
    warn_of_unpairable(jobs)
    runner, refusals = JobRunner(jobs, Callbacks(), inspecting=True), list[MemreelError]()
    runner.examine_memories()
    lines, remaining = [], []
    width = max(len(str(job)) for job in jobs)
    for job in jobs:
        left, remarks = job.shots, list[str]()
        try:
            if not job.is_new:
                left, remarks = _left(runner.plan_resume(job))
        except RunMismatchError as error:
            lines.append(f"{job!s:<{width}}  refused: {error.cause}")
            refusals.append(error)
            continue
        making = f"{job!s:<{width}}  {left:>5} of {pluralise(job.shots, 'shot')} to make"
        lines.append("; ".join([making, *remarks]))
        remaining.append((job, left))
    if not refusals:
        shots = sum(left for _, left in remaining)
        lines.append(f"{pluralise(len(jobs), 'job')}, {pluralise(shots, 'shot')} to make")
        lines += describe_cost(remaining, judge)
    return "\n".join(lines), refusals


def _left(plan: ResumePlan) -> tuple[int, list[str]]:
    shots, saved = plan.shots_to_make(), plan.saved
    lost = sum(shot < len(saved.records) for shot in shots)
    remarks = [f"{pluralise(lost, 'clip')} missing"] if lost else []
    remarks += [f"sets aside another run: {plan.replacing}"] if plan.replacing else []
    if shots and saved.records and plan.manifest.declared.is_streaming:
        return plan.manifest.shots_planned, [*remarks, "plays again from shot 0", *plan.notes]
    remarks += [f"{len(saved.unverified)} of them may be kept"] if saved.unverified else []
    return len(shots), remarks + plan.notes
