"""Workspaces of release 92fdbb7, which kept decisions apart from the draft, and no versions."""

import json
import re
from dataclasses import replace

from analysis.annotation.decisions import Decision
from analysis.annotation.draft import Draft, DraftSegment
from memreel.annotate.workspace import Workspace

_PAGE_DATA = re.compile(r'id="data">(.*?)</script>', re.DOTALL)


def unmerged_decisions(space: Workspace) -> list[Decision]:
    return [Decision.model_validate(entry) for entry in space.journal("decisions").entries]


def as_last_shown(space: Workspace, draft: Draft) -> Draft:
    """Return the draft without the edits that were made since that release wrote its page."""
    if not (space.predates_versions and space.page.is_file()):
        return draft
    data = _PAGE_DATA.search(space.page.read_text("utf-8"))
    items = json.loads(data[1])["items"] if data else []
    shown = [DraftSegment(tuple(i["span"]), i["action"], tuple(i["drafted"])) for i in items]
    by_span = {segment.span: segment for segment in shown}
    return replace(draft, segments=[by_span.get(s.span, s) for s in draft.segments])
