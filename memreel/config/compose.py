"""Composes one resolved config for each point of a sweep.

The layers are Hydra's groups in `conf/`, then a saved run's config if any, then the overrides.
"""

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from hydra import compose
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException

from adapters.machine.devices import use_gpu_of_this_rank
from adapters.plugins.loader import encoders_wanted, locate, takes_setting
from memreel.common.command import user_path
from memreel.common.errors import MemreelError
from memreel.common.secrets import register_secrets, register_variables
from memreel.config.hydra_session import CONF, hydra_session, search_path
from memreel.config.overrides import Axis, Override, combinations, parse_words
from testbed.identity import flatten

_PLUGIN_GROUPS = ("memory", "generator", "judge")
# What lies below these is unknown to the config, so it needs no plus sign.
_OPEN_KEYS = re.compile(r"\.(settings|extra|arguments)\.")


@dataclass(frozen=True)
class SweepPoint:
    """One point of a sweep, resolved to plain values."""

    config: dict[str, Any]
    #: The option chosen in each config group.
    chosen: dict[str, str]
    overrides: tuple[Override, ...]

    def overrides_key(self, key: str) -> bool:
        return any(override.key == key for override in self.overrides)


@dataclass(frozen=True)
class BaseLayer:
    """Config that replaces the defaults of `conf/`, under the command's overrides."""

    #: By group.
    nodes: dict[str, Any]
    #: The option that each stands for, where names are made from it.
    chosen: dict[str, str]


class _Groups(NamedTuple):
    """What Hydra makes of the chosen options, before any interpolation."""

    config: Any
    chosen: dict[str, str]
    is_multirun: bool
    #: The words of a preset's sweep.
    sweep: list[str]


