"""Conditions that would be wasted, named before they render."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from memreel.common.errors import MemreelError
from memreel.common.log import warn
from memreel.rollouts.plan import Job
from testbed import Run
from testbed.store.find import survey


def warn_of_unpairable(jobs: Sequence[Job]) -> None:
    """Warn of conditions that could be paired with none of those under `out` already."""
    planned: dict[tuple[str, str], list[Job]] = {}
    for job in jobs:
        planned.setdefault((str(job.out), job.condition), []).append(job)
    for out in {job.out for job in jobs if job.out.is_dir()}:
        others: dict[str, list[Run]] = {}
        with suppress(MemreelError):
            for run in survey(out).runs:
                if (str(out), run.manifest.condition) not in planned:
                    others.setdefault(run.manifest.condition, []).append(run)
        if others:
            for (place, condition), own in planned.items():
                with suppress(MemreelError):
                    causes = {
                        name: next(_obstacles(own, runs), None) for name, runs in others.items()
                    }
                    if place == str(out) and all(causes.values()):
                        name = "none" if "none" in causes else next(iter(causes))
                        warn(
                            f"{condition} cannot be paired with any condition under {out}: "
                            f"{name} has {causes[name]}. If that is not meant, "
                            f"add like={out / name}."
                        )


def _obstacles(jobs: Sequence[Job], runs: Sequence[Run]) -> Iterator[str]:
    cells = {(run.manifest.story, run.manifest.seed): run for run in runs}
    job = next((job for job in jobs if (job.story.id, job.config.seed) in cells), None)
    if job is None:
        shares_a_story = {story for story, _ in cells} & {job.story.id for job in jobs}
        yield "other seeds" if shares_a_story else "other stories"
        return
    run = cells[job.story.id, job.config.seed]
    if run.manifest.story_hash != job.story.text_hash:
        yield "other prompts"
    if not run.manifest.imported:
        theirs = run.manifest.full_identity
        for key, before, after in job.identity_of("generator").differences(theirs, "generator."):
            yield f"{key}={before}, not {after}"
