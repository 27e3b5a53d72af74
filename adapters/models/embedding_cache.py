"""A content-addressed disk cache of embeddings. Processes share it without locks."""

import hashlib
import io
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memreel.common.command import user_path
from testbed.disk.files import hash_json
from testbed.loop.stopwatch import now

Vectors = NDArray[np.float32]

_CHECKSUM_BYTES = 32
_SHRINK_TO = 0.8
_SIZE_CHECK_INTERVAL = 0.05


class EmbeddingCache:
    """Stores a whole batch per entry, since a vector's low-order bits depend on its batch.

    A cache that is corrupt, full or read-only costs time, but changes no result.
    """

    def __init__(self, folder: Path, limit_bytes: int) -> None:
        self._folder, self._limit = folder / "embeddings-1", limit_bytes
        self._bytes_since_size_check = limit_bytes

    def get(
        self,
        key: object,
        compute: Callable[[], NDArray[Any]],
        on_hit: Callable[[float], None] = lambda seconds: None,
    ) -> NDArray[Any]:
        """Return the entry, computing it on a miss. `on_hit` receives the seconds saved."""
        path, start = self._path(key), now()
        if entry := self._read(path):
            on_hit(max(0, entry[1] - (now() - start)))
            return entry[0]
        vectors = compute()
        with suppress(OSError):
            self._write(path, vectors, now() - start)
        return vectors

    def _path(self, key: object) -> Path:
        name = hash_json(key)
        return self._folder / name[:2] / name

    def _read(self, path: Path) -> tuple[Vectors, float] | None:
        try:
            entry = path.read_bytes()
        except OSError:
            return None
        checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if checksum != _checksum(path, payload):
            return None
        with suppress(OSError):
            os.utime(path)
        buffer = io.BytesIO(payload)
        return np.load(buffer, allow_pickle=False), float(buffer.read() or 0)

    def _write(self, path: Path, vectors: Vectors, seconds: float) -> None:
        buffer = io.BytesIO()
        np.save(buffer, vectors, allow_pickle=False)
        payload = buffer.getvalue() + f"{seconds:9.4f}".encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            scratch.write_bytes(_checksum(path, payload) + payload)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
        self._bytes_since_size_check += len(payload)
        if self._bytes_since_size_check >= self._limit * _SIZE_CHECK_INTERVAL:
            self._bytes_since_size_check = 0
            self._evict_least_recently_used()

    def _evict_least_recently_used(self) -> None:
        entries = []
        for path in self._folder.glob("*/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        total = sum(size for _, size, _ in entries)
        if total <= self._limit * (1 - _SIZE_CHECK_INTERVAL):
            return
        for _, size, path in sorted(entries):
            if total <= self._limit * _SHRINK_TO:
                break
            path.unlink(missing_ok=True)
            total -= size


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


@cache
def cache_at(folder: str, limit_gib: float) -> EmbeddingCache:
    return EmbeddingCache(user_path(folder), int(limit_gib * 2**30))
