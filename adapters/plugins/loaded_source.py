"""The source of a module that was imported some time ago, and whose file may have moved on."""

import ast
import inspect
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from types import CodeType, ModuleType
from typing import Any

from memreel.common.errors import MemreelError


def as_loaded(module: ModuleType, source: bytes) -> bytes:
    """Return the file with the constants that the module holds now. Refuse other edits."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        raise _edited(module) from None
    on_disk = {*_nested(compile(source, str(module.__file__), "exec", dont_inherit=True))}
    if any(code not in on_disk for code in _functions_of(module)):
        raise _edited(module)
    lines, variables = source.splitlines(keepends=True), _variables(tree)
    for node, value in reversed([*_constants(tree.body, vars(module), variables)]):
        # Neither need be a literal.
        with suppress(ValueError, SyntaxError, TypeError):
            if ast.literal_eval(node) != ast.literal_eval(repr(value)):
                first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
                before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
                lines[first : last + 1] = [before + repr(value).encode() + after]
    return b"".join(lines)


def _edited(module: ModuleType) -> MemreelError:
    return MemreelError(f"{module.__file__} was edited since it was imported. Reload it.")


def _functions_of(module: ModuleType) -> Iterator[CodeType]:
    classes = [value for value in vars(module).values() if inspect.isclass(value)]
    for member in (m for owner in (module, *classes) for m in vars(owner).values()):
        if inspect.isfunction(member) and inspect.isfunction(inner := inspect.unwrap(member)):
            yield from [inner.__code__] if inner.__code__.co_filename == module.__file__ else []


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    yield from (c for part in code.co_consts if isinstance(part, CodeType) for c in _nested(part))


def _constants(
    body: Sequence[ast.stmt], values: Mapping[str, Any], variables: set[str]
) -> Iterator[tuple[ast.expr, Any]]:
    """Yield each assigned or default value with what it is now, in the file's order."""
    for node in body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            is_empty = values.get(name) is not None and ast.unparse(node.value) in ("[]", "{}")
            if name in values and name not in variables and not is_empty:
                yield node.value, values[name]
        elif isinstance(node, ast.ClassDef) and inspect.isclass(values.get(node.name)):
            yield from _constants(node.body, vars(values[node.name]), variables)
        elif isinstance(node, ast.FunctionDef) and inspect.isfunction(values.get(node.name)):
            function = inspect.unwrap(values[node.name])
            yield from zip(node.args.defaults, function.__defaults__ or (), strict=False)
            written = filter(None, node.args.kw_defaults)
            yield from zip(written, (function.__kwdefaults__ or {}).values(), strict=False)


def _variables(tree: ast.AST) -> set[str]:
    """Return names whose values the module's own code changes."""
    writes = Counter[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            writes[ast.unparse(node).rpartition(".")[2]] += 1
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store | ast.Del):
            writes[ast.unparse(node.value).rpartition(".")[2]] += 1
    return {name for name, count in writes.items() if count > 1}
