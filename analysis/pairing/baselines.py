"""Choose each condition's baseline: the `none` that shares its generator and prompts."""

from collections.abc import Mapping
from typing import Any

from analysis.pairing.paired import Cell, Pairing, mismatches
from memreel.common.errors import MemreelError, short_list
from testbed import Run

#: By condition: its `memory`, `settings` and `setup`, as far as they are known.
Facts = Mapping[str, Mapping[str, Any]]

_NO_MEMORY = ("none", "no_memory")
_SETUP_KEYS = ("generator", "keyframe", "video", "cuts", "strip_looks", "prompt_mode", "language")


def is_setup_key(key: str) -> bool:
    return key.partition(".")[0] in _SETUP_KEYS


def setups(conditions: Mapping[str, Mapping[Cell, Run]]) -> list[list[str]]:
    """Group the conditions that share a generator and prompts."""
    groups: list[list[str]] = []
    for name, runs in conditions.items():
        for group in groups:
            group_runs = conditions[group[0]]
            pairs = ([group_runs[cell], runs[cell]] for cell in runs.keys() & group_runs.keys())
            if not any(any(mismatches(pair, Pairing())) for pair in pairs):
                group.append(name)
                break
        else:
            groups.append([name])
    return groups


def setup_titles(groups: list[list[str]], settings: Facts) -> dict[str, str]:
    """Title each condition by the settings that tell its group from the others."""
    group_settings = [settings[group[0]] for group in groups]
    keys = [
        k
        for k in group_settings[0]
        if is_setup_key(k) and len({repr(s[k]) for s in group_settings}) > 1
    ]
    if len({setup.get("generator") for setup in group_settings}) == len(groups):
        keys = [key for key in keys if "." not in key]
    titles = [
        ", ".join(f"{key}={'null' if setup[key] is None else setup[key]}" for key in keys)
        for setup in group_settings
    ]
    if len(set(titles)) < len(titles):
        titles = [f"as {group[0]}" for group in groups]
    return {name: title for group, title in zip(groups, titles, strict=True) for name in group}


def choose_baselines(conditions: Facts, requested: str | None) -> tuple[str | None, dict[str, str]]:
    """Return the study's main baseline, and the baseline of every other condition."""
    main = _find_condition(conditions, requested)
    if requested is not None:
        return main, {name: str(main) for name in conditions if name != main}
    no_memory = [name for name, facts in conditions.items() if _has_no_memory(name, facts)]
    matches = {
        name: _match_baseline(name, no_memory, main, conditions)
        for name in conditions
        if name not in no_memory
    }
    baselines = {name: baseline for name, baseline in matches.items() if baseline}
    main = main or next(iter(baselines.values()), None)
    # An extra `none` that is no condition's baseline is compared with the main one.
    baselines |= {n: main for n in no_memory if main and n != main and n not in baselines.values()}
    return main, {name: baselines[name] for name in conditions if name in baselines}


def counterparts(
    conditions: Facts, main: str | None, baselines: Mapping[str, str]
) -> dict[str, str]:
    """Match each condition of another baseline to the same memory under the main baseline."""

    def memory_of(name: str) -> object:
        if settings := conditions[name].get("settings"):
            return {key: value for key, value in settings.items() if not is_setup_key(key)}
        return set(name.split("_")) - set(baselines[name].split("_"))

    matches: dict[str, str] = {}
    for name in baselines:
        if baselines[name] != main:
            same_memory = [
                n for n in baselines if baselines[n] == main and memory_of(n) == memory_of(name)
            ]
            if len(same_memory) == 1:
                matches[name] = same_memory[0]
    return matches


def _has_no_memory(name: str, facts: Mapping[str, Any]) -> bool:
    return (facts.get("memory") or name.casefold()) in _NO_MEMORY or name.casefold() in _NO_MEMORY


def _match_baseline(
    name: str, no_memory: list[str], main: str | None, conditions: Facts
) -> str | None:
    same_setup = [
        n for n in no_memory if conditions[n].get("setup") == conditions[name].get("setup")
    ]
    # A counts file has no setups, but a condition's name repeats its swept settings.
    matches = [n for n in same_setup if set(n.split("_")[1:]) <= set(name.split("_"))]
    matches = matches or [n for n in same_setup if n == main or len(same_setup) == 1]
    return max(matches, key=len, default=None)


def _find_condition(conditions: Facts, requested: str | None) -> str | None:
    """Find a condition by name, or by its memory if that is unique."""
    names = _NO_MEMORY if requested is None or requested in _NO_MEMORY else (requested.casefold(),)
    if requested in conditions:
        return requested
    by_name = [name for name in conditions if name.casefold() in names]
    by_memory = [name for name, facts in conditions.items() if facts.get("memory") in names]
    for matches in (by_name, by_memory):
        if len(matches) == 1:
            return matches[0]
    if requested is not None:
        raise MemreelError(
            f"The baseline {requested} is not one condition. Use {short_list(conditions, 12)}."
        )
    return None
