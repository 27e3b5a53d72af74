"""Write outputs to user-chosen paths. Only Memreel's own unedited output is ever replaced."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from memreel.common.errors import MemreelError, pluralise
from memreel.common.log import inform
from testbed.disk import files
from testbed.disk.set_aside import set_aside

#: In each folder of outputs: their hashes as written, by file name. It has no suffix, so that a
#: script which reads `gt/*.json` skips it.
_LEDGER = ".memreel-outputs"


def publish(
    outputs: Mapping[Path, bytes | str], mark: str = "", inputs: Iterable[Path] = ()
) -> None:
    """Write all of the outputs, or refuse before any is written.

    `mark` is text that every output of this kind contains. A file that has it, but of which
    there is no record, may come from an earlier release or have been edited: it is set aside.
    """
    sources = [path for path in inputs if path.exists()]
    by_folder: dict[Path, dict[Path, bytes]] = defaultdict(dict)
    for path, content in outputs.items():
        by_folder[path.parent][path] = content.encode() if isinstance(content, str) else content
        if path.exists() and any(map(path.samefile, sources)):
            raise MemreelError(f"{path} is one of the inputs. Choose another file to write.")
    ledgers = {folder: _read_ledger(folder) for folder in by_folder}
    untracked = {
        folder: [p for p in contents if not _is_replaceable(p, contents[p], ledgers[folder], mark)]
        for folder, contents in by_folder.items()
    }
    for folder, contents in by_folder.items():
        if untracked[folder]:
            destination = set_aside(folder, "replaced by newer output", moved=untracked[folder])
            inform(f"Moved {pluralise(len(untracked[folder]), 'earlier file')} to {destination}")
        ledger = ledgers[folder]
        for path, content in contents.items():
            # Record both hashes first, so that the file is recognised after an interruption.
            old_hashes = [files.hash_file(path)] if path.is_file() else []
            ledger[path.name] = [*old_hashes, hashlib.sha256(content).hexdigest()]
        files.write_json(folder / _LEDGER, {"format": files.FORMAT, "digests": ledger})
        for path, content in contents.items():
            with files.atomic_write(path) as temp_path:
                temp_path.write_bytes(content)


def has_outputs(folder: Path) -> bool:
    return any(folder.glob(_LEDGER)) or any(folder.glob(f"*/{_LEDGER}"))


def withdraw(folder: Path, current: Iterable[Path]) -> None:
    """Remove the outputs in a folder that are no longer current, unless they were edited."""
    ledger, current_paths = _read_ledger(folder), set(current)
    for path in [
        path for path in folder.iterdir() if path.name in ledger and path not in current_paths
    ]:
        if path.is_file() and files.hash_file(path) in ledger[path.name]:
            path.unlink()


def _is_replaceable(path: Path, new: bytes, ledger: Mapping[str, list[str]], mark: str) -> bool:
    if not os.path.lexists(path):
        return True
    old = path.read_bytes() if path.is_file() else None
    if old == new:
        return True
    if old is None or mark.encode() not in old:
        raise MemreelError(
            f"{path} exists, and is no earlier output of this kind. Move it, or write elsewhere."
        )
    if path.name in ledger and hashlib.sha256(old).hexdigest() not in ledger[path.name]:
        raise MemreelError(f"{path} was edited since it was written. Move it, or write elsewhere.")
    return path.name in ledger


def _read_ledger(folder: Path) -> dict[str, list[str]]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return dict(json.loads((folder / _LEDGER).read_bytes())["digests"])
    return {}
