"""A GPU lock shared by rendering and the memories' models, so that each is timed separately.

A second CUDA stream would not help: each small kernel would still wait for a large one to end.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from testbed.loop.stopwatch import charge


class _ThreadState(threading.local):
    holds_lock = False


_gpu_lock = threading.Lock()
#: Held while waiting, so that a thread that has just released the lock cannot jump the queue.
_queue = threading.Lock()
_thread_state = _ThreadState()


@contextmanager
def gpu_lock(device: str) -> Iterator[None]:
    """Hold the GPU lock. Time spent waiting for it is excluded from the current stage."""
    if not device.startswith("cuda") or _thread_state.holds_lock:
        yield
        return
    import torch

    start = time.perf_counter()
    _acquire()
    _thread_state.holds_lock = True
    try:
        # The last holder's kernels may still be running.
        torch.cuda.synchronize(device)
        charge(start - time.perf_counter())
        yield
    finally:
        if _thread_state.holds_lock:
            _thread_state.holds_lock = False
            _gpu_lock.release()


def yield_gpu_lock() -> None:
    """Yield the GPU lock to waiting threads, then reacquire it. A no-op if it is not held."""
    if _thread_state.holds_lock:
        # An interruption of the wait must not release the lock a second time.
        _thread_state.holds_lock = False
        _gpu_lock.release()
        _acquire()
        _thread_state.holds_lock = True


def _acquire() -> None:
    with _queue:
        _gpu_lock.acquire()
