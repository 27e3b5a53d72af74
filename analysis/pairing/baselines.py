"""Which condition each is compared with: the `none` that shares its generator and prompts."""

from collections.abc import Mapping
from typing import Any

from analysis.pairing.paired import Cell, Pairing, mismatches
from memreel.common.errors import MemreelError, short_list
from testbed import Run

#: By condition: its `memory`, `settings` and `setup`, as far as they are known.
Facts = Mapping[str, Mapping[str, Any]]

_NO_MEMORY = ("none", "no_memory")
_OF_A_SETUP = ("generator", "keyframe", "video", "strip_looks", "prompt_mode", "language")


def is_of_the_setup(key: str) -> bool:
    return key.partition(".")[0] in _OF_A_SETUP


def setups(conditions: Mapping[str, Mapping[Cell, Run]]) -> list[list[str]]:
    """Group the conditions that share a generator and prompts."""
    groups: list[list[str]] = []
    for name, runs in conditions.items():
        for group in groups:
            theirs = conditions[group[0]]
            pairs = ([theirs[cell], runs[cell]] for cell in runs.keys() & theirs.keys())
            if not any(any(mismatches(pair, Pairing())) for pair in pairs):
                group.append(name)
                break
        else:
            groups.append([name])
    return groups


def setup_titles(groups: list[list[str]], settings: Facts) -> dict[str, str]:
    """Title each condition by the settings that tell its group from the others."""
    firsts = [settings[group[0]] for group in groups]
    keys = [k for k in firsts[0] if is_of_the_setup(k) and len({repr(s[k]) for s in firsts}) > 1]
    if len({own.get("generator") for own in firsts}) == len(groups):
        keys = [key for key in keys if "." not in key]
    titles = [
        ", ".join(f"{key}={'null' if own[key] is None else own[key]}" for key in keys)
        for own in firsts
    ]
    if len(set(titles)) < len(titles):
        titles = [f"as {group[0]}" for group in groups]
    return {name: title for group, title in zip(groups, titles, strict=True) for name in group}


def choose_baselines(conditions: Facts, wanted: str | None) -> tuple[str | None, dict[str, str]]:
    """Return the study's first baseline, and each other condition's own."""
    first = _named(conditions, wanted)
    if wanted is not None:
        return first, {name: str(first) for name in conditions if name != first}
    plain = [name for name, facts in conditions.items() if _has_no_memory(name, facts)]
    own = {name: _own(name, plain, first, conditions) for name in conditions if name not in plain}
    found = {name: baseline for name, baseline in own.items() if baseline}
    first = first or next(iter(found.values()), None)
    # A further `none` that is nobody's baseline was made to be compared with the first.
    found |= {n: first for n in plain if first and n != first and n not in found.values()}
    return first, {name: found[name] for name in conditions if name in found}


def counterparts(conditions: Facts, first: str | None, own: Mapping[str, str]) -> dict[str, str]:
    """Match each condition that has a baseline of its own with its memory beside the first."""

    def memory_of(name: str) -> object:
        if settings := conditions[name].get("settings"):
            return {key: value for key, value in settings.items() if not is_of_the_setup(key)}
        return set(name.split("_")) - set(own[name].split("_"))

    found: dict[str, str] = {}
    for name in own:
        if own[name] != first:
            alike = [n for n in own if own[n] == first and memory_of(n) == memory_of(name)]
            found |= {name: alike[0]} if len(alike) == 1 else {}
    return found


def _has_no_memory(name: str, facts: Mapping[str, Any]) -> bool:
    return (facts.get("memory") or name.casefold()) in _NO_MEMORY or name.casefold() in _NO_MEMORY


def _own(name: str, plain: list[str], first: str | None, conditions: Facts) -> str | None:
    alike = [n for n in plain if conditions[n].get("setup") == conditions[name].get("setup")]
    # A counts file has no setups, but a condition's name repeats its swept settings.
    fitting = [n for n in alike if set(n.split("_")[1:]) <= set(name.split("_"))]
    fitting = fitting or [n for n in alike if n == first or len(alike) == 1]
    return max(fitting, key=len, default=None)


def _named(conditions: Facts, wanted: str | None) -> str | None:
    """Find a condition by its name, or by its memory where only one has that."""
    names = _NO_MEMORY if wanted is None or wanted in _NO_MEMORY else (wanted.casefold(),)
    if wanted in conditions:
        return wanted
    by_name = [name for name in conditions if name.casefold() in names]
    by_memory = [name for name, facts in conditions.items() if facts.get("memory") in names]
    for matches in (by_name, by_memory):
        if len(matches) == 1:
            return matches[0]
    if wanted is not None:
        raise MemreelError(
            f"The baseline {wanted} is not one condition. Use {short_list(conditions, 12)}."
        )
    return None
