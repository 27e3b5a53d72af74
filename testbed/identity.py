"""A run's identity: everything that changes its results."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_ABSENT = "(not set)"


@dataclass(frozen=True)
class Identity:
    values: Mapping[str, Any]
    #: Settings at their default. A run stored before such a setting existed still matches.
    at_default: frozenset[str] = field(default_factory=frozenset)

    def differences(self, stored: Mapping[str, Any]) -> list[str]:
        current = {k: v for k, v in self.values.items() if k in stored or k not in self.at_default}
        return [
            f"{key} was {before} and is now {after}"
            for key, before, after in differing(stored, current)
        ]


def differing_settings(
    first: Identity, second: Identity, prefix: str = ""
) -> list[tuple[str, Any, Any]]:
    """A setting that one of them predates is no difference while it is at its default."""
    ours, theirs = (
        {
            key: value
            for key, value in one.values.items()
            if key.startswith(prefix) and (key in other.values or key not in one.at_default)
        }
        for one, other in ((first, second), (second, first))
    )
    return differing(ours, theirs)


def differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> list[tuple[str, Any, Any]]:
    """Each field that differs, with both values; a component's class comes before its settings."""
    keys = sorted({*first, *second}, key=lambda key: (not key.endswith("._target_"), key))
    pairs = [(key, first.get(key, _ABSENT), second.get(key, _ABSENT)) for key in keys]
    return [pair for pair in pairs if pair[1] != pair[2]]


def flattened(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
