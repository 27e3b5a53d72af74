"""Merge review decisions into `draft.json`, and keep its history."""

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
from memreel.annotate.migration import recover_reviewed_draft, unmerged_decisions
from memreel.annotate.workspace import Workspace
from memreel.common.errors import MemreelError
from memreel.common.log import inform
from memreel.common.user_files import read_document
from testbed.disk.files import hash_json, write_json
from testbed.disk.set_aside import set_aside


class DraftStore:
    """Each version of the draft, and each decision that was merged into it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._versions, self._merged = workspace.journal("versions"), workspace.journal("merged")
        self.versions = [draft_of(entry, self._versions.path) for entry in self._versions.entries]
        self.decisions = [Decision.model_validate(e["decision"]) for e in self._merged.entries]

    def update(self, edited: Draft, files: Sequence[Path]) -> None:
        """Record the current `draft.json`, and merge new decisions from the folder and `files`."""
        if not self.versions:
            self._record_version(recover_reviewed_draft(self._workspace, edited))
        draft = deepcopy(edited)
        follow_plain_prompts(draft, self.versions[-1])
        entries, bases = [], [edited, *self.versions]
        for entry, decision in sorted(
            self._new_decisions(files, bases), key=lambda n: n[1].time or 0
        ):
            self.decisions.append(apply_decision(draft, decision, bases, self.decisions))
            entries.append(entry | {"decision": self.decisions[-1].model_dump(mode="json")})
        # Write the draft first: merging is idempotent, so a crash after this is harmless.
        if draft != edited:
            self._write(draft, edited)
        for entry in entries:
            self._merged.append({}, entry)
        self._record_version(edited)
        self._record_version(draft)

    def clear_history(self) -> None:
        """Clear the history for a draft from another source, whose entity ids will differ."""
        workspace = self._workspace
        if self.decisions or workspace.decision_files or unmerged_decisions(workspace):
            raise MemreelError(
                f"{workspace.folder} holds the review of another draft. Choose another --out."
            )
        if self.versions:
            self._versions.rewrite({}, [])
            self.versions = []

    def _new_decisions(
        self, files: Sequence[Path], versions: Sequence[Draft]
    ) -> Iterator[tuple[Entry, Decision]]:
        workspace, entries = self._workspace, self._merged.entries
        seen_hashes = {entry["digest"] for entry in entries}
        # A decision without a timestamp is new only if it differs from its file's last one.
        last_hashes = {(e["file"], *e["decision"]["span"]): e["digest"] for e in entries}
        unmerged = unmerged_decisions(workspace)
        spans = {s.span for v in versions for s in v.segments} | {d.span for d in unmerged}
        sources = {workspace.journal("decisions").path: unmerged}
        sources |= {
            p: read_decisions(p, workspace.film_hash) for p in [*workspace.decision_files, *files]
        }
        for path, decisions in sources.items():
            name = os.path.relpath(path.resolve(), workspace.folder.resolve())
            untimed = {d.span: d for d in decisions if not d.time}
            for decision in [*(d for d in decisions if d.time), *untimed.values()]:
                if decision.span not in spans:
                    raise MemreelError(
                        f"{path} has a decision on {decision.span[0]:g} to {decision.span[1]:g} s, "
                        f"which is no segment of {workspace.draft_file}. Correct its span."
                    )
                decision_hash = hash_json(decision.model_dump(exclude_defaults=True))[:16]
                if decision_hash in (
                    seen_hashes if decision.time else {last_hashes.get((name, *decision.span))}
                ):
                    continue
                seen_hashes.add(decision_hash)
                time = decision.time or path.stat().st_mtime
                yield (
                    {"file": name, "digest": decision_hash},
                    decision.model_copy(update={"time": time}),
                )

    def _write(self, draft: Draft, edited: Draft) -> None:
        path = self._workspace.draft_file
        if hash_json(read_document(path)) != hash_json(edited.document()):
            backup = set_aside(path.parent, f"{path.name} had fields of its own", copied=[path])
            inform(f"The earlier {path.name} is in {backup}")
        write_json(path, draft.document())
        inform(f"Merged the corrections into {path}")

    def _record_version(self, draft: Draft) -> None:
        if self.versions[-1:] != [draft]:
            self._versions.append({}, draft.document())
            self.versions.append(draft)
