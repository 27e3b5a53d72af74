"""The offline page on which a reviewer corrects segments."""

from collections.abc import Callable

from analysis.annotation.checks import mistakes_in
from analysis.annotation.decisions import added_ids
from analysis.annotation.review import Review
from analysis.forms import form_page
from stories.names import is_named
from testbed.disk.files import hash_json
from testbed.video.cuts import Span


def review_page(review: Review, film_hash: str, clip_of: Callable[[Span], str]) -> str:
    draft, items = review.draft, []
    for index in review.queue:
        segment, findings = draft.segments[index], review.findings[index]
        decision = review.decided.get(segment.span)
        items.append(
            {
                "span": segment.span,
                "clip": clip_of(segment.span),
                "drafted": segment.present,
                "action": segment.action,
                "is_plain": draft.is_plain(segment),
                "named": [
                    e.id for e in draft.entities.values() if is_named(e.name, segment.action)
                ],
                "findings": [*(f.message for f in findings), *review.notes(index)],
                # These outlast an edit on the page, which checks the cast and the action itself.
                "time_findings": [f.message for f in findings if f.is_of_times],
                "notes": review.notes(index),
                "decision": decision and decision.model_dump(),
                "is_open": index in review.unresolved,
            }
        )
    first_roster = sorted((e.id, e.name) for e in review.versions[0].entities.values())
    return form_page(
        "review",
        {
            "id": hash_json([review.seed, first_roster])[:12],
            "film": film_hash[:16],
            "roster": [
                e.model_dump(include={"id", "name", "kind", "description"})
                for e in draft.entities.values()
            ],
            "added": list(added_ids(review.decisions).items()),
            "mistakes": list(mistakes_in(draft, review.film)),
            "items": items,
        },
    )
