"""Which segments a reviewer must look at, and the error that is left."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import hypergeom

from analysis.annotation.checks import DraftFinding, findings_of
from analysis.annotation.decisions import Decision, latest
from analysis.annotation.draft import Draft, DraftSegment
from analysis.stats.intervals import ALPHA
from stories.gold import PresenceError
from testbed.disk.files import hash_json
from testbed.video.cuts import Span


@dataclass(frozen=True)
class Review:
    """The state of a review. The draft holds every correction, and decisions only confirm it.

    The sample is drawn from the draft's first version and measured against all of them, so that
    no correction can change the sample or hide a mistake that was in it.
    """

    #: The draft as it was first shown, and after each change.
    versions: Sequence[Draft]
    film: Span
    #: Fixes the sample, so that it cannot be drawn again.
    seed: str
    sample_size: int
    #: The cast that a second model saw in each segment, or None where it failed.
    second: Mapping[Span, Sequence[str] | None]
    decisions: Sequence[Decision]

    @property
    def draft(self) -> Draft:
        return self.versions[-1]

    @cached_property
    def decided(self) -> dict[Span, Decision]:
        return latest(self.decisions)

    @cached_property
    def findings(self) -> list[list[DraftFinding]]:
        return findings_of(self.draft, self.film)

    @cached_property
    def population(self) -> list[Span]:
        """The first version's segments that raised no doubt, in a random order."""
        first = self.versions[0]
        pairs = zip(first.segments, findings_of(first, self.film), strict=True)
        spans = (s.span for s, findings in pairs if not findings and not self._dispute(s))
        return sorted(spans, key=lambda span: hash_json([self.seed, span]))

    @property
    def sample(self) -> list[Span]:
        return self.population[: self.sample_size]

    @cached_property
    def queue(self) -> list[int]:
        """The segments to review: the sample, and all for which it cannot speak."""
        drawn = {self.draft.index_at(span) for span in self.sample}
        represented = {*self.population} - self.decided.keys()
        return [
            at
            for at, segment in enumerate(self.draft.segments)
            if at in drawn or self.findings[at] or segment.span not in represented
        ]

    def notes(self, at: int) -> list[str]:
        """Return what a reviewer should know of a segment, beside the checks' findings."""
        segment = self.draft.segments[at]
        if decision := self.decided.get(segment.span):
            return self._edits_since(decision, segment)
        return self._dispute(segment)

    @cached_property
    def unresolved(self) -> dict[int, list[str]]:
        """By segment, why it stands in the way of a freeze."""
        reasons = {}
        for at in self.queue:
            if decision := self.decided.get(self.draft.segments[at].span):
                left = (f for f in self.findings[at] if not (f.may_stay and decision.is_meant))
                reasons[at] = [*self.notes(at), *(finding.message for finding in left)]
            else:
                reasons[at] = ["It has not been reviewed."]
        return {at: why for at, why in reasons.items() if why}

    @cached_property
    def corrected(self) -> set[Span]:
        """The segments that ever had another cast than they have now, wherever it was changed."""
        casts: dict[Span, set[frozenset[str]]] = defaultdict(set)
        for segment in (segment for version in self.versions for segment in version.segments):
            casts[segment.span].add(frozenset(segment.present))
        for decision in self.decisions:
            if decision.drafted is not None:
                casts[decision.span].add(frozenset(decision.drafted))
        return {
            span
            for span in self.population
            if (at := self.draft.index_at(span)) is None
            or casts[span] != {frozenset(self.draft.segments[at].present)}
        }

    def presence_error(self) -> PresenceError:
        """Estimate the share of wrong casts from the sample. Reviewed segments count as right."""
        drawn, wrong = len(self.sample), len(self.corrected.intersection(self.sample))
        unseen = {segment.span for segment in self.draft.segments} - self.decided.keys()
        fewest, most = _plausible(wrong, drawn, len(self.population))
        # An edit that nobody has reviewed may have mended a cast, or spoilt it.
        low = min(len(unseen), max(0, fewest - len(self.corrected)))
        high = min(len(unseen), max(1, most - wrong + len(self.corrected & unseen)))
        expected = min(high, max(low, len(unseen) * wrong / (drawn or 1)))
        total = len(self.draft.segments)
        return PresenceError(
            share=round(expected / total, 4),
            lo=round(low / total, 4),
            hi=round(high / total, 4),
            sampled=drawn,
            wrong=wrong,
            probability=round(drawn / (len(self.population) or 1), 4),
        )

    @cached_property
    def _names(self) -> dict[str, str]:
        return {e.id: e.name for version in self.versions for e in version.entities.values()}

    def _dispute(self, segment: DraftSegment) -> list[str]:
        if (seen := self.second.get(segment.span, segment.present)) is None:
            return ["The second model gave no usable answer."]
        disputed = sorted(({*seen} ^ {*segment.present}) & self._names.keys())
        names = ", ".join(self._names[eid] for eid in disputed)
        return [f"The second model disagrees about {names}."] if disputed else []

    def _edits_since(self, decision: Decision, segment: DraftSegment) -> list[str]:
        """Reopen what an edit overrules, since an editor may have saved an old copy of the file."""
        edits = []
        if changed := sorted({*decision.present} ^ {*segment.present}):
            names = ", ".join(self._names.get(eid, eid) for eid in changed)
            edits.append(f"Since its review, draft.json has changed whether it shows {names}.")
        if decision.action not in (None, segment.action) and not self.draft.is_plain(segment):
            edits.append(f"draft.json has replaced the reviewer's action: “{decision.action}”")
        return edits


def _plausible(wrong: int, drawn: int, among: int) -> tuple[int, int]:
    """Return the exact interval for how many are wrong among all that the sample was drawn from."""
    if drawn == among:
        return wrong, wrong
    counts = np.arange(wrong, among - drawn + wrong + 1)
    tails = (
        hypergeom.cdf(wrong, among, counts, drawn),
        hypergeom.sf(wrong - 1, among, counts, drawn),
    )
    kept = counts[np.minimum(*tails) > ALPHA / 2]
    return int(kept[0]), int(kept[-1])
