"""Where units of work run: here, across `accelerate` ranks, or through a Hydra launcher."""

import math
import os
import pickle
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Generic, TypeVar

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.types import HydraContext

from memreel.engine.config import CONF, explained
from memreel.engine.overrides import quoted
from stories.errors import MemreelError

Unit = TypeVar("Unit")
Result = TypeVar("Result")

_EXTRAS = {"ray": ("ray", "ray"), "slurm": ("submitit", "slurm"), "submitit": ("submitit", "slurm")}


def is_one_of_several_ranks() -> bool:
    """Ranks never talk. Each takes the next unit whose lock is free, so none waits on another."""
    return int(os.environ.get("WORLD_SIZE", "1")) > 1


def split_launcher_words(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words for the job, and the words for Hydra's launcher."""
    launcher = [w for w in words if w.lstrip("+~").startswith(("hydra/launcher", "hydra.launcher"))]
    rest = [word for word in words if word not in launcher]
    return rest, [] if launcher == ["hydra/launcher=basic"] else launcher


@dataclass(frozen=True)
class _Task(Generic[Unit, Result]):
    """Launchers copy this into every job, so it only says where each job's own units are."""

    work: Callable[[Sequence[Unit]], list[Result]]
    batches: Path
    home: Path

    def __call__(self, config: Any) -> list[Result]:
        # Relative paths mean what they meant where the command was typed.
        os.chdir(self.home)
        return self.work(pickle.loads((self.batches / str(config.unit)).read_bytes()))


def launch(
    work: Callable[[Sequence[Unit]], list[Result]],
    units: Sequence[Unit],
    words: Sequence[str],
    out: Path,
    units_per_job: int = 1,
    config_dir: str | None = None,
) -> list[Result]:
    """A job that is run again resumes, which survives pre-emption."""
    # Sweepers build this context the same way; Hydra offers no public constructor for it.
    from hydra._internal.callbacks import Callbacks

    _check_installed(words)
    logs = out.absolute() / ".launcher"
    overrides = [*words, f"hydra.sweep.dir={quoted(str(logs))}"]
    if config_dir:
        overrides.append(f"hydra.searchpath=[{quoted(f'file://{Path(config_dir).absolute()}')}]")
    with initialize_config_dir(str(CONF), version_base="1.3"):
        with explained():
            config = compose("launch", overrides, return_hydra_config=True)
        if not units:
            return []
        if config.hydra.launcher._target_.endswith(".SlurmLauncher"):
            units_per_job = max(units_per_job, math.ceil(len(units) / _slurm_array_limit()))
        batches = [units[i : i + units_per_job] for i in range(0, len(units), units_per_job)]
        task = _Task(work, _handed_over(batches, logs), Path.cwd())
        setup_globals()
        context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
        try:
            launcher = Plugins.instance().instantiate_launcher(context, task, config)
            returns = launcher.launch([[f"unit={index}"] for index in range(len(batches))], 0)
            results = [result for returned in returns for result in returned.return_value]
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".strip().splitlines()[0][:200]
            raise MemreelError(
                f"The launcher failed ({cause}). Finished work is saved, and the same command "
                f"resumes it. Logs are under {out / '.launcher'}."
            ) from error
    # Only now: after a failure or an interruption, jobs may still be waiting in the queue.
    shutil.rmtree(task.batches)
    return results


def _handed_over(batches: Sequence[object], logs: Path) -> Path:
    logs.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="queued-", dir=logs))
    for index, batch in enumerate(batches):
        (folder / str(index)).write_bytes(pickle.dumps(batch))
    return folder


def _slurm_array_limit() -> int:
    """How many jobs one submission may hold on this cluster."""
    if not shutil.which("scontrol"):
        raise MemreelError("Slurm's commands are not installed here. Submit from a login node.")
    said = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True)
    limits = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", said.stdout)
    if not limits:
        raise MemreelError(f"Slurm does not answer ({said.stderr.strip()[:160]}). Try `sinfo`.")
    return max(1, min(map(int, limits)))


def _check_installed(words: Sequence[str]) -> None:
    for word in (word for word in words if word.startswith("hydra/launcher=")):
        with suppress(KeyError):
            package, extra = _EXTRAS[word.partition("=")[2].partition("_")[0]]
            if not find_spec(package):
                raise MemreelError(f"{word} needs Memreel's `{extra}` extra. Install it first.")
