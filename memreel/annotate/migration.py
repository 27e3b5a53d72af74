"""Migrates an annotation workspace from format 1, which had no history of its draft."""

import json
import re
from dataclasses import replace

from analysis.annotation.decisions import Decision
from analysis.annotation.draft import Draft, DraftSegment
from memreel.annotate.workspace import Workspace

_PAGE_DATA = re.compile(r'id="data">(.*?)</script>', re.DOTALL)


def unmerged_decisions(workspace: Workspace) -> list[Decision]:
    return [Decision.model_validate(entry) for entry in workspace.journal("decisions").entries]


def recover_reviewed_draft(workspace: Workspace, draft: Draft) -> Draft:
    """Return the draft without edits made after that release wrote its review page."""
    if not (workspace.is_format_1 and workspace.page.is_file()):
        return draft
    data = _PAGE_DATA.search(workspace.page.read_text("utf-8"))
    items = json.loads(data[1])["items"] if data else []
    shown = [DraftSegment(tuple(i["span"]), i["action"], tuple(i["drafted"])) for i in items]
    by_span = {segment.span: segment for segment in shown}
    return replace(draft, segments=[by_span.get(s.span, s) for s in draft.segments])
