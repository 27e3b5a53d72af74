"""Sends batches of work to a Hydra launcher, such as Slurm's or Ray's."""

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

from adapters.plugins.loader import check_importable
from memreel.common.command import command_scope, start_dir
from memreel.common.errors import MemreelError
from memreel.common.secrets import (
    ENV_REFERENCE,
    register_variables,
    registered_secrets,
    replace_secrets,
)
from memreel.config.compose import explain_hydra_errors
from memreel.config.hydra_session import hydra_session, launcher_for, search_path
from memreel.config.overrides import Axis, combinations, from_values
from testbed.identity import flatten

Unit = TypeVar("Unit")
Result = TypeVar("Result")

_EXPORTED = "MEMREEL_SECRET_"
_EXTRAS = {"ray": ("ray", "ray"), "slurm": ("submitit", "slurm"), "submitit": ("submitit", "slurm")}


def check_launchable(config: Mapping[str, Any]) -> None:
    for value in flatten(config).values():
        for target in value if isinstance(value, list) else [value]:
            check_importable(str(target))


@dataclass(frozen=True)
class _Task:
    """Tells a job where its own units are. It is small, since launchers copy it into each."""

    batches: Path
    home: Path

    def __call__(self, config: Any) -> Any:
        # Relative paths mean what they meant where the command was typed.
        os.chdir(self.home)
        with command_scope(), (self.batches / str(config.unit)).open("rb") as file:
            return _Unpickler(file).load()()


class _Pickler(pickle.Pickler):
    """Writes the name of a secret's variable in its place. A job inherits the environment."""

    def __init__(self, file: IO[bytes], variables: Mapping[str, str]) -> None:
        super().__init__(file)
        self._variables = variables

    def persistent_id(self, value: Any) -> str | None:
        if not isinstance(value, str):
            return None
        references = {secret: f"${{oc.env:{name}}}" for secret, name in self._variables.items()}
        text = references.get(value) or replace_secrets(value, references)
        return None if text == value else text


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, text: str) -> str:
        if missing := {*ENV_REFERENCE.findall(text)} - {*os.environ}:
            raise MemreelError(
                f"A secret is passed in {min(missing)}, which this job's environment lacks."
            )
        # The user's own variables are saved by name in the run's config. Memreel's are not.
        register_variables(text.replace(f"${{oc.env:{_EXPORTED}", ""))
        return ENV_REFERENCE.sub(lambda match: os.environ[match[1]], text)


@contextmanager
def _exporting_secrets() -> Iterator[dict[str, str]]:
    """Yield each secret's environment variable, and export those that were typed."""
    secrets = registered_secrets()
    typed = [secret for secret, variable in secrets.items() if not variable]
    exported = {secret: f"{_EXPORTED}{number}" for number, secret in enumerate(typed)}
    os.environ.update({name: secret for secret, name in exported.items()})
    try:
        yield {secret: variable or exported[secret] for secret, variable in secrets.items()}
    finally:
        for name in exported.values():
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
    with hydra_session() as loader, _exporting_secrets() as variables:
        with explain_hydra_errors():
            config = compose("launch", words, return_hydra_config=True)
        if not units:
            return []
        if config.hydra.launcher._target_.endswith(".SlurmLauncher"):
            units_per_job = max(units_per_job, math.ceil(len(units) / _slurm_array_limit()))
        batches = [units[i : i + units_per_job] for i in range(0, len(units), units_per_job)]
        queued = _write_batches([partial(work, batch) for batch in batches], logs, variables)
        task = _Task(queued, start_dir())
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


def _write_batches(batches: Sequence[object], logs: Path, variables: Mapping[str, str]) -> Path:
    logs.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="queued-", dir=logs))
    for index, batch in enumerate(batches):
        with (folder / str(index)).open("wb") as file:
            _Pickler(file, variables).dump(batch)
    return folder


def _slurm_array_limit() -> int:
    """Return how many jobs one submission may hold on this cluster."""
    if not shutil.which("scontrol"):
        raise MemreelError("Slurm's commands are not installed here. Submit from a login node.")
    process = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True)
    limits = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", process.stdout)
    if not limits:
        raise MemreelError(f"Slurm does not answer ({process.stderr.strip()[:160]}). Try `sinfo`.")
    return max(1, min(map(int, limits)))


def _check_installed(words: Sequence[str]) -> None:
    for word in words:
        if word.startswith("hydra/launcher="):
            with suppress(KeyError):
                package, extra = _EXTRAS[word.partition("=")[2].partition("_")[0]]
                if not find_spec(package):
                    raise MemreelError(f"{word} needs Memreel's `{extra}` extra. Install it first.")
