"""Runs a component in another interpreter. Standard library only, Python 3.8 or later.

Requests arrive on standard input, one JSON object a line: {"method": ..., "params": {...}}.
Each is answered by one line on standard output: MARKER, then {"result": ...} or {"error": ...}.
A result comes with "loaded", the files of the modules that were imported since the last one.
"""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

PROTOCOL = 1
MARKER = "@memreel "
CANNOT_RESTORE = "replay"


def parameters_of(kind: Any) -> dict[str, inspect.Parameter]:
    """Return a constructor's parameters, with those of its base classes."""
    found: dict[str, inspect.Parameter] = {}
    for owner in getattr(kind, "__mro__", [kind]):
        with suppress(TypeError, ValueError):
            found = {**inspect.signature(owner).parameters, **found}
    return found


def text_for_a_switch(kind: Any, settings: Mapping[str, Any]) -> str | None:
    """Describe a setting such as `off`, which is text and so would count as true."""
    parameters = parameters_of(kind)
    for name, value in settings.items():
        parameter = parameters.get(name)
        declared = f"{parameter.annotation} {type(parameter.default)}" if parameter else ""
        if not isinstance(value, str) or re.search(r"\b(str|Literal)\b", declared):
            continue
        if re.search(r"\bbool\b", declared) or value.lower() in ("off", "no") or value == "None":
            return f"{name}={value} is text, which counts as true. Use true, false or null"
    return None


class Host:
    def __init__(self) -> None:
        self._instance: Any = None
        self._is_begun = False

    def start(self, protocol: int, file: str, name: str, settings: dict[str, Any]) -> None:
        if protocol != PROTOCOL:
            raise ValueError(f"this worker speaks protocol {PROTOCOL}, not {protocol}")
        sys.path.insert(0, str(Path(file).parent))
        spec: Any = importlib.util.spec_from_file_location(Path(file).stem, file)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        kind = getattr(module, name)
        mistake = text_for_a_switch(kind, settings)
        if mistake:
            raise ValueError(mistake)
        self._instance = kind(**settings)

    def select(self, shot: dict[str, Any], budget: int) -> Any:
        selected = self._instance.select(_shot(shot), budget)
        if isinstance(selected, dict):
            return selected
        return {"references": list(selected), "text": getattr(selected, "text", "")}

    def observe(self, shot: dict[str, Any], clip: dict[str, Any]) -> None:
        self._instance.observe(_shot(shot), SimpleNamespace(**clip))

    def state(self) -> Any:
        return self._instance.state() if callable(getattr(self._instance, "state", None)) else None

    def restore(self, state: Any) -> Any:
        if not hasattr(self._instance, "restore"):
            return CANNOT_RESTORE
        self._instance.restore(state)
        return None

    def keep(self, capacity: int) -> Any:
        if not hasattr(self._instance, "keep"):
            raise TypeError(
                "it cannot say what it keeps. Give it keep(capacity), or drop capacity="
            )
        return list(self._instance.keep(capacity))

    def begin(self, seed: int) -> None:
        self._is_begun = True
        self._instance.start(seed)

    def generate(
        self, prompt: str, references: list[dict[str, Any]], seed: int, folder: str, **world: Any
    ) -> Any:
        kinds = [kind.__name__ for kind in type(self._instance).__mro__]
        if "StreamingGenerator" in kinds and not self._is_begun:
            raise TypeError("it is a streaming generator; use generator=process_streaming")
        pictures = [SimpleNamespace(**reference) for reference in references]
        more = [world["first_frame"], SimpleNamespace(**world["camera"])] if world else []
        return self._instance.generate(prompt, pictures, seed, *more, folder)

    def score(self, **inputs: Any) -> Any:
        return self._instance.score(**inputs)


def _shot(fields: dict[str, Any]) -> SimpleNamespace:
    parts = {key: SimpleNamespace(**fields[key]) for key in ("given", "camera") if fields.get(key)}
    return SimpleNamespace(**{**fields, **parts})


def _plain(value: Any) -> Any:
    """Convert NumPy and torch values, paths and simple objects to JSON."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else vars(value)


def _new_files(seen: set[str]) -> list[str]:
    """Return the files of newly loaded modules, except those of the standard library."""
    modules = {name: module for name, module in sys.modules.copy().items() if name not in seen}
    seen.update(modules)
    files = (getattr(module, "__dict__", {}).get("__file__") for module in modules.values())
    standard_library = str(Path(os.__file__).parent)
    return [f for f in files if isinstance(f, str) and not f.startswith(standard_library)]


def _exit_with_parent(parent: int) -> None:
    # A worker that is busy when the testbed is killed must not keep the GPU.
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def serve() -> None:
    # The channel moves to private descriptors, out of reach of print() and input().
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    host, seen = Host(), set(sys.modules)
    for line in requests:
        try:
            request = json.loads(line)
            result = getattr(host, request["method"])(**request["params"])
            reply = json.dumps({"result": result, "loaded": _new_files(seen)}, default=_plain)
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
            frames = traceback.extract_tb(error.__traceback__)
            theirs = [frame for frame in frames if frame.filename != __file__]
            if theirs:
                failure += f" at {theirs[-1].filename}, line {theirs[-1].lineno}"
            kinds = [kind.__name__ for kind in type(error).__mro__]
            calls = "".join(traceback.format_list(theirs)).rstrip()
            reply = json.dumps({"error": failure, "kinds": kinds, "traceback": calls})
        replies.write(f"\n{MARKER}{reply}\n".encode())
        replies.flush()


if __name__ == "__main__":
    # This folder's other files must not shadow the other environment's packages.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    serve()
