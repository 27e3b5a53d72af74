"""Text, JSON and YAML files as people save them."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import chardet
import yaml
from pydantic import BaseModel, ValidationError

from stories.errors import MemreelError

MAX_FILE_MIB = 64
MAX_YAML_MIB = 4
MAX_YAML_VALUES = 500_000
MAX_JSON_VALUES = 8_000_000
_DEEPEST_YAML = 100
_QUOTE_IT = " Put text that holds a comma or a colon in quotes."
#: An encoding that is at least this likely, against the likeliest, leaves the text in doubt.
_RIVAL = 0.7
_NO_COMMENT = re.compile(r"(?<=\S)[ \t]+#([^\s#]| \d).*")

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path, max_mib: int = MAX_FILE_MIB) -> str:
    """Decode Unicode, or a legacy encoding that is not in doubt, with any line ending."""
    try:
        if path.stat().st_size > max_mib * 2**20:
            raise MemreelError(f"{path} is over the limit of {max_mib} MiB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise MemreelError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    guesses = chardet.detect_all(
        data.rstrip(b"\x1a"),
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(data) + 1,
        no_match_encoding=None,
    )
    likely = (
        g["encoding"] for g in guesses if g["confidence"] >= _RIVAL * guesses[0]["confidence"]
    )
    text, *rivals = {data.decode(name, "replace") if name else "\0" for name in likely}
    if rivals or "\0" in text:
        raise MemreelError(f"{path} is not text, or its encoding is in doubt. Save it as UTF-8.")
    text = re.sub(r"\r+\n?", _line_ends, text).lstrip("\ufeff").rstrip("\x1a")
    # Pasted from a chat. The opening fence's line stays, so that line numbers hold.
    fenced = re.fullmatch(r"```\w*(\n.*)\n```\s*", text, re.DOTALL)
    return fenced[1] if fenced else text


def _line_ends(returns: re.Match[str]) -> str:
    return "\n" if returns[0].endswith("\n") else "\n" * len(returns[0])


def parsed_json(text: str) -> Any:
    """Parse JSON, or raise a `ValueError`, also for a repeated key, which would lose a value."""
    if 2 * (text.count("{") + text.count("[")) + text.count(",") > MAX_JSON_VALUES:
        raise ValueError(f"it is over the limit of about {MAX_JSON_VALUES:,} values; split it")
    try:
        return json.loads(text, object_pairs_hook=_unique_pairs)
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error


def read_document(path: Path) -> Any:
    """Parse a YAML or JSON file. A repeated key is refused, since one value would be lost."""
    try:
        if path.suffix.lower() in (".yaml", ".yml"):
            text = read_text(path, MAX_YAML_MIB)
            _check_yaml_size(text)
            _refuse_cut_text(path, text)
            return yaml.load(text, _TextLoader)
        return parsed_json(read_text(path))
    except json.JSONDecodeError as error:
        raise MemreelError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"not valid YAML ({error.problem}).{_QUOTE_IT}"
        raise MemreelError(f"{path}, line {line}: {cause}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise MemreelError(f"{path}: {str(error).splitlines()[0]}.") from error


def _check_yaml_size(text: str) -> None:
    """Refuse YAML that is too large, before it is built, with every alias counted in full."""
    total, sizes, opened = 0, dict[str | None, int](), list[tuple[str | None, int]]()
    for event in yaml.parse(text, _TextLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            # An alias inside its own anchor would never end.
            sizes[event.anchor] = MAX_YAML_VALUES
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if total > MAX_YAML_VALUES:
            raise ValueError(
                f"with its aliases, it is over the limit of {MAX_YAML_VALUES:,} values"
            )
        if len(opened) > _DEEPEST_YAML:
            raise ValueError("it is nested too deeply")


def _refuse_cut_text(path: Path, text: str) -> None:
    """Refuse text such as `boat #2`, whose number YAML would take for a comment."""
    if _NO_COMMENT.search(text):
        for token in yaml.scan(text, _TextLoader):
            is_bare_text = isinstance(token, yaml.ScalarToken) and token.plain
            if is_bare_text and (cut := _NO_COMMENT.match(text, token.end_mark.index)):
                raise MemreelError(
                    f"{path}, line {token.end_mark.line + 1}: YAML drops {cut[0].strip()[:40]!r} "
                    "as a comment. Put the text in quotes, or a space after the # if it is one."
                )


def _refuse_repeats(keys: Iterable[str]) -> None:
    for key, uses in Counter(keys).items():
        if uses > 1:
            raise ValueError(f"the key {key!r} is given twice; keep one")


def _unique_pairs(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        _refuse_repeats(key for key, _ in pairs)
    return mapping


class _TextLoader(yaml.CSafeLoader):
    """Leaves scalars as text, so `0001` and `No` survive; the schema converts the rest."""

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
        first = error.errors()[0]
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
        place = "".join(steps).lstrip(".") or "top level"
        reason = {
            "extra_forbidden": "unknown field; check its spelling",
            "missing": "this field is required",
            "model_type": "expected a mapping of fields",
        }.get(first["type"], first["msg"].removeprefix("Value error, "))
        more = f" ({error.error_count() - 1} more after it)" if error.error_count() > 1 else ""
        hint = _QUOTE_IT if any(map(_looks_unquoted, error.errors())) else ""
        hint *= str(source).lower().endswith((".yaml", ".yml"))
        raise MemreelError(f"{source}: {place}: {reason}{more}.{hint}") from error


def _looks_unquoted(mistake: Any) -> bool:
    """Return whether YAML made a key, or a mapping, of part of a sentence."""
    if mistake["type"] == "string_type":
        return isinstance(mistake["input"], dict | None)
    is_unknown = mistake["type"] == "extra_forbidden"
    is_in_an_action = mistake["loc"][-3:-2] == ("actions",)
    return is_unknown and (mistake["input"] is None or " " in mistake["loc"][-1] or is_in_an_action)
