"""The folder of one film's annotation. Each stage saves as it goes, so that a repeat resumes."""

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
from memreel.common.user_files import read_document
from stories.gold import Annotation
from stories.readers.film import INDEX, FilmFiles, how_to_freeze_again
from stories.readers.film_hashes import CONTENT_HASH
from testbed import Clip
from testbed.disk.files import FORMAT, check_format, hash_json, write_json
from testbed.disk.set_aside import set_aside
from testbed.hashes import cached_file_hash
from testbed.video.cuts import Span, find_cuts, segments_between
from testbed.video.decode import picture_delay, refuse_hdr
from testbed.video.split import Cutter

_MAX_SIDE = 832
#: Of a story's id.
_LONGEST_NAME = 80


class Workspace:
    def __init__(self, film: Path, folder: Path) -> None:
        self.film, self.folder, self.digest = film, folder, cached_file_hash(film)
        self.draft_file, self.gold = folder / "draft.json", folder / "gold"
        self.page = folder / "review.html"
        self._cutter, self._delay = Cutter(film, _MAX_SIDE), picture_delay(film)
        self._journals: dict[str, Journal] = {}
        refuse_hdr(film)
        note = folder / "work" / "film.json"
        if not note.exists():
            if self.draft_file.exists() or self.gold.exists():
                raise MemreelError(f"{folder} already holds a draft or gold. Choose another --out.")
            about = {"sha256": self.digest, "name": film.stem[:_LONGEST_NAME], "versions": True}
            write_json(note, {"format": FORMAT, **about})
        check_format(stored := read_document(note), note)
        if stored["sha256"] != self.digest:
            raise MemreelError(
                f"{folder} is about another file than {film}. {how_to_freeze_again(self.gold)}"
            )
        self._name: str = stored["name"]
        #: Release 92fdbb7 began it, so it keeps that release's sample, and its gold's hash.
        self.predates_versions = not stored.get("versions")

    @cached_property
    def spans(self) -> list[Span]:
        """The film's segments, by a player's clock."""

        def cut() -> list[Span]:
            inform(f"Finding the cuts of {self.film}")
            return segments_between([time + self._delay for time in find_cuts(self.film)])

        return [(start, end) for start, end in self.once("cuts", None, cut)]

    @property
    def extent(self) -> Span:
        return self.spans[0][0], self.spans[-1][1]

    def once(self, stage: str, inputs: object, work: Callable[[], Any]) -> Any:
        """Return the saved result for these inputs, or work it out and save it."""
        journal, digest = self.journal(stage), hash_json(inputs)[:16]
        for entry in journal.entries:
            if entry.get("inputs") == digest:
                return entry["result"]
        journal.append({}, {"inputs": digest, "result": (result := work())})
        return result

    def results(self, stage: str) -> list[Any]:
        return [entry["result"] for entry in self.journal(stage).entries]

    def clip_name(self, span: Span) -> str:
        """Cut it if need be. The name is relative to the folder."""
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

    def write_gold(self, draft: Draft, made: Annotation) -> Annotation:
        """Write the gold and return what holds now. A draft with equal content leaves it frozen."""
        film_path = os.path.relpath(self.film.resolve(), self.gold.resolve())

        def documents(annotation: Annotation) -> dict[str, Any]:
            return gold_documents(draft, self._name, annotation, film_path)

        there, loses_nothing = self._intact_gold(), False
        if there and there.index.annotation:
            earlier = there.index.annotation
            is_same = documents(earlier)[INDEX][CONTENT_HASH] == there.index.content_hash
            made = earlier if is_same and not made.signed_by else made
            loses_nothing = not earlier.signed_by or (is_same and made == earlier)
        new = documents(made)
        if self.gold.exists() and not loses_nothing:
            place = set_aside(
                self.folder, "the gold was written anew", copied=self.gold.glob("*.json")
            )
            inform(f"The earlier gold is in {place}")
        for name, document in new.items():
            write_json(self.gold / name, document)
        return made

    def _intact_gold(self) -> FilmFiles | None:
        with suppress(MemreelError):
            return files if (files := FilmFiles.read(self.gold / INDEX)).is_unchanged else None
        return None

    def journal(self, stage: str) -> Journal:
        if stage not in self._journals:
            self._journals[stage] = Journal(self.folder / "work" / f"{stage}.jsonl")
        return self._journals[stage]
