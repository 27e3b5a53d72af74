"""A shot whose generator, prompt, seed and references equal another's is not rendered again."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from stories.errors import MemreelError
from testbed.files import json_digest
from testbed.records import NO_KEYFRAME, RECOVERED, Manifest, ShotRecord
from testbed.run import Run
from testbed.turns import Turns


def inputs_key(prompt: str, seed: int, pictures: Sequence[tuple[str, str | None]]) -> str:
    """`pictures` holds each reference's digest and caption."""
    return json_digest([prompt, seed, pictures])


@dataclass(frozen=True)
class Twin:
    record: ShotRecord
    clip: bytes
    keyframe: bytes | None


class RenderedShots:
    """What has been rendered in a study, by its inputs."""

    def __init__(self, study: Path) -> None:
        self._study, self._is_surveyed = study, False
        self._shots: dict[str, list[tuple[Path, Manifest, ShotRecord]]] = defaultdict(list)
        self._known: set[tuple[Path, str]] = set()
        self._in_progress: dict[str, threading.Event] = {}

    def catch_up(self, folder: Path) -> None:
        """With other processes: the whole study once, then the runs paired with this one."""
        paired = (c / folder.parent.name / folder.name for c in self._study.glob("*"))
        self._read(paired if self._is_surveyed else self._study.glob("*/*/seed_*"))
        self._is_surveyed = True

    def add(self, folder: Path, manifest: Manifest, record: ShotRecord) -> None:
        is_whole = not {RECOVERED, NO_KEYFRAME} & {*record.flags}
        mark = folder, f"{record.shot} {record.sha256[record.clip]}"
        stands_alone = not (manifest.changes or manifest.imported or manifest.declared.is_streaming)
        if is_whole and stands_alone and mark not in self._known:
            pictures = [(record.sha256[r.image], r.caption) for r in record.references]
            slim = record.model_copy(update={"memory_state": None})
            key = inputs_key(record.prompt, record.seed, pictures)
            self._shots[key].append((folder, manifest, slim))
            self._known.add(mark)

    @contextmanager
    def claimed(self, key: str, manifest: Manifest, turns: Turns) -> Iterator[Twin | None]:
        """Its twin, if it has one. Another run that wants the same waits for this block."""
        while done := self._in_progress.get(key):
            with turns.aside():
                done.wait()
        self._in_progress[key] = threading.Event()
        try:
            yield self._twin(key, manifest)
        finally:
            self._in_progress.pop(key).set()

    def _twin(self, key: str, wanted: Manifest) -> Twin | None:
        for folder, manifest, record in self._shots.get(key, ()):
            if _has_the_same_generator(manifest, wanted):
                with suppress(OSError):
                    names = [record.clip, *filter(None, [record.keyframe])]
                    read = {name: (folder / name).read_bytes() for name in names}
                    if all(hashlib.sha256(read[n]).hexdigest() == record.sha256[n] for n in read):
                        return Twin(record, read[record.clip], read.get(record.keyframe or ""))
        return None

    def _read(self, folders: Iterable[Path]) -> None:
        for folder in folders:
            with suppress(MemreelError, OSError):
                run = Run(folder)
                for record in run.records:
                    self.add(folder, run.manifest, record)


def _has_the_same_generator(first: Manifest, second: Manifest) -> bool:
    upgrades = [
        {part: news for part, news in (m.behaviours or {}).items() if part.startswith("generator")}
        for m in (first, second)
    ]
    differences = first.full_identity.differences(second.full_identity, "generator.")
    return upgrades[0] == upgrades[1] and not differences
