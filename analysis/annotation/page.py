"""The offline page on which a reviewer corrects segments."""

from collections.abc import Callable

from analysis.annotation.review import Review
from analysis.forms import form_page
from testbed.disk.files import json_digest
from testbed.video.cuts import Span


def review_page(review: Review, clip_of: Callable[[Span], str]) -> str:
    draft, items = review.draft, []
    for at in review.queue:
        segment, decision = draft.segments[at], review.decisions.get(draft.segments[at].span)
        items.append(
            {
                "span": segment.span,
                "clip": clip_of(segment.span),
                "drafted": segment.present,
                "action": segment.action,
                "is_plain": segment.action == draft.plain_prompt(segment.present),
                "findings": review.unresolved.get(at, []) if decision else review.doubts[at],
                "decision": decision and decision.model_dump(),
                "is_open": at in review.unresolved,
            }
        )
    roster = [
        e.model_dump(include={"id", "name", "kind", "description"}) for e in draft.entities.values()
    ]
    name = json_digest([review.seed, sorted((e["id"], e["name"]) for e in roster)])[:12]
    return form_page(
        "review", {"id": name, "film": review.seed[:16], "roster": roster, "items": items}
    )
