"""Text, JSON and YAML files as people save them."""

import json
import re
import reprlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import webencodings
import yaml
from pydantic import BaseModel, ValidationError

from memreel.common.errors import MemreelError

MAX_FILE_MIB = 64
MAX_YAML_MIB = 4
MAX_YAML_VALUES = 500_000
MAX_JSON_VALUES = 8_000_000
_NO_COMMENT = re.compile(r"(?<=\S)[ \t]+#([^\s#]| \d).*")

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path, max_mib: int = MAX_FILE_MIB) -> str:
    """Read UTF-8, or UTF-16 with a byte-order mark, with any line ending."""
    try:
        if path.stat().st_size > max_mib * 2**20:
            raise MemreelError(f"{path} is over the limit of {max_mib} MiB. Split it.")
        text, _ = webencodings.decode(path.read_bytes(), "utf-8", "strict")
    except OSError as error:
        raise MemreelError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error.object[: error.start].decode(error.encoding)) from error
    if "\0" in text:
        raise _not_utf8(path, text.partition("\0")[0])
    text = re.sub(r"\r+\n?", _line_ends, text).lstrip("\ufeff").rstrip("\x1a")
    # Pasted from a chat. The opening fence's line stays, so that line numbers hold.
    fenced = re.fullmatch(r"```\w*(\n.*)\n```\s*", text, re.DOTALL)
    return fenced[1] if fenced else text


def _not_utf8(path: Path, readable_start: str) -> MemreelError:
    line = len(f"{readable_start}.".splitlines())
    return MemreelError(
        f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 "
        "(in Excel, as 'CSV UTF-8')."
    )


def _line_ends(returns: re.Match[str]) -> str:
    return "\n" if returns[0].endswith("\n") else "\n" * len(returns[0])


def parsed_json(text: str, max_values: int = MAX_JSON_VALUES) -> Any:
    """Parse JSON, or raise a `ValueError`, also for a repeated key, which would lose a value."""
    if 2 * (text.count("{") + text.count("[")) + text.count(",") > max_values:
        raise ValueError(f"it is over the limit of about {max_values:,} values; split it")
    try:
        return json.loads(text, object_pairs_hook=_unique_pairs)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def read_document(path: Path, max_mib: int = MAX_FILE_MIB) -> Any:
    """Parse a YAML or JSON file. A repeated key is refused, since one value would be lost."""
    try:
        if path.suffix.lower() in (".yaml", ".yml"):
            return _parsed_yaml(path)
        return parsed_json(read_text(path, max_mib), MAX_JSON_VALUES * max_mib // MAX_FILE_MIB)
    except json.JSONDecodeError as error:
        raise MemreelError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except (yaml.YAMLError, ValueError) as error:
        raise MemreelError(f"{path}: {str(error).splitlines()[0]}.") from error


def _parsed_yaml(path: Path) -> Any:
    text = read_text(path, MAX_YAML_MIB)
    try:
        return _TextLoader(path, text).get_single_data()
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    except yaml.MarkedYAMLError as error:
        # A scanner gives up some way after the token that it could not read.
        start = error.context_mark if isinstance(error, yaml.scanner.ScannerError) else None
        row = mark.line if (mark := start or error.problem_mark) else 0
        # The mistake may lie in the line before, which the parser took for unfinished text.
        near = "\n".join(line[:60] for line in text.split("\n")[max(0, row - 1) : row + 1])
        raise MemreelError(
            f"{path}, line {row + 1}: not valid YAML ({error.problem}), near {near!r}."
        ) from error


def _refuse_repeats(keys: Iterable[str]) -> None:
    for key, uses in Counter(keys).items():
        if uses > 1:
            raise ValueError(f"the key {key!r} is given twice; keep one")


def _unique_pairs(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        _refuse_repeats(key for key, _ in pairs)
    return mapping


class _TextLoader(yaml.composer.Composer, yaml.CSafeLoader):
    """Leaves scalars as text, so `0001` and `No` survive; the schema converts the rest.

    Nodes are composed in Python, where they can be counted, and deep nesting is no crash.
    """

    def __init__(self, path: Path, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)
        self._path, self._text, self._values = path, text, 0
        self._values_in: dict[yaml.Node, int] = {}

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        """Compose a node, and count its values with every alias in full."""
        is_alias, before = self.check_event(yaml.AliasEvent), self._values
        node = super().compose_node(parent, index)
        # An alias inside its own anchor has no size yet, and would never end.
        self._values += self._values_in.get(node, MAX_YAML_VALUES + 1) if is_alias else 1
        self._values_in.setdefault(node, self._values - before)
        if self._values > MAX_YAML_VALUES:
            raise ValueError(
                f"with its aliases, it is over the limit of {MAX_YAML_VALUES:,} values"
            )
        return node

    def compose_scalar_node(self, anchor: str | None) -> yaml.ScalarNode:
        """Refuse text such as `boat #2`, whose number YAML would take for a comment."""
        node = super().compose_scalar_node(anchor)
        end = node.end_mark
        if node.value and not node.style and (cut := _NO_COMMENT.match(self._text, end.index)):
            raise MemreelError(
                f"{self._path}, line {end.line + 1}: YAML drops {cut[0].strip()[:40]!r} "
                "as a comment. Put the text in quotes, or a space after the # if it is one."
            )
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _refuse_repeats(str(key.value) for key, _ in node.value)
        return super().construct_mapping(node, deep)


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def validated(schema: type[Model], document: Any, source: object, context: object = None) -> Model:
    """Check a parsed document against a schema, naming the place of the first mistake."""
    try:
        return schema.model_validate(document, context=context)
    except ValidationError as error:
        # A field is often missing only because it stands under a wrong name.
        first = min(error.errors(), key=lambda mistake: mistake["type"] == "missing")
        place = "".join(map(_step, first["loc"])).lstrip(".") or "top level"
        reason = {
            "extra_forbidden": "unknown field; check its spelling",
            "string_type": f"expected text, not {reprlib.repr(first['input'])}",
            "missing": "this field is required",
            "model_type": "expected a mapping of fields",
        }.get(first["type"], first["msg"].removeprefix("Value error, "))
        more = f" ({error.error_count() - 1} more)" if error.error_count() > 1 else ""
        raise MemreelError(f"{source}: {place}: {reason}{more}.") from error


def _step(key: int | str) -> str:
    """Write one step of a path into a document, showing any space or invisible character."""
    is_word = isinstance(key, str) and key.isprintable() and " " not in key
    return f".{key}" if is_word else f"[{key!r}]"
