"""A JSON schema whose every field has a few possible values, as multiple-choice questions."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_MAX_INTEGERS = 100


@dataclass(frozen=True)
class ClosedField:
    #: The keys that lead to it.
    path: tuple[str, ...]
    values: Sequence[Any]

    @property
    def replies(self) -> tuple[str, ...]:
        """For each value, the start of a reply that gives this field first."""
        opening = "".join(f"{{{_json(key)}: " for key in self.path)
        # A closing quote shares its token with whatever follows it.
        return tuple(opening + _json(value).removesuffix('"') for value in self.values)


def closed_fields(
    schema: Mapping[str, Any], path: tuple[str, ...] = ()
) -> list[ClosedField] | None:
    """Return the fields of nested objects, or None if any takes free text, a list or the like."""
    if "properties" not in schema:
        values = _values(schema)
        return [ClosedField(path, values)] if path and values else None
    fields = []
    for key, inner in schema["properties"].items():
        if (found := closed_fields(inner, (*path, key))) is None:
            return None
        fields += found
    return fields


def filled(
    schema: Mapping[str, Any], values: Mapping[tuple[str, ...], Any], path: tuple[str, ...] = ()
) -> Any:
    """Build the document that has these values, by path."""
    if "properties" not in schema:
        return values[path]
    return {key: filled(inner, values, (*path, key)) for key, inner in schema["properties"].items()}


def _values(schema: Mapping[str, Any]) -> list[Any]:
    """List a field's values. There are none for a field that is open."""
    if "enum" in schema:
        return list(schema["enum"])
    if "anyOf" in schema:
        alternatives = [_values(alternative) for alternative in schema["anyOf"]]
        return [value for values in alternatives for value in values] if all(alternatives) else []
    if schema.get("type") == "boolean":
        return [True, False]
    if schema.get("type") == "integer" and schema.keys() == {"type", "minimum", "maximum"}:
        integers = range(schema["minimum"], schema["maximum"] + 1)
        return list(integers) if len(integers) <= _MAX_INTEGERS else []
    return []


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
