"""Classes that a Python caller hands over as objects, and not by the name of a file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from adapters.plugins.live_code import LiveCode
from memreel.common.errors import PACKAGES, MemreelError

_PREFIX = "defined-here:"


@dataclass(frozen=True)
class Given:
    kind: type
    #: Of a class that no file stands for.
    digest: str | None = None
    source: bytes = b""
    #: Without the fields of the objects that it names, as stored runs may know it.
    alias: str = ""


_given: dict[str, Given] = {}
#: By class: its digest after its last call, and the one that it went by in that call.
_last_call: WeakKeyDictionary[type, tuple[str, str]] = WeakKeyDictionary()


@contextmanager
def handing_over() -> Iterator[None]:
    """Let the targets made in this block stand for their classes until it ends."""
    before = set(_given)
    try:
        yield
    finally:
        for given in [_given.pop(target) for target in _given.keys() - before]:
            # What a class itself changes as it runs, such as a list of its calls, is no edit.
            if given.digest:
                _last_call[given.kind] = LiveCode(given.kind).digest, given.digest


def target_for(kind: type) -> str:
    module = sys.modules.get(kind.__module__)
    path = getattr(module, "__file__", None)
    is_importable = kind.__module__ != "__main__" and getattr(module, kind.__name__, None) is kind
    if module and path and is_importable:
        target = (
            f"{module.__name__}.{kind.__name__}"
            if module.__package__
            else f"{path}:{kind.__name__}"
        )
        _given[target] = Given(kind)
        return _public_name(kind) or target
    code = LiveCode(kind)
    after, before = _last_call.get(kind, ("", ""))
    digest = before if code.digest == after else code.digest
    _given[target := f"{_PREFIX}{kind.__name__}:{digest}"] = Given(
        kind, digest, code.source, LiveCode(kind, with_fields=False).digest
    )
    return target


def given_as(target: str) -> Given | None:
    if target not in _given:
        check_can_travel(target)
    return _given.get(target)


def check_can_travel(target: str) -> None:
    if target.startswith(_PREFIX):
        raise MemreelError(
            f"{target.split(':')[1]} is defined in a notebook or a script, where a launcher's jobs "
            "and other commands cannot load it. Move it to a file, and give FILE.py:Class."
        )


def _public_name(kind: type) -> str | None:
    package = kind.__module__.partition(".")[0]
    is_exported = package in PACKAGES and getattr(sys.modules[package], kind.__name__, None) is kind
    return f"{package}.{kind.__name__}" if is_exported else None
