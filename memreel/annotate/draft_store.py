"""`draft.json` with every decision merged into it, and the record of how it came to be so."""

import os
from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path

from analysis.annotation.decisions import (
    Decision,
    apply_decision,
    follow_plain_prompts,
    read_decisions,
)
from analysis.annotation.draft import Draft, draft_of
from analysis.journal import Entry
from memreel.annotate.migration import as_last_shown, unmerged_decisions
from memreel.annotate.workspace import Workspace
from memreel.common.errors import MemreelError
from memreel.common.log import inform
from memreel.common.user_files import read_document
from testbed.disk.files import hash_json, write_json
from testbed.disk.set_aside import set_aside


class DraftStore:
    """Each version of the draft, and each decision that was merged into it."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._versions, self._merged = space.journal("versions"), space.journal("merged")
        self.versions = [draft_of(entry, self._versions.path) for entry in self._versions.entries]
        self.decisions = [Decision.model_validate(e["decision"]) for e in self._merged.entries]

    def update(self, edited: Draft, files: Sequence[Path]) -> None:
        """Note what `draft.json` holds, and merge the new decisions of the folder and `files`."""
        if not self.versions:
            self._note(as_last_shown(self._space, edited))
        draft = deepcopy(edited)
        follow_plain_prompts(draft, self.versions[-1])
        entries, bases = [], [edited, *self.versions]
        for entry, given in sorted(self._new_decisions(files, bases), key=lambda n: n[1].time or 0):
            self.decisions.append(apply_decision(draft, given, bases, self.decisions))
            entries.append(entry | {"decision": self.decisions[-1].model_dump(mode="json")})
        # The draft is written first: after a kill, merging a decision again changes nothing.
        if draft != edited:
            self._write(draft, edited)
        for entry in entries:
            self._merged.append({}, entry)
        self._note(edited)
        self._note(draft)

    def forget_draft(self) -> None:
        """Make way for a draft from another source, whose ids will mean other entities."""
        space = self._space
        if self.decisions or space.decision_files or unmerged_decisions(space):
            raise MemreelError(
                f"{space.folder} holds the review of another draft. Choose another --out."
            )
        if self.versions:
            self._versions.rewrite({}, [])
            self.versions = []

    def _new_decisions(
        self, files: Sequence[Path], versions: Sequence[Draft]
    ) -> Iterator[tuple[Entry, Decision]]:
        space, entries = self._space, self._merged.entries
        known = {entry["digest"] for entry in entries}
        # One without a time is new only if its file said something else before.
        last = {(e["file"], *e["decision"]["span"]): e["digest"] for e in entries}
        unmerged = unmerged_decisions(space)
        spans = {s.span for v in versions for s in v.segments} | {d.span for d in unmerged}
        sources = {space.journal("decisions").path: unmerged}
        sources |= {p: read_decisions(p, space.digest) for p in [*space.decision_files, *files]}
        for path, decisions in sources.items():
            name = os.path.relpath(path.resolve(), space.folder.resolve())
            timeless = {d.span: d for d in decisions if not d.time}
            for decision in [*(d for d in decisions if d.time), *timeless.values()]:
                if decision.span not in spans:
                    raise MemreelError(
                        f"{path} has a decision on {decision.span[0]:g} to {decision.span[1]:g} s, "
                        f"which is no segment of {space.draft_file}. Correct its span."
                    )
                digest = hash_json(decision.model_dump(exclude_defaults=True))[:16]
                if digest in (known if decision.time else {last.get((name, *decision.span))}):
                    continue
                known.add(digest)
                time = decision.time or path.stat().st_mtime
                yield {"file": name, "digest": digest}, decision.model_copy(update={"time": time})

    def _write(self, draft: Draft, edited: Draft) -> None:
        path = self._space.draft_file
        if hash_json(read_document(path)) != hash_json(edited.document()):
            place = set_aside(path.parent, f"{path.name} had fields of its own", copied=[path])
            inform(f"The earlier {path.name} is in {place}")
        write_json(path, draft.document())
        inform(f"Merged the corrections into {path}")

    def _note(self, draft: Draft) -> None:
        if self.versions[-1:] != [draft]:
            self._versions.append({}, draft.document())
            self.versions.append(draft)
