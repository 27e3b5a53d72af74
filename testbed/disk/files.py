"""Atomic file writes, JSON and JSONL helpers, and hashing."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from memreel.common.errors import MemreelError

#: The format number of every file that this release stores.
FORMAT = 2
PARTIAL = ".partial-"


class NewerFormatError(MemreelError):
    pass


def check_format(document: Any, source: object) -> None:
    number = document.get("format") if isinstance(document, Mapping) else None
    if not isinstance(number, int):
        raise MemreelError(f"{source} has no format number, so Memreel did not write it.")
    if number > FORMAT:
        raise NewerFormatError(
            f"{source} has format {number}, and this Memreel reads up to {FORMAT}. Upgrade Memreel."
        )


def read_json(path: Path) -> Any:
    """Read a file that Memreel wrote, and refuse one of a newer format."""
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise MemreelError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise MemreelError(f"{path} is damaged: it is not valid JSON.") from error
    check_format(document, path)
    return document


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which atomically replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = path.with_name(f"{PARTIAL}{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield temp_path
        sync(temp_path)
        temp_path.replace(path)
        sync(path.parent)
    finally:
        temp_path.unlink(missing_ok=True)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as temp_path:
        temp_path.write_bytes(text.encode())


def write_json(path: Path, document: Any) -> None:
    write_text(path, json_text(document))


def json_text(document: Any) -> str:
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def json_line(document: Any) -> str:
    return json.dumps(document, ensure_ascii=False, allow_nan=False) + "\n"


def append_line(path: Path, document: Any) -> None:
    """Add one JSON line durably, or leave the file as it was."""
    line = json_line(document).encode()
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            written = 0
            while written < len(line):
                written += file.write(line[written:])
            os.fsync(file.fileno())
        except OSError:
            with suppress(OSError):
                file.truncate(size)
            raise


def read_lines(path: Path) -> list[Any]:
    """Parse JSONL, with None for an invalid line. An unterminated last line is dropped."""
    if not path.exists():
        return []
    documents = []
    for line in filter(bytes.strip, path.read_bytes().split(b"\n")[:-1]):
        try:
            documents.append(json.loads(line))
        except ValueError:
            documents.append(None)
    return documents


def drop_torn_line(path: Path) -> None:
    data = path.read_bytes() if path.exists() else b""
    if data and not data.endswith(b"\n"):
        os.truncate(path, data.rfind(b"\n") + 1)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
