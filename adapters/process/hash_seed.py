"""Calls a function under another `PYTHONHASHSEED`, which changes the order of sets of strings."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from memreel.common.command import command_scope, start_dir
from memreel.common.errors import MemreelError

Result = TypeVar("Result")


def call_with_hash_seed(function: Callable[[], Result], seed: int) -> Result:
    """Run a picklable function in a new process, and return its result."""
    environment = os.environ | {
        "PYTHONHASHSEED": str(seed),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    with tempfile.TemporaryDirectory(prefix="memreel-") as folder:
        result = Path(folder, "result")
        process = subprocess.run(
            [sys.executable, "-P", "-m", __name__, result],
            # Through a pipe, since its settings may hold secrets.
            input=pickle.dumps(function),
            capture_output=True,
            cwd=start_dir(),
            env=environment,
        )
        if process.returncode:
            cause = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise MemreelError(f"A second process failed: {cause}")
        returned: Result = pickle.loads(result.read_bytes())
        return returned


if __name__ == "__main__":
    destination = Path(sys.argv[1])
    with command_scope():
        destination.write_bytes(pickle.dumps(pickle.load(sys.stdin.buffer)()))
