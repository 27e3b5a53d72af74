"""Content hashes of a user's files: weights, folders and source code."""

import ast
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from memreel.common.command import command_cache, user_path
from memreel.common.errors import MemreelError
from testbed.disk.files import hash_file, hash_json, write_text

MAX_FILES_IN_A_FOLDER = 100_000
_MIN_CACHED_BYTES = 4 * 2**20

Combine = Callable[[Mapping[Any, str]], str]


class ContentHash(str):
    """A hash that knows its files, so that an older format's hash of them can be checked."""

    files: Mapping[Any, Path]
    #: Makes it from the hashes of those files, by the same keys. None for source code.
    combine: Combine | None

    def __new__(cls, value: str, files: Mapping[Any, Path], combine: Combine | None = None) -> Self:
        self = super().__new__(cls, value)
        self.files, self.combine = files, combine
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)


def hash_files(files: Mapping[Any, Path], combine: Combine) -> ContentHash:
    hashes = {key: cached_file_hash(path) for key, path in files.items()}
    return ContentHash(combine(hashes), files, combine)


def short_file_hash(path: Path, length: int = 16) -> ContentHash:
    return hash_files({"": path}, lambda hashes: hashes[""][:length])


def cached_file_hash(path: Path) -> str:
    """Hash a file. A large one is read again only after it has changed."""
    status = path.stat()
    if status.st_size <= _MIN_CACHED_BYTES:
        return hash_file(path)
    # No write leaves the change time as it was.
    stamp = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    folder = user_path(os.environ.get("MEMREEL_CACHE", "~/.cache/memreel"))
    entry = folder / "digests" / hash_json(stamp)
    with suppress(OSError):
        return entry.read_text()
    file_hash = hash_file(path)
    with suppress(OSError):
        write_text(entry, file_hash)
    return file_hash


def hash_named_content(key: str, setting: Any) -> ContentHash | None:
    """Hash the files and folders that a setting names. None if it names none."""
    values = setting if isinstance(setting, list) else [setting]
    return _hash_paths(key, tuple(value for value in values if isinstance(value, str) and value))


@command_cache
def _hash_paths(key: str, values: tuple[str, ...]) -> ContentHash | None:
    files: dict[tuple[int, str], Path] = {}
    for index, path in enumerate(map(user_path, values)):
        # Unlike Path's, these are false for text that is too long to be a path.
        if os.path.isfile(path):  # noqa: PTH113
            files[index, ""] = path
        elif os.path.isdir(path):  # noqa: PTH112
            remedy = f"If the results do not depend on it, list {key} in runtime_settings."
            files |= {(index, name): file for name, file in files_below(path, remedy).items()}

    def combine(hashes: Mapping[tuple[int, str], str]) -> str:
        return hash_json([[name, h] if name else h for (_, name), h in hashes.items()])[:16]

    return hash_files(files, combine) if files else None


def files_below(folder: Path, remedy: str) -> dict[str, Path]:
    """List a folder's files at any depth, without hidden ones, environments and studies."""
    files: dict[str, Path] = {}
    for path in _walk(folder, set()):
        files[path.relative_to(folder).as_posix()] = path
        if len(files) > MAX_FILES_IN_A_FOLDER:
            raise MemreelError(
                f"{folder} has over {MAX_FILES_IN_A_FOLDER:,} files, too many to hash. {remedy}"
            )
    return files


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    for path in sorted(folder.glob("[!.]*")):
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in visited and not _is_generated(path):
            yield from _walk(path, visited)


def _is_generated(folder: Path) -> bool:
    is_study = any(folder.glob("*/*/seed_*/manifest.json"))
    return is_study or folder.name == "__pycache__" or (folder / "pyvenv.cfg").exists()


@cache
def hash_source(text: bytes) -> str:
    """Hash Python code without its comments and layout, the same under every Python version."""
    reads_docstrings = b"__doc__" in text or b"getdoc" in text

    def plain(node: Any) -> Any:
        if isinstance(node, list):
            return [plain(item) for item in node if reads_docstrings or not is_docstring(item)]
        if not isinstance(node, ast.AST):
            return ascii(node)
        fields = {k: plain(v) for k, v in ast.iter_fields(node) if v is not None and v != []}
        if isinstance(node, ast.JoinedStr):
            # Some versions of Python leave empty pieces in an f-string.
            fields = {"": [plain(v) for v in node.values if getattr(v, "value", v) != ""]}
        return [type(node).__name__, fields]

    def is_docstring(node: Any) -> bool:
        return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)

    try:
        return hash_json(plain(ast.parse(text)))[:16]
    except (SyntaxError, ValueError):
        return hash_json(text.hex())[:16]
