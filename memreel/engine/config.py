"""From a command's words to one resolved config for each point of its sweep."""

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra import compose
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from adapters.devices import use_gpu_of_this_rank
from adapters.outside import encoders_wanted, locate, start_afresh, takes_setting
from memreel.engine.hydra_session import CONF, hydra_session, search_path
from memreel.engine.overrides import Override, choices, combinations
from stories.errors import MemreelError
from stories.secrets import remember_secrets
from testbed.identity import flattened

_OUTSIDE_GROUPS = ("memory", "generator", "judge")
# What lies below these is unknown to the config, so it needs no plus sign.
_OPEN_KEYS = re.compile(r"\.(settings|extra|arguments)\.")


@dataclass(frozen=True)
class Setting:
    """One point of a sweep, resolved to plain values."""

    config: dict[str, Any]
    #: The option chosen in each config group.
    chosen: dict[str, str]
    overrides: tuple[Override, ...]

    def overrides_key(self, key: str) -> bool:
        return any(override.key == key for override in self.overrides)


def options_of(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml") if path.stem != "outside")


def compose_settings(
    words: Sequence[str], multirun: bool = False, config_dir: str | None = None
) -> list[Setting]:
    start_afresh()
    use_gpu_of_this_rank()
    with hydra_session() as loader:
        # The last word for a key wins, also over a sweep.
        last = {(v[0].key, v[0].prefix == "~"): v for v in (choices(w, loader) for w in words)}
        given, extra = list(last.values()), search_path(config_dir)
        if presets := [values[0] for values in given if _may_hold_a_sweep(values[0], config_dir)]:
            hydra = _compose([*extra, *presets]).hydra
            multirun = multirun or getattr(hydra.mode, "name", "") == "MULTIRUN"
            params = hydra.sweeper.params or {} if multirun else {}
            preset = [choices(f"{key}={value}", loader) for key, value in params.items()]
            keys = {values[0].key for values in given}
            given = [values for values in preset if values[0].key not in keys] + given
        jobs = _for_their_memories(combinations(given, multirun), extra)
        return list(_settings(jobs, extra))


def _settings(jobs: list[list[Override]], extra: list[Override]) -> Iterator[Setting]:
    """Hydra takes a tenth of a second for each, so those that differ in seed alone share that."""
    shared: dict[tuple[Override, ...], Setting | None] = {}
    for job in jobs:
        seed = next((o for o in job if o.key == "seed" and o.swept and o.value.isdigit()), None)
        others = tuple(o for o in job if o is not seed)
        if seed and (earlier := shared.get(others)):
            yield Setting(earlier.config | {"seed": int(seed.value)}, earlier.chosen, tuple(job))
            continue
        setting, depends_on_seed = _setting(job, extra)
        shared[others] = None if depends_on_seed else setting
        yield setting


def _for_their_memories(jobs: list[list[Override]], extra: list[Override]) -> list[list[Override]]:
    """In a sweep of memories, a memory's setting goes to those that have it, if any does."""
    memories = {o for job in jobs for o in job if o.key == "memory" and o.swept}
    keys = {o.key for o in jobs[0] if o.key.startswith("memory.") and not o.prefix}
    lacking = {
        memory: {key for key in keys if not has(key.split(".")[1])}
        for memory in (memories if keys else ())
        for has in [_settings_of(memory, extra)]
    }
    unknown = keys.intersection(*lacking.values())
    kept = (
        tuple(o for o in job if not any(o.key in lacking.get(m, unknown) - unknown for m in job))
        for job in jobs
    )
    return [list(job) for job in dict.fromkeys(kept)]


def _settings_of(memory: Override, extra: list[Override]) -> Callable[[str], bool]:
    if is_outside(memory.value):
        return partial(takes_setting, locate(memory.text))
    return {*_compose([*extra, memory]).memory}.__contains__


def _may_hold_a_sweep(override: Override, config_dir: str | None) -> bool:
    if override.key in ("sweep", "hydra.mode") or "hydra.sweeper.params" in override.key:
        return True
    return (
        bool(config_dir) and Path(str(config_dir), override.key, f"{override.text}.yaml").is_file()
    )


def _setting(overrides: list[Override], extra: list[Override]) -> tuple[Setting, bool]:
    composed = _compose([*extra, *_with_outside_classes(overrides)])
    chosen = {group: str(option) for group, option in composed.hydra.runtime.choices.items()}
    task = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    with explained():
        config: Any = OmegaConf.to_container(task, resolve=True, throw_on_missing=False)
    remember_secrets(config)
    depends_on_seed = re.search(r"\$\{[^}]*\bseed\b", str(OmegaConf.to_container(task)))
    return Setting(config, chosen, tuple(overrides)), bool(depends_on_seed)


def is_outside(option: object) -> bool:
    return bool(re.search(r"[.:]", str(option)))


def _with_outside_classes(overrides: Sequence[Override]) -> list[Override]:
    """Spell out `memory=FILE.py:Class`, and give such a class the encoders that it names."""
    expanded = [replace(o, prefix="++") if _OPEN_KEYS.search(o.key) else o for o in overrides]
    for group in _OUTSIDE_GROUPS:
        # Another class for a judge keeps that judge's settings.
        named = [o for o in overrides if o.key == f"{group}._target_" and group != "judge"]
        named += [o for o in overrides if o.key == group and is_outside(o.value)]
        named.sort(key=overrides.index, reverse=True)
        if not named:
            continue
        target = named[0]
        settings = [o for o in expanded if o.key.startswith(f"{group}.") and o not in named]
        others = [o for o in expanded if o.key.partition(".")[0] != group]
        expanded = [
            Override(group, "outside"),
            Override(f"{group}._target_", target.value),
            *(
                Override(f"{group}.{name}", f"${{{name}}}", "+")
                for name in encoders_wanted(target.text)
            ),
            *others,
            *(replace(setting, prefix="++") for setting in settings),
        ]
    return expanded


def _compose(overrides: Sequence[Override]) -> DictConfig:
    with explained():
        return compose(
            "config", [str(override) for override in overrides], return_hydra_config=True
        )


@contextmanager
def explained() -> Iterator[None]:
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
        if unknown := re.match(r"Could not override '([^']+)'", first_line):
            keys = flattened(OmegaConf.to_container(compose("config")))  # type: ignore[arg-type]
            known = [*keys, *(path.name for path in CONF.iterdir())]
            raise MemreelError(
                f"There is no setting {unknown[1]} here.{_did_you_mean(unknown[1], known)} "
                "`memreel rollout --cfg` lists the settings."
            ) from error
        raise MemreelError(f"{first_line.rstrip('.')}. See `memreel rollout --help`.") from error


def _did_you_mean(word: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, 1)
    return f" Did you mean {close[0]}?" if close else ""


def whole_number(config: dict[str, Any], key: str, minimum: int, maximum: int) -> int:
    value = config[key]
    if not isinstance(value, int) or isinstance(value, bool) or not minimum <= value <= maximum:
        raise MemreelError(f"{key}={value} must be a whole number from {minimum} to {maximum:,}.")
    return value


def one_of(config: dict[str, Any], key: str, allowed: Sequence[Any]) -> Any:
    if config[key] not in allowed:
        names = (str(option).lower().replace("none", "null") for option in allowed)
        raise MemreelError(f"{key}={config[key]} is unknown. Use {', '.join(names)}.")
    return config[key]
