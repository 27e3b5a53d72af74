"""Where units of work run: here, across `accelerate` ranks, or through a Hydra launcher."""

import math
import os
import pickle
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any, TypeVar

from hydra import compose

from adapters.plugins.live_classes import check_can_travel
from memreel.common.errors import MemreelError
from memreel.common.secrets import REFERENCE, known_secrets, with_secrets
from memreel.config.compose import hydra_errors_explained
from memreel.config.hydra_session import hydra_session, launcher_for, search_path
from memreel.config.overrides import Axis, combinations, from_values
from testbed.identity import flatten

Unit = TypeVar("Unit")
Result = TypeVar("Result")

_EXTRAS = {"ray": ("ray", "ray"), "slurm": ("submitit", "slurm"), "submitit": ("submitit", "slurm")}


def split_launcher(axes: Sequence[Axis]) -> tuple[list[Axis], list[Axis]]:
    """Return the job's settings, and those of Hydra's launcher."""
    launcher = [axis for axis in axes if axis.key.startswith(("hydra/launcher", "hydra.launcher"))]
    rest = [axis for axis in axes if axis not in launcher]
    return rest, [] if launcher == [Axis("hydra/launcher", ["basic"])] else launcher


def refuse_live_classes(config: Mapping[str, Any]) -> None:
    for value in flatten(config).values():
        for target in value if isinstance(value, list) else [value]:
            check_can_travel(str(target))


@dataclass(frozen=True)
class _Task:
    """Tells a job where its own units are. It is small, since launchers copy it into each."""

    batches: Path
    home: Path

    def __call__(self, config: Any) -> Any:
        # Relative paths mean what they meant where the command was typed.
        os.chdir(self.home)
        with (self.batches / str(config.unit)).open("rb") as file:
            return _Unpickler(file).load()()


class _Pickler(pickle.Pickler):
    """Writes the name of a secret's variable in its place. A job inherits the environment."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self._secrets = known_secrets()

    def persistent_id(self, value: Any) -> str | None:
        if not (isinstance(value, str) and any(secret in value for secret in self._secrets)):
            return None
        for secret in sorted(self._secrets, key=len, reverse=True):
            value = value.replace(secret, f"${{oc.env:{self._secrets[secret]}}}")
        return str(value)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, text: str) -> str:
        for name in {*REFERENCE.findall(text)} - {*os.environ}:
            raise MemreelError(f"A secret is passed in {name}, which this job's environment lacks.")
        return with_secrets(text)


@contextmanager
def _typed_secrets_exported() -> Iterator[None]:
    typed = [secret for secret, variable in known_secrets().items() if not variable]
    exported = {f"MEMREEL_SECRET{number}": secret for number, secret in enumerate(typed)}
    os.environ.update(exported)
    try:
        yield
    finally:
        for name in exported:
            del os.environ[name]


def launch(
    work: Callable[[Sequence[Unit]], list[Result]],
    units: Sequence[Unit],
    axes: Sequence[Axis],
    out: Path,
    units_per_job: int = 1,
    config_dir: str | None = None,
) -> list[Result]:
    """Run the units through a Hydra launcher. A job that is pre-empted resumes."""
    logs = out.absolute() / ".launcher"
    (overrides,) = combinations([*axes, *from_values({"hydra.sweep.dir": logs})], multirun=False)
    words = [*map(str, overrides), *search_path(config_dir)]
    _check_installed(words)
    with hydra_session() as loader, _typed_secrets_exported():
        with hydra_errors_explained():
            config = compose("launch", words, return_hydra_config=True)
        if not units:
            return []
        if config.hydra.launcher._target_.endswith(".SlurmLauncher"):
            units_per_job = max(units_per_job, math.ceil(len(units) / _slurm_array_limit()))
        batches = [units[i : i + units_per_job] for i in range(0, len(units), units_per_job)]
        task = _Task(_handed_over([partial(work, batch) for batch in batches], logs), Path.cwd())
        try:
            launcher = launcher_for(task, config, loader)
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
        with (folder / str(index)).open("wb") as file:
            _Pickler(file).dump(batch)
    return folder


def _slurm_array_limit() -> int:
    """Return how many jobs one submission may hold on this cluster."""
    if not shutil.which("scontrol"):
        raise MemreelError("Slurm's commands are not installed here. Submit from a login node.")
    said = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True)
    limits = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", said.stdout)
    if not limits:
        raise MemreelError(f"Slurm does not answer ({said.stderr.strip()[:160]}). Try `sinfo`.")
    return max(1, min(map(int, limits)))


def _check_installed(words: Sequence[str]) -> None:
    for word in words:
        if word.startswith("hydra/launcher="):
            with suppress(KeyError):
                package, extra = _EXTRAS[word.partition("=")[2].partition("_")[0]]
                if not find_spec(package):
                    raise MemreelError(f"{word} needs Memreel's `{extra}` extra. Install it first.")
