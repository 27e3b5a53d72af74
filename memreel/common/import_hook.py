"""An import hook that keeps a user's files from shadowing Memreel's packages.

Those have everyday names, such as `analysis`. The hook also notes when each module is imported.
"""

import sys
import time
import warnings
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_ROOT = Path(__file__).parents[2]
_NAMES = ("adapters", "analysis", "generators", "memories", "stories", "testbed")
_INSTALLED_AT = time.time()
_import_times: dict[str, float] = {}


class _Finder:
    @staticmethod
    def find_spec(name: str, *_: object) -> ModuleSpec | None:
        _import_times[name] = time.time()
        return PathFinder.find_spec(name, [str(_ROOT)]) if name in _NAMES else None


def install() -> None:
    script = getattr(sys.modules.get("__main__"), "__file__", None)
    for name in _NAMES:
        spec = sys.modules[name].__spec__ if name in sys.modules else PathFinder.find_spec(name)
        place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
        if not spec or not place or Path(place).resolve().is_relative_to(_ROOT.resolve() / name):
            continue
        clash = f"{place} has the name of Memreel's package `{name}`"
        if name in sys.modules:
            raise ImportError(f"{clash}, and is already imported. Rename it.")
        if spec.origin and not (script and Path(script).resolve() == Path(place).resolve()):
            warnings.warn(f"{clash}. Rename it, if you mean to import it too.", stacklevel=3)
    sys.meta_path.insert(0, _Finder)


def imported_by(module_name: str) -> float:
    """Return a time by which a module had last been imported or reloaded."""
    return _import_times.get(module_name, _INSTALLED_AT)
