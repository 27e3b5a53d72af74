"""Two shots through the code of a real run, to measure what they cost."""

import resource
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from memreel.engine.config import compose_settings
from memreel.engine.listener import Listener
from memreel.engine.overrides import quoted
from memreel.engine.planning import Job, plan
from memreel.engine.worker import Worker
from stories.errors import MemreelError
from testbed.records import ShotRecord
from testbed.run import Run

_PROMPTS = (
    "Ada（A woman with black hair, in a red coat） carries a yellow lantern along the shore.\n"
    "In the forest, Ada lifts the lantern.\n"
)


@dataclass(frozen=True)
class Trial:
    generator: str
    records: Sequence[ShotRecord]
    #: Peaks of this process, in bytes.
    host: int
    gpu: int | None


@contextmanager
def trial_job(words: Sequence[str]) -> Iterator[Job]:
    """The settings, on a story of two shots in a folder that does not last."""
    with tempfile.TemporaryDirectory(prefix="memreel-") as scratch:
        story = Path(scratch) / "trial.txt"
        story.write_text(_PROMPTS, "utf-8")
        fixed = [f"stories={quoted(str(story))}", f"out={quoted(scratch)}", "cohort=null"]
        (job,) = plan(compose_settings([*words, *fixed, "shots=2", "cache=null", "retries=0"]))
        yield job


def try_out(job: Job, listener: Listener) -> Trial:
    worker = Worker([job], listener)
    worker.check()
    (outcome,) = worker.play()
    if outcome.error:
        raise MemreelError(outcome.error.partition(" See ")[0])
    run, gpu = Run(job.folder), None
    if (device := run.records[-1].device).startswith("cuda"):
        import torch

        gpu = torch.cuda.max_memory_reserved(device)
    unit = 1 if sys.platform == "darwin" else 1024
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return Trial(run.manifest.generator_title, run.records, host, gpu)
