"""Digests of users' large files. Each is read whole, once, and again only after it has changed."""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from memreel.common.user_files import user_path
from testbed.disk.files import hash_file, hash_json, write_text
from testbed.identity import Digest

Key = TypeVar("Key")

_WORTH_REMEMBERING_BYTES = 4 * 2**20
_WEIGHTS = (".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".gguf", ".onnx")


def cached_file_hash(path: Path) -> str:
    status = path.stat()
    if status.st_size <= _WORTH_REMEMBERING_BYTES:
        return hash_file(path)
    # No write leaves the change time as it was.
    stamp = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    cache = user_path(os.environ.get("MEMREEL_CACHE", "~/.cache/memreel"))
    note = cache / "digests" / hash_json(stamp)
    with suppress(OSError):
        return note.read_text()
    digest = hash_file(path)
    with suppress(OSError):
        write_text(note, digest)
    return digest


def sampled_digest(path: Path) -> str:
    """Digest a large file as 86d06c9 did: by its length and 64 evenly spaced blocks."""
    size, block = path.stat().st_size, 2**16
    if size <= 64 * block:
        return hash_file(path)
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for step in range(64):
            file.seek((size - block) * step // 63)
            digest.update(file.read(block))
    return digest.hexdigest()


def digest_of(files: Mapping[Key, Path], combine: Callable[[Mapping[Key, str]], str]) -> Digest:
    """Digest each file, and let `combine` make one digest of those."""
    whole, sampled = (
        combine({key: digest(path) for key, path in files.items()})
        for digest in (cached_file_hash, sampled_digest)
    )
    return Digest(whole, sampled)


def short_digest(path: Path, length: int = 16) -> Digest:
    return digest_of({"": path}, lambda digests: digests[""][:length])


def named_content(setting: Any) -> str | None:
    """Return a digest of the files that a setting names, or of the weights in its folders."""
    found: list[Path] = []
    for value in setting if isinstance(setting, list) else [setting]:
        # Text may be too long for a path, or start with a tilde.
        with suppress(OSError, RuntimeError, ValueError):
            if isinstance(value, str) and value and (path := user_path(value)).exists():
                inside = sorted([*path.glob("[!.]*"), *path.glob("[!.]*/[!.]*")])
                found += filter(Path.is_file, [path, *(p for p in inside if p.suffix in _WEIGHTS)])
    return hash_json([cached_file_hash(path) for path in found])[:16] if found else None
