"""`memreel doctor`"""

import os
import resource
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from adapters.devices import gpus
from stories.errors import MemreelError
from testbed.cli.config import compose_settings, options_of
from testbed.cli.console import Parser, note, suggest
from testbed.cli.jobs import Outcome, PreparedJob, library_versions
from testbed.cli.overrides import quoted
from testbed.cli.planning import plan
from testbed.run import read_records

# A card sold as 24 GB reports a little less.
_GPU_GIB = {"laptop": 0, "gpu24": 22, "paper": 76}
_TRIAL_PROMPTS = (
    "Ada（A woman with black hair, in a red coat） carries a yellow lantern along the shore.\n"
    "In the forest, Ada lifts the lantern.\n"
)


def main(arguments: Sequence[str]) -> int:
    parser = Parser("memreel doctor", "Say what this machine can run.")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE", help="for the trial")
    parser.add_argument(
        "--trial",
        action="store_true",
        help="fetch the weights of stack=..., render two shots, and measure them",
    )
    options = parser.parse_intermixed_args(arguments)
    if options.settings and not options.trial:
        raise MemreelError("Settings apply to a trial. Add --trial.")
    return _trial(options.settings) if options.trial else _survey()


def _survey() -> int:
    cards = gpus()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    print(f"CPU      {os.cpu_count()} cores, {memory:.0f} GiB of memory")
    print(f"GPU      {', '.join(f'{name} ({gib:.0f} GiB)' for name, gib in cards) or 'none'}")
    print(f"Disk     {shutil.disk_usage('.').free / 2**30:.0f} GiB free here")
    print(f"Software {', '.join(f'{name} {v}' for name, v in library_versions().items())}\n")
    largest, best = max((gib for _, gib in cards), default=0), "laptop"
    for stack in sorted(options_of("stack"), key=_GPU_GIB.__getitem__):
        fits = largest >= _GPU_GIB[stack]
        best = stack if fits else best
        need = f"no: needs a CUDA GPU with at least {_GPU_GIB[stack]} GiB"
        print(f"stack={stack:<8}{'yes' if fits else need}")
    suggest("doctor", "--trial", f"stack={best}")
    return 0


def _trial(settings: Sequence[str]) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        story = Path(scratch) / "trial.txt"
        story.write_text(_TRIAL_PROMPTS, "utf-8")
        memory = [] if any(word.startswith("memory=") for word in settings) else ["memory=seg_dino"]
        fixed = [
            f"stories={quoted(str(story))}",
            f"out={quoted(scratch)}",
            "cache=null",
            "retries=0",
        ]
        (job,) = plan(compose_settings([*memory, *settings, *fixed]))
        note(f"Rendering two shots with {job.generator} and {job.memory}; weights download first.")
        PreparedJob(job).run(Outcome(str(job)))
        records = read_records(job.folder)
    for record in records:
        stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in record.timings.items())
        print(f"Shot {record.shot}: {sum(record.timings.values()):.1f} seconds ({stages})")
    unit = 2**30 if sys.platform == "darwin" else 2**20
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit:.1f} GiB")
    if (device := records[-1].device).startswith("cuda"):
        import torch

        print(f"Peak GPU memory: {torch.cuda.max_memory_reserved(device) / 2**30:.1f} GiB")
    suggest("rollout", *memory, *settings)
    return 0
