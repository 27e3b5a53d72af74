"""Detect changes to global state, which code that declares `overlaps = True` must not touch."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from memreel.common.errors import ContractError

_directory_changes = [0]


@contextmanager
def check_global_state_unchanged() -> Iterator[None]:
    before = _snapshot()
    yield
    for name, after in _snapshot().items():
        if before.get(name, after) != after:
            raise ContractError(f"it uses {name}, which others share; drop that, or `overlaps`")


def _snapshot() -> dict[str, object]:
    _count_directory_changes()
    state: dict[str, object] = {
        "the working directory": _directory_changes[0],
        "Python's global random generator": random.getstate(),
        "NumPy's global random generator": [
            np.asarray(part).tolist() for part in np.random.get_state()
        ],
    }
    if torch := sys.modules.get("torch"):
        states = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        state["PyTorch's global random generator"] = [
            s.tolist() for s in (torch.get_rng_state(), *states)
        ]
    return state


@cache
def _count_directory_changes() -> None:
    """Install an audit hook, which also sees a change that is undone before the call returns."""

    def on_event(event: str, _: object) -> None:
        _directory_changes[0] += event == "os.chdir"

    sys.addaudithook(on_event)