def options_of(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml") if path.stem != "outside")


def is_plugin(option: object) -> bool:
    return bool(re.search(r"[.:]", str(option)))


def compose_sweep(
    axes: Sequence[Axis],
    multirun: bool = False,
    config_dir: str | None = None,
    base: BaseLayer | None = None,
) -> list[SweepPoint]:
    config_dir = config_dir and str(user_path(config_dir))
    use_gpu_of_this_rank()
    # The last value for a key wins, also over a sweep.
    distinct = list({(axis.key, axis.prefix == "~"): axis for axis in axes}.values())
    firsts = (axis.overrides[0] for axis in distinct if axis.values)
    if presets := [first for first in firsts if _may_hold_a_sweep(first, config_dir)]:
        groups = _compose_groups(presets, config_dir)
        if multirun := multirun or groups.is_multirun:
            keys = {axis.key for axis in distinct}
            distinct = [
                axis for axis in parse_words(groups.sweep) if axis.key not in keys
            ] + distinct
    jobs = _drop_inapplicable_settings(combinations(distinct, multirun), config_dir)
    return list(_resolve_points(jobs, config_dir, base or BaseLayer({}, {})))


def compose_one(axes: Sequence[Axis], config_dir: str | None = None) -> SweepPoint:
    return compose_sweep(axes, config_dir=config_dir)[0]


def compose_file(name: str, axes: Sequence[Axis]) -> dict[str, Any]:
    """Compose the settings of a command that has them in `conf/NAME.yaml`."""
    (overrides,) = combinations(axes, multirun=False)
    words = [str(_force_add(o) if _OPEN_KEYS.search(o.key) else o) for o in overrides]
    register_variables(" ".join(words))
    try:
        with hydra_session():
            config: Any = OmegaConf.to_container(compose(name, words), resolve=True)
    except (HydraException, OmegaConfBaseException) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise MemreelError(f"{cause}. The settings are in {CONF / name}.yaml.") from error
    register_secrets(config)
    return dict(config)


def _resolve_points(
    jobs: list[list[Override]], config_dir: str | None, base: BaseLayer
) -> Iterator[SweepPoint]:
    """Resolve each job's config, and those that differ in their seed alone only once."""
    shared: dict[tuple[Override, ...], SweepPoint | None] = {}
    for job in jobs:
        seed = next((o for o in job if o.key == "seed" and o.swept and type(o.value) is int), None)
        others = tuple(o for o in job if o is not seed)
        if seed and (earlier := shared.get(others)):
            yield SweepPoint(earlier.config | {"seed": seed.value}, earlier.chosen, tuple(job))
            continue
        point, depends_on_seed = _resolve_point(job, config_dir, base)
        shared[others] = None if depends_on_seed else point
        yield point


def _drop_inapplicable_settings(
    jobs: list[list[Override]], config_dir: str | None
) -> list[list[Override]]:
    """Give a memory's setting only to the swept memories that have it, if any does."""
    memories = {o for job in jobs for o in job if o.key == "memory" and o.swept}
    keys = {o.key for o in jobs[0] if o.key.startswith("memory.") and not o.prefix}
    if not keys:
        return jobs
    lacking = {}
    for memory in memories:
        has_setting = _setting_filter(memory, config_dir)
        lacking[memory] = {key for key in keys if not has_setting(key.split(".")[1])}
    unknown = keys.intersection(*lacking.values())
    kept = (
        tuple(o for o in job if not any(o.key in lacking.get(m, unknown) - unknown for m in job))
        for job in jobs
    )
    return [list(job) for job in dict.fromkeys(kept)]


def _setting_filter(memory: Override, config_dir: str | None) -> Callable[[str], bool]:
    if is_plugin(memory.value):
        return partial(takes_setting, locate(memory.value))
    return {*_compose_groups([memory], config_dir).config["memory"]}.__contains__


def _may_hold_a_sweep(override: Override, config_dir: str | None) -> bool:
    if override.key in ("sweep", "hydra.mode") or "hydra.sweeper.params" in override.key:
        return True
    preset = Path(str(config_dir), override.key, f"{override.value}.yaml")
    return bool(config_dir) and preset.is_file()


def _resolve_point(
    overrides: list[Override], config_dir: str | None, base: BaseLayer
) -> tuple[SweepPoint, bool]:
    """Resolve one job's config. Also return whether some setting refers to the seed."""
    expanded = _expand_plugins(overrides)
    options = [o for o in expanded if _is_for_hydra(o, config_dir)]
    groups = _compose_groups(options, config_dir)
    tree = OmegaConf.create(groups.config | base.nodes)
    OmegaConf.set_struct(tree, True)
    with explain_hydra_errors():
        for override in (o for o in expanded if o not in options):
            # A saved config lacks the settings that were added since.
            is_inherited = override.key.partition(".")[0] in base.nodes
            _apply(tree, _force_add(override) if is_inherited else override)
        unresolved = str(OmegaConf.to_container(tree))
        register_variables(unresolved)
        config: Any = OmegaConf.to_container(tree, resolve=True, throw_on_missing=False)
    register_secrets(config)
    depends_on_seed = re.search(r"\$\{[^}]*\bseed\b", unresolved)
    return SweepPoint(config, groups.chosen | base.chosen, tuple(overrides)), bool(depends_on_seed)


def _is_for_hydra(override: Override, config_dir: str | None) -> bool:
    group = override.key.partition("@")[0]
    is_group = any(Path(root, group).is_dir() for root in (CONF, config_dir) if root)
    is_hydras = override.prefix == "~" or group.startswith(("hydra.", "hydra/"))
    return (is_group and not isinstance(override.value, dict)) or is_hydras


def _apply(tree: DictConfig, override: Override) -> None:
    try:
        OmegaConf.update(tree, override.key, override.value, force_add=bool(override.prefix))
    except (ConfigAttributeError, ConfigKeyError) as error:
        known = [
            *flatten(_compose_groups([], None).config),
            *(path.name for path in CONF.iterdir()),
        ]
        raise MemreelError(
            f"There is no setting {override.key} here.{_did_you_mean(override.key, known)} "
            "`memreel rollout --cfg` lists the settings."
        ) from error


def _expand_plugins(overrides: Sequence[Override]) -> list[Override]:
    """Expand `memory=FILE.py:Class`, and give such a class the encoders that it names."""
    expanded = [_force_add(o) if _OPEN_KEYS.search(o.key) else o for o in overrides]
    for group in _PLUGIN_GROUPS:
        # Another class for a judge keeps that judge's settings.
        named = [o for o in overrides if o.key == f"{group}._target_" and group != "judge"]
        named += [o for o in overrides if o.key == group and is_plugin(o.value)]
        if not named:
            continue
        target = max(named, key=overrides.index).value
        settings = [o for o in expanded if o.key.startswith(f"{group}.") and o not in named]
        expanded = [
            Override(group, "outside"),
            Override(f"{group}._target_", target),
            *(Override(f"{group}.{name}", f"${{{name}}}", "+") for name in encoders_wanted(target)),
            *(o for o in expanded if o.key.partition(".")[0] != group),
            *map(_force_add, settings),
        ]
    return expanded


def _force_add(override: Override) -> Override:
    return replace(override, prefix=override.prefix or "++")


def _compose_groups(options: Sequence[Override], config_dir: str | None) -> _Groups:
    words = (*search_path(config_dir), *sorted(map(str, options), key=lambda w: w.startswith("~")))
    files = (path for root in (CONF, config_dir) if root for path in Path(root).rglob("*.yaml"))
    return _compose_cached(words, tuple(path.stat().st_mtime_ns for path in files))


@lru_cache(maxsize=256)
def _compose_cached(words: tuple[str, ...], _file_times: tuple[int, ...]) -> _Groups:
    """Let Hydra compose the groups, once, since that takes a tenth of a second."""
    with hydra_session(), explain_hydra_errors():
        composed = compose("config", list(words), return_hydra_config=True)
        hydra, keys = composed.hydra, [str(key) for key in composed if key != "hydra"]
        return _Groups(
            OmegaConf.to_container(OmegaConf.masked_copy(composed, keys)),
            {group: str(option) for group, option in hydra.runtime.choices.items()},
            getattr(hydra.mode, "name", "") == "MULTIRUN",
            [f"{key}={value}" for key, value in (hydra.sweeper.params or {}).items()],
        )


@contextmanager
def explain_hydra_errors() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        group, _, option = (error.missing_cfg_file or "").rpartition("/")
        known = [name for name in error.options or [] if name != "outside"]
        raise MemreelError(
            f"{group}={option} is unknown.{_did_you_mean(option, known)} Use {', '.join(known)}."
        ) from error
    except (HydraException, OmegaConfBaseException) as error:
        first_line = str(error).split("\n")[0]
        raise MemreelError(f"{first_line.rstrip('.')}. See `memreel rollout --help`.") from error


def _did_you_mean(word: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, 1)
    return f" Did you mean {close[0]}?" if close else ""
