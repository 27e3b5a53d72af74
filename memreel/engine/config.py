"""Composing configs with Hydra, which here never creates a folder or changes directory."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from adapters.outside import encoders_wanted
from memreel.engine.overrides import Override, choices, combinations, quoted
from stories.errors import MemreelError
from testbed.identity import flattened

# By path, not by import: many users have a `conf` package of their own.
CONF = Path(__file__).parents[2] / "conf"
_OUTSIDE_GROUPS = ("memory", "generator")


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
    with initialize_config_dir(str(CONF), version_base="1.3"):
        loader = GlobalHydra.instance().config_loader()
        given = [choices(word, loader) for word in words]
        extra = _search_path(config_dir)
        if any(values[0].key in ("sweep", "hydra.mode") for values in given if values):
            probe = [values[0] for values in given if values[0].key in ("sweep", "hydra.mode")]
            hydra = _compose([*extra, *probe]).hydra
            multirun = multirun or getattr(hydra.mode, "name", "") == "MULTIRUN"
            preset = [
                choices(f"{key}={value}") for key, value in (hydra.sweeper.params or {}).items()
            ]
            keys = {values[0].key for values in given}
            given = [values for values in preset if values[0].key not in keys] + given
        return [_setting(job, extra) for job in combinations(given, multirun)]


def _search_path(config_dir: str | None) -> list[Override]:
    if config_dir is None:
        return []
    if not Path(config_dir).is_dir():
        raise MemreelError(f"--config-dir {config_dir} is not a folder.")
    return [Override("hydra.searchpath", f"[{quoted(f'file://{Path(config_dir).absolute()}')}]")]


def _setting(overrides: list[Override], extra: list[Override]) -> Setting:
    composed = _compose([*extra, *_with_outside_classes(overrides)])
    chosen = {group: str(option) for group, option in composed.hydra.runtime.choices.items()}
    task = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
    with explained():
        config: Any = OmegaConf.to_container(task, resolve=True, throw_on_missing=False)
    return Setting(config, chosen, tuple(overrides))


def _with_outside_classes(overrides: Sequence[Override]) -> list[Override]:
    """Spell out `memory=FILE.py:Class`, and give such a class the encoders that it names."""
    # An outside class's own settings are unknown to the config, so they need no plus sign.
    expanded = [replace(o, prefix="++") if ".settings." in o.key else o for o in overrides]
    for group in _OUTSIDE_GROUPS:
        named = [o for o in overrides if o.key == f"{group}._target_"]
        named += [o for o in overrides if o.key == group and re.search(r"[.:]", o.value)]
        if not named:
            continue
        target = named[0]
        settings = [o for o in expanded if o.key.startswith(f"{group}.") and o is not target]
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
