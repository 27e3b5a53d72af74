"""Checks for errors and doubtful segments in a draft."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from analysis.annotation.draft import CHANGE_KINDS, Draft, DraftSegment
from stories.names import is_named
from testbed.video.cuts import LONGEST_SECONDS, Span
from testbed.video.split import OVERRUN_SECONDS

_TOLERANCE = 0.05


@dataclass(frozen=True)
class DraftFinding:
    message: str
    #: A reviewer may accept it as intended.
    may_stay: bool = False
    #: It concerns the segment's times, so editing the cast or the action cannot fix it.
    is_of_times: bool = False


def mistakes_in(draft: Draft, film: Span) -> Iterator[str]:
    """Yield the errors that can only be fixed by editing the draft's file."""
    for name, uses in Counter(e.name.casefold() for e in draft.entities.values()).items():
        if uses > 1:
            yield f"two entities are called {name}"
    for entity in draft.entities.values():
        for change in entity.state_changes:
            if change.state_change_kind not in CHANGE_KINDS:
                yield f"a change of {entity.name} has a kind other than {', '.join(CHANGE_KINDS)}"
            if not 0 <= change.seconds <= film[1] + OVERRUN_SECONDS:
                yield f"a change of {entity.name}, at {change.seconds:g} s, lies outside the film"
    reached = 0.0
    for start, end in (segment.span for segment in draft.segments):
        if start < reached - _TOLERANCE:
            yield f"the segment at {start:g} s overlaps the one before"
        if not is_in((start, end), film):
            yield f"the segment at {start:g} s runs past the film's end, at {film[1]:g} s"
        reached = max(reached, end)


def is_in(span: Span, film: Span) -> bool:
    return span[0] < film[1] and span[1] <= film[1] + OVERRUN_SECONDS


def findings_of(draft: Draft, film: Span) -> list[list[DraftFinding]]:
    """Return what the checks find, for each segment."""
    spans = [segment.span for segment in draft.segments]
    by_segment = [list(_content_findings(draft, segment)) for segment in draft.segments]
    for findings, (start, end), previous in zip(
        by_segment, spans, [(0, film[0]), *spans], strict=False
    ):
        if start - previous[1] > _TOLERANCE:
            findings.append(
                _timing_finding(f"No segment covers the {start - previous[1]:g} s before it.")
            )
        if end - start > LONGEST_SECONDS + 1e-6:
            findings.append(_timing_finding(f"It is longer than {LONGEST_SECONDS:g} s."))
    if (rest := film[1] - spans[-1][1]) > OVERRUN_SECONDS:
        by_segment[-1].append(_timing_finding(f"No segment covers the {rest:.1f} s after it."))
    return by_segment


def _timing_finding(message: str) -> DraftFinding:
    return DraftFinding(message, may_stay=True, is_of_times=True)


def _content_findings(draft: Draft, segment: DraftSegment) -> Iterator[DraftFinding]:
    for eid in segment.present:
        if eid not in draft.entities:
            yield DraftFinding(f"Its cast has {eid}, which is no entity.")
    if not segment.action.strip():
        yield DraftFinding("It has no action.")
        return
    for entity in (e for e in draft.entities.values() if e.kind != "location"):
        if entity.id in segment.present and not is_named(entity.name, segment.action):
            # Forcing every name in would favour the memories that match names.
            yield DraftFinding(f"Its action does not name {entity.name}.", True)
