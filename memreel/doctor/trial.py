"""A two-shot trial rollout, which measures time and peak memory."""

import resource
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from adapters.machine.devices import use_device
from memreel.common.errors import MemreelError
from memreel.config.build import Builder
from memreel.config.compose import compose_sweep
from memreel.config.overrides import Axis, from_values
from memreel.config.schema import ComponentConfig
from memreel.rollouts.callbacks import Callbacks
from memreel.rollouts.factories import SharedGenerator
from memreel.rollouts.plan import Job, plan, with_fitting_stories, with_random_weights
from memreel.rollouts.prediction import has_models
from memreel.rollouts.run import JobRunner
from testbed.store.records import ShotRecord
from testbed.store.run import Run

_PROMPTS = (
    "Ada（A woman with black hair, in a red coat） carries a yellow lantern along the shore.\n"
    "In the forest, Ada lifts the lantern.\n"
)


@dataclass(frozen=True)
class Trial:
    generator: str
    records: Sequence[ShotRecord]
    #: Peak memory of this process, in bytes.
    host: int
    gpu: int | None


@contextmanager
def trial_job(axes: Sequence[Axis]) -> Iterator[tuple[Job, ComponentConfig]]:
    """Yield a job with these settings on a story of two shots, and the config of its judge."""
    with tempfile.TemporaryDirectory(prefix="memreel-") as temp_dir:
        story = Path(temp_dir) / "trial.txt"
        story.write_text(_PROMPTS, "utf-8")
        overrides = {"stories": story, "out": temp_dir, "cohort": None, "shots": 2, "cache": None}
        points = compose_sweep([*axes, *from_values(overrides | {"retries": 0})])
        yield plan([with_fitting_stories(point) for point in points])[0], points[0].config["judge"]


def download(job: Job, judge: ComponentConfig, callbacks: Callbacks) -> None:
    """Fetch the weights of a job and of its judge. Needs no GPU."""
    JobRunner([job], callbacks, inspecting=True).fetch()
    if has_models(judge):
        builder = Builder(inspecting=True, plug_ins="none")
        builder.build("judge", judge)
        for component, _ in builder.parts:
            component.fetch()


def check_kernels(job: Job) -> None:
    """Try the device, the compiler and the attention backend, without any download."""
    use_device(job.config.device)
    for component, _ in SharedGenerator(with_random_weights(job, ["generator"])).builder.parts:
        component.check()


def run_trial(job: Job, callbacks: Callbacks) -> Trial:
    runner = JobRunner([job], callbacks)
    runner.check()
    (result,) = runner.play()
    if result.error:
        raise MemreelError(result.cause or result.error)
    run, gpu = Run(job.folder), None
    if (device := run.records[-1].device).startswith("cuda"):
        import torch

        gpu = torch.cuda.max_memory_reserved(device)
    unit = 1 if sys.platform == "darwin" else 1024
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return Trial(run.manifest.generator_title, run.records, host, gpu)
