"""Text, JSON and YAML files as people save them."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from stories.errors import MemreelError

MAX_FILE_MIB = 64
MAX_YAML_MIB = 4

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path, max_mib: int = MAX_FILE_MIB) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, with any line ending."""
    try:
        if path.stat().st_size > max_mib * 2**20:
            raise MemreelError(f"{path} is over the limit of {max_mib} MiB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise MemreelError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    text = _decode(data)
    if text is None or "\0" in text:
        raise MemreelError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    text = re.sub(r"\r+\n|\r", "\n", text).lstrip("\ufeff").rstrip("\x1a")
    # Pasted from a chat. The opening fence's line stays, so that line numbers hold.
    fenced = re.fullmatch(r"```\w*(\n.*)\n```\s*", text, re.DOTALL)
    return fenced[1] if fenced else text


def _decode(data: bytes) -> str | None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif re.search(rb"[\x80-\xff]{4}", data):
        # Runs of high bytes mean another script, which Windows-1252 would garble silently.
        encodings = ["utf-8"]
    else:
        encodings = ["utf-8", "cp1252"]
    for encoding in encodings:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None


def read_document(path: Path) -> Any:
    """Parse a YAML or JSON file. A repeated key is refused, since one value would be lost."""
    try:
        if path.suffix.lower() in (".yaml", ".yml"):
            return yaml.load(read_text(path, MAX_YAML_MIB), _TextLoader)
        return json.loads(read_text(path), object_pairs_hook=_unique_pairs)
    except json.JSONDecodeError as error:
        raise MemreelError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise MemreelError(f"{path}, line {line}: not valid YAML ({error.problem}).") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise MemreelError(f"{path}: {str(error).splitlines()[0]}.") from error


def _refuse_repeats(keys: Iterable[str]) -> None:
    for key, uses in Counter(keys).items():
        if uses > 1:
            raise ValueError(f"the key {key!r} is given twice; keep one")


def _unique_pairs(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        _refuse_repeats(key for key, _ in pairs)
    return mapping


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text, so `0001` and `No` survive; the schema converts the rest."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _refuse_repeats(str(key.value) for key, _ in node.value)
        return super().construct_mapping(node, deep)


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def validated(schema: type[Model], document: Any, source: object) -> Model:
    """Check a parsed document against a schema, naming the place of the first mistake."""
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
        place = "".join(steps).lstrip(".") or "top level"
        reason = {
            "extra_forbidden": "unknown field; check its spelling",
            "missing": "this field is required",
            "model_type": "expected a mapping of fields",
        }.get(first["type"], first["msg"].removeprefix("Value error, "))
        more = f" ({error.error_count() - 1} more after it)" if error.error_count() > 1 else ""
        raise MemreelError(f"{source}: {place}: {reason}{more}.") from error
