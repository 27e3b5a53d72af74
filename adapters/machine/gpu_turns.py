"""A render and the memories' models take turns on the GPU, so that each is timed by itself.

A second CUDA stream would not do: each small kernel would still wait for a large one to end.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.loop.stopwatch import charge

_gpu = threading.Lock()
#: Held while waiting for `_gpu`, so that a thread that has just released it cannot jump the queue.
_queue = threading.Lock()
_thread = threading.local()


@contextmanager
def gpu_turn(device: str) -> Iterator[None]:
    """Have the GPU alone. The wait for it is left out of the stage that is being timed."""
    if not device.startswith("cuda") or getattr(_thread, "has_turn", False):
        yield
        return
    import torch

    start = time.perf_counter()
    _acquire()
    _thread.has_turn = True
    try:
        # The last holder's kernels may still be running.
        torch.cuda.synchronize(device)
        charge(start - time.perf_counter())
        yield
    finally:
        if _thread.has_turn:
            _thread.has_turn = False
            _gpu.release()


def let_others_in() -> None:
    """Pause a long turn for whoever is waiting. Without a turn, this does nothing."""
    if getattr(_thread, "has_turn", False):
        # An interruption of the wait must not release the lock a second time.
        _thread.has_turn = False
        _gpu.release()
        _acquire()
        _thread.has_turn = True


def _acquire() -> None:
    with _queue:
        _gpu.acquire()
