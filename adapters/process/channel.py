"""The client of a worker process. A crash or a hang there is an ordinary error here."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from adapters.plugins.loader import external_plugin
from adapters.process import child
from memreel.common.command import start_dir, user_path
from memreel.common.errors import PERMANENT_ERRORS, ContractError
from testbed import MemreelError

_EXIT_SECONDS = 3


def interpreter(python: str) -> str:
    found = shutil.which(str(user_path(python)) if "/" in python else python)
    if found is None:
        raise MemreelError(f"{python} is not a program. Give the other environment's python.")
    return str(Path(found).absolute())


def outside_environment() -> dict[str, str]:
    own = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
    return {key: value for key, value in os.environ.items() if key not in own}


class Channel:
    """Calls to a worker process, which is started at the first call and after it has died."""

    def __init__(self, python: str, target: str, settings: dict[str, Any], timeout: float) -> None:
        self._python = interpreter(python)
        source = external_plugin(target).source
        assert source is not None
        self._source, self._name = source, target.rpartition(":")[2]
        self._settings, self._timeout = settings, timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: queue.Queue[bytes | None] = queue.Queue()

    def fingerprint(self) -> dict[str, str]:
        return {"class": self._name}

    def open(self) -> None:
        if self._process is None:
            self._start()

    def call(self, method: str, **params: Any) -> Any:
        self.open()
        try:
            return self._exchange(method, params)
        except BaseException:
            # After any failure its state is unknown, so the next call gets a new process.
            self.close(patience=0)
            raise

    def close(self, patience: float = _EXIT_SECONDS) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        with suppress(OSError, subprocess.TimeoutExpired):
            if process.stdin:
                process.stdin.close()
            process.wait(patience)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [self._python, "-u", child.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=outside_environment(),
            cwd=start_dir(),
            start_new_session=True,
        )
        self._replies = queue.Queue()
        threading.Thread(
            target=_listen, args=(self._process.stdout, self._replies), daemon=True
        ).start()
        file = str(self._source.path)
        self.call(
            "start", protocol=child.PROTOCOL, file=file, name=self._name, settings=self._settings
        )

    def _exchange(self, method: str, params: dict[str, Any]) -> Any:
        process = self._process
        assert process is not None and process.stdin is not None
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps({"method": method, "params": params}).encode() + b"\n")
            process.stdin.flush()
        try:
            line = self._replies.get(timeout=self._timeout)
        except queue.Empty:
            raise MemreelError(
                f"{self._name}.{method} gave no answer in {self._timeout:g} s, and was stopped. "
                "Raise its timeout if it needs longer."
            ) from None
        if line is None:
            raise MemreelError(f"The process of {self._name} died during {method}.")
        reply = json.loads(line)
        self._source.add_paths(Path(file).resolve() for file in reply.get("loaded", ()))
        if "error" in reply:
            is_permanent = {kind.__name__ for kind in PERMANENT_ERRORS} & {*reply.get("kinds", ())}
            error = (ContractError if is_permanent else MemreelError)(
                f"{self._name}.{method} raised {reply['error']}"
            )
            error.add_note(reply.get("traceback", ""))
            raise error
        return reply["result"]


def _listen(output: IO[bytes], replies: "queue.Queue[bytes | None]") -> None:
    marker = child.MARKER.encode()
    with output:
        for line in output:
            if line.startswith(marker):
                replies.put(line[len(marker) :])
            elif line.strip():
                print(line.decode(errors="replace"), end="", file=sys.stderr)
    replies.put(None)
