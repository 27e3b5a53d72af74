"""Turn a JSON schema whose fields all have few possible values into multiple-choice questions."""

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
        prefix = "".join(f"{{{_json(key)}: " for key in self.path)
        # A closing quote shares its token with whatever follows it.
        return tuple(prefix + _json(value).removesuffix('"') for value in self.values)


def closed_fields(
    schema: Mapping[str, Any], path: tuple[str, ...] = ()
) -> list[ClosedField] | None:
    """Return the fields of nested objects, or None if any takes free text, a list or the like."""
    if "properties" not in schema:
        values = _possible_values(schema)
        return [ClosedField(path, values)] if path and values else None
    fields = []
    for key, inner in schema["properties"].items():
        if (nested := closed_fields(inner, (*path, key))) is None:
            return None
        fields += nested
    return fields


def fill_schema(
    schema: Mapping[str, Any], values: Mapping[tuple[str, ...], Any], path: tuple[str, ...] = ()
) -> Any:
    """Build the document that has these values, by path."""
    if "properties" not in schema:
        return values[path]
    return {
        key: fill_schema(inner, values, (*path, key)) for key, inner in schema["properties"].items()
    }


def _possible_values(schema: Mapping[str, Any]) -> list[Any]:
    """List a field's possible values. An open-ended field gives an empty list."""
    if "enum" in schema:
        return list(schema["enum"])
    if "anyOf" in schema:
        alternatives = [_possible_values(alternative) for alternative in schema["anyOf"]]
        return [value for values in alternatives for value in values] if all(alternatives) else []
    if schema.get("type") == "boolean":
        return [True, False]
    if schema.get("type") == "integer" and schema.keys() == {"type", "minimum", "maximum"}:
        integers = range(schema["minimum"], schema["maximum"] + 1)
        return list(integers) if len(integers) <= _MAX_INTEGERS else []
    return []


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
