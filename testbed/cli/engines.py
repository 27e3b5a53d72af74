"""Where the units of work run: here, across `accelerate` ranks, or through a Hydra launcher."""

import os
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

from stories.errors import MemreelError
from testbed.cli.config import CONF, explained
from testbed.cli.overrides import quoted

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
    work: Callable[[Unit], Result]
    units: Sequence[Unit]
    home: Path

    def __call__(self, config: Any) -> Result:
        # Relative paths mean what they meant where the command was typed.
        os.chdir(self.home)
        return self.work(self.units[config.unit])


def launch(
    work: Callable[[Unit], Result],
    units: Sequence[Unit],
    words: Sequence[str],
    out: Path,
    config_dir: str | None = None,
) -> list[Result]:
    """One launcher job per unit. A job that is run again resumes, which survives pre-emption."""
    # Sweepers build this context the same way; Hydra offers no public constructor for it.
    from hydra._internal.callbacks import Callbacks

    _check_installed(words)
    overrides = [*words, f"hydra.sweep.dir={quoted(str(out.absolute() / '.launcher'))}"]
    if config_dir:
        overrides.append(f"hydra.searchpath=[{quoted(f'file://{Path(config_dir).absolute()}')}]")
    with initialize_config_dir(str(CONF), version_base="1.3"):
        with explained():
            config = compose("launch", overrides, return_hydra_config=True)
        setup_globals()
        context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
        task = _Task(work, units, Path.cwd())
        try:
            launcher = Plugins.instance().instantiate_launcher(context, task, config)
            returns = launcher.launch([[f"unit={index}"] for index in range(len(units))], 0)
            return [returned.return_value for returned in returns]
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".strip().splitlines()[0][:200]
            raise MemreelError(
                f"The launcher failed ({cause}). Finished work is saved, and the same command "
                f"resumes it. Logs are under {out / '.launcher'}."
            ) from error


def _check_installed(words: Sequence[str]) -> None:
    for word in (word for word in words if word.startswith("hydra/launcher=")):
        with suppress(KeyError):
            package, extra = _EXTRAS[word.partition("=")[2].partition("_")[0]]
            if not find_spec(package):
                raise MemreelError(f"{word} needs Memreel's `{extra}` extra. Install it first.")
