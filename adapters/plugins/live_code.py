"""The identity of a class in a notebook: its compiled code, and all of the user's that it names.

Comments, docstrings and the order of cells play no part. Of an object, its class and its fields
count; of one that a library made, such as a model, only its class.
"""

import dis
import inspect
import sys
import textwrap
from argparse import Namespace
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from adapters.plugins import scopes
from adapters.plugins.sources import sources_of
from memreel.common.errors import is_user_file
from testbed.disk.files import hash_json

_BOOKKEEPING = (
    "__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "_abc_impl",
    "__slotnames__",
)  # fmt: skip
_HOLDERS_OF_SETTINGS = (SimpleNamespace, Namespace)


class LiveCode:
    def __init__(self, kind: type, with_fields: bool = True) -> None:
        self._with_fields = with_fields
        self._seen: dict[int, object] = {}
        self._texts: list[str] = []
        self.digest = hash_json(self._of(kind))[:16]
        #: For people to read, as far as Python still has it.
        self.source = "\n".join([f"# {kind.__name__}, and what it uses\n", *self._texts]).encode()

    def _of(self, value: Any) -> Any:
        if value is None or isinstance(value, int | float | complex | str | bytes | PurePath):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic):
            return hash_json([value.shape, value.tobytes().hex()])
        if id(value) in self._seen:
            return "seen"
        self._seen[id(value)] = value
        if isinstance(value, dict):
            return [[self._of(key), self._of(item)] for key, item in value.items()]
        if isinstance(value, list | tuple | set | frozenset):
            items = value if isinstance(value, list | tuple) else sorted(value, key=repr)
            return [self._of(item) for item in items]
        if isinstance(value, CodeType):
            return [[step.opname, self._argument(step)] for step in dis.get_instructions(value)]
        if isinstance(value, partial):
            return self._of([value.func, value.args, value.keywords])
        if isinstance(value, property):
            return self._of(value.fget)
        if isinstance(value, ModuleType) or inspect.isclass(value) or inspect.isfunction(value):
            return self._of_definition(value)
        # Decorators keep what they wrap in one of these.
        wrapped = inspect.getattr_static(value, "__wrapped__", None)
        inner = value.__func__ if isinstance(value, staticmethod | classmethod) else wrapped
        return self._of(inner) if inner else self._of_object(value)

    def _of_object(self, value: object) -> Any:
        kind, fields = self._of(type(value)), {}
        if is_dataclass(value):
            fields = {name: getattr(value, name, None) for name in value.__dataclass_fields__}
        elif isinstance(value, _HOLDERS_OF_SETTINGS) or type(value).__module__ == "__main__":
            fields = getattr(value, "__dict__", {})
        return [kind, self._of(fields)] if fields and self._with_fields else kind

    def _argument(self, step: dis.Instruction) -> Any:
        return (
            self._of(step.argval)
            if isinstance(step.argval, CodeType | frozenset)
            else repr(step.argval)
        )

    def _of_definition(self, value: Any) -> Any:
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        name = getattr(value, "__qualname__", value.__name__)
        if module and module.__name__ != "__main__" and module.__spec__:
            path = Path(getattr(module, "__file__", None) or sys.prefix)
            if not (path.suffix == ".py" and is_user_file(path)):
                return [module.__name__, name]
            if module is value:
                return sources_of(path, [path.parent]).digest
        if inspect.isclass(value):
            members = {k: v for k, v in sorted(vars(value).items()) if k not in _BOOKKEEPING}
            return self._of([value.__bases__, members])
        return self._of_function(value) if inspect.isfunction(value) else name

    def _of_function(self, function: Any) -> Any:
        function = scopes.without_scope(function)
        with suppress(OSError, TypeError):
            self._texts.append(textwrap.dedent(inspect.getsource(function)))
        named = sorted(_globals_in(function.__code__) & function.__globals__.keys())
        uses = {name: function.__globals__[name] for name in named}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):
                uses[name] = cell.cell_contents
        constants = (
            (name, v)
            for name, v in uses.items()
            if isinstance(v, int | float | str | tuple) or is_dataclass(type(v))
        )
        self._texts += [f"{name} = {value!r}\n" for name, value in constants]
        return self._of([function.__code__, function.__defaults__, function.__kwdefaults__, uses])


def _globals_in(code: CodeType) -> set[str]:
    own = {s.argval for s in dis.get_instructions(code) if s.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return own.union(*(_globals_in(part) for part in code.co_consts if isinstance(part, CodeType)))
