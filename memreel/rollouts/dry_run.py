"""`--dry-run`: what a command would do, without doing it."""

from collections.abc import Sequence

from memreel.common.errors import MemreelError, pluralise
from memreel.config.schema import ComponentConfig
from memreel.rollouts.callbacks import Callbacks
from memreel.rollouts.cost import describe_cost
from memreel.rollouts.plan import Job, warn_of_unpairable
from memreel.rollouts.run import JobRunner
from testbed.contracts import GeneratorHooks, hooks_of
from testbed.store.resume import ResumePlan, RunMismatchError
from testbed.store.run import damaged_files


def describe(jobs: Sequence[Job], judge: ComponentConfig) -> tuple[str, list[MemreelError]]:
    """Describe what the real command would do, and list what it would refuse."""
    warn_of_unpairable(jobs)
    runner, refusals = JobRunner(jobs, Callbacks(), inspecting=True), list[MemreelError]()
    runner.replay_memories()
    lines, work, fewest_in_all = [], [], 0
    width = max(len(str(job)) for job in jobs)
    for job in jobs:
        fewest, most, remarks = job.shots, job.shots, list[str]()
        try:
            if not job.is_new:
                fewest, most, remarks = _remaining(runner.prepare(job).plan)
        except RunMismatchError as error:
            lines.append(f"{job!s:<{width}}  refused: {error.cause}")
            refusals.append(error)
            continue
        count = f"{_at_least(fewest, most)}{most}"
        making = f"{job!s:<{width}}  {count:>5} of {pluralise(job.shots, 'shot')} to make"
        lines.append("; ".join([making, *remarks]))
        work.append((job, most))
        fewest_in_all += fewest
    if not refusals:
        total = sum(most for _, most in work)
        shots = _at_least(fewest_in_all, total) + pluralise(total, "shot")
        lines.append(f"{pluralise(len(jobs), 'job')}, {shots} to make")
        lines += _describe_requests(work, runner)
        lines += describe_cost(work, judge)
    return "\n".join(lines), refusals


def _describe_requests(work: Sequence[tuple[Job, int]], runner: JobRunner) -> list[str]:
    """Count the requests to servers, without retries and before any shot is reused."""
    shots, probes = 0, dict[object, int]()
    for job, left in ((job, left) for job, left in work if left and job.is_remote):
        generator = runner.prepare(job).generator
        stages = [c for c in generator.unloaded if hooks_of(c, GeneratorHooks).is_remote]
        shots += left * len(stages)
        renders = sum(stage.probe_renders(job.budget) for stage in stages)
        probes[generator] = max(renders, probes.get(generator, 0))
    if not shots:
        return []
    total, limit = shots + sum(probes.values()), work[0][0].config.max_renders
    stop = f". It would stop at max_renders={limit}" if limit is not None and limit < total else ""
    return [
        f"Requests   up to {total:,} renders: {shots:,} for shots and {total - shots:,} for "
        f"probes, without retries{stop}"
    ]


def _remaining(plan: ResumePlan) -> tuple[int, int, list[str]]:
    """Return the fewest and the most shots that a resume makes, with remarks on why."""
    saved, planned = plan.saved, plan.manifest.shots_planned
    known = [*saved.records, *filter(None, saved.unverified.values())]
    lost = {r.shot for r in known if r.clip in damaged_files(saved.folder, r)}
    unsettled = lost | {*plan.shots_to_make()}
    certain = lost | (unsettled - saved.unverified.keys())
    remarks = [f"{pluralise(len(lost), 'clip')} missing or damaged"] if lost else []
    if plan.replacing:
        remarks.append(f"sets aside another run: {plan.replacing}")
    if unsettled and saved.records and plan.manifest.declared.is_streaming:
        return planned, planned, [*remarks, "plays again from shot 0", *plan.notes]
    # A generator need not repeat a clip, and later shots may be made from that one's frames.
    if unsettled and (plan.manifest.budget or saved.story.route or saved.story.continued):
        unsettled = {*range(min(unsettled), planned)}
    if len(unsettled) > len(certain):
        remarks.append("later shots are kept if their references come out the same")
    if unsettled and plan.is_generator_upgraded:
        remarks.append("renders a saved shot again, to check the upgraded generator")
    return len(certain), len(unsettled), remarks + plan.notes


def _at_least(fewest: int, most: int) -> str:
    return f"{fewest:,} to " if fewest < most else ""
