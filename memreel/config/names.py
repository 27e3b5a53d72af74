"""Names conditions. A condition's name is also its folder."""

import glob
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from adapters.plugins.loader import locate, snake_case
from memreel.common.command import user_path
from memreel.common.errors import MemreelError
from memreel.common.secrets import MASK, redact_settings
from memreel.config.compose import SweepPoint
from memreel.config.overrides import Override
from testbed.disk.files import hash_json
from testbed.identity import flatten
from testbed.migration import find_condition_named_with_secrets
from testbed.store.find import migrated_runs

_MAX_NAME = 120
_ANY = "xANYx"
_MEMORY_PARTS = ("prompt_encoder", "text_frame_encoder", "frame_encoder", "locator", "reader")
# These have a folder level of their own, or change no result.
_NEVER_IN_NAMES = re.compile(
    r"seed|stories|cohort|shots|out|name|overwrite|adopt|retries|runs_per_job|sweep|judge.*|hydra.*"
    r"|max_renders|first|like|reuse|overlap|film"
    r"|(.*\.)?(device|index_device|offload|cache|cache_gib|timeout|patience|concurrency|url|key_env)|memory\.(_target_|target|python)|generator\.source"
)


def component_name(point: SweepPoint, group: str) -> str:
    option = point.chosen[group]
    if option == "outside":
        name = snake_case(locate(point.config[group]["_target_"]).__name__)
        return f"outside_{name}" if name == "none" else name
    if option in ("process", "process_streaming", "process_world", "vmem"):
        target = str(point.config[group]["target"])
        name = target.rpartition(":")[2] if ".py:" in target else Path(target).stem
        return snake_case(name) if re.fullmatch(r"\w+", name) else option
    if option == "keyframe_first":
        return f"{point.chosen['keyframe']}+{point.chosen['video']}"
    return option


def check_name(name: str) -> None:
    if not re.fullmatch(r"[^./\\\x00-\x1f][^/\\\x00-\x1f]*", name) or name in (
        "report",
        "_segments",
        "_branches",
        "_revisit",
    ):
        raise MemreelError(f"The name {name!r} cannot name a condition's folder. Choose another.")


def condition_name(point: SweepPoint, memory: str) -> str:
    """Name a condition after its memory and the settings that tell it apart, without secrets."""
    overrides = [o for o in point.overrides if _tells_apart(o, point, memory)]
    secrets = [o for o in overrides if _shown(o) != str(o.value)]
    if swept := next((o for o in secrets if o.swept and _shown(o) == MASK), None):
        raise MemreelError(f"{swept.key} has the name of a secret. To sweep it, rename it.")
    if secrets and (stored := _stored_name(point, memory, overrides, secrets)):
        return stored
    return _name(point, memory, [o for o in overrides if _shown(o) != MASK])


def _stored_name(
    point: SweepPoint, memory: str, overrides: Sequence[Override], secrets: Sequence[Override]
) -> str | None:
    """Find the condition in a study of format 1, whose names showed or left out such values."""
    plain = [o for o in overrides if o not in secrets]
    blanks = [replace(o, key=o.key + _ANY, value=_ANY) for o in secrets]
    subsets = (shown for n in range(len(blanks) + 1) for shown in combinations(blanks, n))
    names = (glob.escape(_name(point, memory, [*plain, *shown])) for shown in subsets)
    runs = migrated_runs(user_path(str(point.config["out"])))
    return find_condition_named_with_secrets(
        [name.replace(f"{_ANY}-{_ANY}", "-*") for name in names],
        {o.key: _shown(o) for o in secrets},
        {run.manifest.condition: flatten(run.manifest.config) for run in runs},
    )


def _shown(override: Override) -> str:
    return str(redact_settings({override.key: override.value})[override.key])


def _name(point: SweepPoint, memory: str, overrides: Sequence[Override]) -> str:
    config = point.config
    name = None if config["name"] is None else str(config["name"])
    if name is not None:
        check_name(name)
    capacity = [f"c{config['capacity']}"] if config["capacity"] else []
    parts = [
        name
        or (memory if memory == "none" else "_".join([memory, f"b{config['budget']}", *capacity]))
    ]
    for override in overrides:
        if override.key == "memory":
            parts += [memory] if name else []
        elif override.key == "budget":
            parts += [f"b{config['budget']}"] if name else []
        elif override.key == "capacity":
            parts += capacity if name else []
        else:
            parts.append(suffix_of(override))
    # Settings are sorted, so that their order on the command line does not matter.
    return join_name([parts[0], *sorted(parts[1:], key=lambda part: (part != memory, part))])


def join_name(parts: Sequence[str]) -> str:
    condition = "_".join(parts)
    if len(condition.encode()) > _MAX_NAME:
        condition = f"{condition[: _MAX_NAME // 3]}_{hash_json(condition)[:8]}"
    return condition


def _tells_apart(override: Override, point: SweepPoint, memory: str) -> bool:
    group = override.key.partition(".")[0]
    if _NEVER_IN_NAMES.fullmatch(override.key) or (
        override.key in ("budget", "capacity", "pictures") and memory == "none"
    ):
        return False
    if override.key == "pictures":
        return override.value is False or (override.swept and isinstance(override.value, str))
    if group in _MEMORY_PARTS and group not in point.config["memory"]:
        return False
    if override.key == "memory.without" and point.config["memory"].get("without") is None:
        return False
    on_the_memory = override.key.startswith("memory.") or override.key == "strip_looks"
    if override.key == "strip_looks" and point.config["strip_looks"] is None:
        return False
    return override.swept or (on_the_memory and point.config["name"] is None)


def suffix_of(override: Override) -> str:
    text = str(override.value).lower() if isinstance(override.value, bool) else _shown(override)
    text = re.sub(r"^\[secret:(\w{8})\w*]$", r"\1", text)
    readable = re.sub(r"[^\w.+-]+", "-", text.rstrip("/").rpartition("/")[2]).strip("-")
    if readable != text:
        readable += f"-{hash_json(text)[:4]}"
    return f"{override.key.removeprefix('memory.')}-{readable}"
