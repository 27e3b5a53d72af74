"""The working folder of one film's annotation. Each stage is cached, so a rerun resumes."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL.Image import Image

from analysis.annotation.draft import Draft
from analysis.annotation.gold_files import gold_documents
from analysis.journal import Journal
from memreel.common.errors import MemreelError
from memreel.common.log import inform
from stories.gold import Annotation
from stories.readers.film import INDEX, FilmFiles, refreeze_hint
from stories.readers.film_hashes import CONTENT_HASH
from testbed import Clip
from testbed.disk.files import FORMAT, hash_json, read_json, write_json
from testbed.disk.set_aside import set_aside
from testbed.hashes import cached_file_hash
from testbed.migration import is_format_1
from testbed.video.cuts import Span, find_cuts, segments_between
from testbed.video.decode import picture_delay, refuse_hdr
from testbed.video.split import Cutter

_MAX_SIDE = 832
#: The maximum length of a story id.
_MAX_NAME_LENGTH = 80


class Workspace:
    def __init__(self, film: Path, folder: Path) -> None:
        self.film, self.folder, self.film_hash = film, folder, cached_file_hash(film)
        self.draft_file, self.gold = folder / "draft.json", folder / "gold"
        self.page = folder / "review.html"
        self._cutter, self._delay = Cutter(film, _MAX_SIDE), picture_delay(film)
        self._journals: dict[str, Journal] = {}
        refuse_hdr(film)
        info_path = folder / "work" / "film.json"
        if not info_path.exists():
            if self.draft_file.exists() or self.gold.exists():
                raise MemreelError(f"{folder} already holds a draft or gold. Choose another --out.")
            info = {
                "sha256": self.film_hash,
                "name": film.stem[:_MAX_NAME_LENGTH],
            }
            write_json(info_path, {"format": FORMAT, **info})
        stored = read_json(info_path)
        if stored["sha256"] != self.film_hash:
            raise MemreelError(
                f"{folder} is about another file than {film}. {refreeze_hint(self.gold)}"
            )
        self._name: str = stored["name"]
        #: Created by release 92fdbb7, whose review sample and gold hash must be preserved.
        self.is_format_1 = is_format_1(stored)

    @cached_property
    def spans(self) -> list[Span]:
        """The film's segments, in playback time."""

        def cut() -> list[Span]:
            inform(f"Finding the cuts of {self.film}")
            return segments_between([time + self._delay for time in find_cuts(self.film)])

        return [(start, end) for start, end in self.cached("cuts", None, cut)]

    @property
    def extent(self) -> Span:
        return self.spans[0][0], self.spans[-1][1]

    def cached(self, stage: str, inputs: object, compute: Callable[[], Any]) -> Any:
        """Return the cached result for these inputs, computing and saving it on a miss."""
        journal, key = self.journal(stage), hash_json(inputs)[:16]
        for entry in journal.entries:
            if entry.get("inputs") == key:
                return entry["result"]
        journal.append({}, {"inputs": key, "result": (result := compute())})
        return result

    def results(self, stage: str) -> list[Any]:
        return [entry["result"] for entry in self.journal(stage).entries]

    def clip_name(self, span: Span) -> str:
        """Return the path of a span's clip relative to the folder, cutting the clip if needed."""
        path = self.folder / "clips" / f"{span[0]:09.3f}-{span[1]:09.3f}.mp4"
        if not path.exists():
            self._cutter.cut(span[0] - self._delay, span[1] - self._delay, path)
        return f"clips/{path.name}"

    def frames(self, span: Span, count: int) -> list[Image]:
        clip = Clip.open(self.folder / self.clip_name(span))
        return clip.frames([clip.duration * (step + 0.5) / count for step in range(count)])

    @property
    def decision_files(self) -> list[Path]:
        return sorted(self.folder.glob("decisions*.json"))

    def write_gold(self, draft: Draft, annotation: Annotation) -> Annotation:
        """Write the gold and return its annotation. Frozen gold stays frozen if unchanged."""
        film_path = os.path.relpath(self.film.resolve(), self.gold.resolve())

        def documents(annotation: Annotation) -> dict[str, Any]:
            return gold_documents(draft, self._name, annotation, film_path)

        existing, can_overwrite = self._read_unedited_gold(), False
        if existing and existing.index.annotation:
            previous = existing.index.annotation
            is_same = documents(previous)[INDEX][CONTENT_HASH] == existing.index.content_hash
            annotation = previous if is_same and not annotation.signed_by else annotation
            can_overwrite = not previous.signed_by or (is_same and annotation == previous)
        new_documents = documents(annotation)
        if self.gold.exists() and not can_overwrite:
            backup = set_aside(
                self.folder, "the gold was written anew", copied=self.gold.glob("*.json")
            )
            inform(f"The earlier gold is in {backup}")
        for name, document in new_documents.items():
            write_json(self.gold / name, document)
        return annotation

    def _read_unedited_gold(self) -> FilmFiles | None:
        with suppress(MemreelError):
            return files if (files := FilmFiles.read(self.gold / INDEX)).is_unchanged else None
        return None

    def journal(self, stage: str) -> Journal:
        if stage not in self._journals:
            self._journals[stage] = Journal(self.folder / "work" / f"{stage}.jsonl")
        return self._journals[stage]
