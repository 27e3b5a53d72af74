"""Which settings a study swept, and its conditions along each."""

import re
from typing import Any

from analysis.results import Analysis

LIMITS = ("budget", "capacity")


def family(results: Analysis, name: str) -> str:
    """Return a condition's name without its budget."""
    return re.sub(rf"_b{results.conditions[name].budget}(?=_|$)", "", name, count=1)


def _stem(results: Analysis, name: str) -> str | None:
    match = re.match(rf"(.+?)_b{results.conditions[name].budget}(_|$)", name)
    return match[1] if match else None


def memory_of(results: Analysis, name: str) -> str:
    """Return the part of a condition's name that all settings of its memory share."""
    is_none = results.conditions[name].memory == "none" and name.startswith("none_")
    return "none" if is_none else _stem(results, name) or name


def settings_of(results: Analysis, name: str) -> dict[str, Any]:
    """Return a condition's settings, or derive them from its name if none are stored."""
    facts = results.conditions[name]
    return facts.settings or {"memory": family(results, name), "budget": facts.budget}


def swept_keys(results: Analysis) -> list[str]:
    """Return the settings in which some conditions differ while equal in all else."""
    keys = dict.fromkeys(key for name in results.conditions for key in settings_of(results, name))
    return [k for k in keys if k != "memory" and any(len(c) > 1 for c in curves_along(results, k))]


def curves_along(results: Analysis, key: str) -> list[list[str]]:
    curves: list[list[str]] = []
    for name in results.conditions:
        settings = settings_of(results, name)
        if (key in LIMITS and not settings["budget"]) or (
            key.startswith("memory.") and settings[key] is None
        ):
            continue
        for curve in curves:
            members = [settings_of(results, other) for other in curve]
            # Two versions of a memory have equal settings, and differ only in their names.
            stems = {_stem(results, other) for other in (name, *curve)}
            if len(stems) < 2 and all(o | {key: settings[key]} == settings != o for o in members):
                curve.append(name)
                break
        else:
            curves.append([name])
    return curves
