"""Finding the class behind a `_target_`: `package.Class`, or `path/to/file.py:Class`."""

import importlib.util
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from hydra.utils import get_object

from stories.errors import MemreelError
from testbed.files import file_digest, json_digest

_OURS = ("adapters", "analysis", "generators", "memories", "memreel", "stories", "testbed")
_ENCODERS = ("prompt_encoder", "text_frame_encoder", "frame_encoder")
_CONTRACT_METHODS = ("select", "generate", "compose")


def locate(target: str) -> Any:
    file, _, name = target.rpartition(":") if ".py:" in target else (target, "", "")
    try:
        if file.endswith(".py"):
            return _class_in(_import_file(Path(file).expanduser()), name)
        # Last, so that the user's files cannot shadow a library.
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        return get_object(target)
    except MemreelError:
        raise
    except Exception as error:
        cause = error.__cause__ or error
        raise MemreelError(
            f"Cannot load {target} ({type(cause).__name__}: {str(cause).splitlines()[0]}). "
            "Fix it, or give FILE.py:Class."
        ) from error


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise MemreelError(f"{path} does not exist. Give the file that defines the class.")
    path = path.resolve()
    name = f"_memreel_outside_{json_digest([str(path), file_digest(path)])[:12]}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            # From source: bytecode cached within the same second could be of an older text.
            exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _class_in(module: ModuleType, name: str) -> Any:
    if name and hasattr(module, name):
        return getattr(module, name)
    own = [
        c for c in vars(module).values() if inspect.isclass(c) and c.__module__ == module.__name__
    ]
    candidates = [c for c in own if any(hasattr(c, method) for method in _CONTRACT_METHODS)]
    if not name and len(candidates) == 1:
        return candidates[0]
    names = ", ".join(c.__name__ for c in candidates or own) or "no class"
    raise MemreelError(f"{module.__file__} defines {names}. Name one as FILE.py:Class.")


def encoders_wanted(target: str) -> list[str]:
    return [name for name in _ENCODERS if name in inspect.signature(locate(target)).parameters]


def is_ours(component: Any) -> bool:
    return str(component.__module__).partition(".")[0] in _OURS


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


def source_digest(component: Any) -> str:
    """Covers the component's file, and the files beside it that it imports from."""
    first = sys.modules[component.__module__]
    home = Path(first.__file__ or "").parent
    seen: dict[Path, ModuleType] = {}
    pending: list[ModuleType | None] = [first]
    while pending:
        module = pending.pop()
        path = Path(getattr(module, "__file__", None) or "/")
        nearby = path.is_relative_to(home) and "site-packages" not in path.relative_to(home).parts
        if module and nearby and path not in seen and module.__name__.split(".")[0] not in _OURS:
            seen[path] = module
            pending += [inspect.getmodule(value) for value in vars(module).values()]
    return json_digest(sorted(file_digest(path) for path in seen))[:16]


def file_and_class(target: str) -> tuple[Path, str]:
    """Split `FILE.py:Class` without importing a file that may need another environment."""
    file, _, name = target.rpartition(":")
    if not name.isidentifier() or not Path(file).expanduser().is_file():
        raise MemreelError(f"{target} does not name a class in a file. Give FILE.py:Class.")
    return Path(file).expanduser(), name
