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

    The sample is drawn from the draft's first version and compared with every later one, so that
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
        """The first version's segments without findings or disputes, in a random order."""
        first = self.versions[0]
        pairs = zip(first.segments, findings_of(first, self.film), strict=True)
        spans = (s.span for s, findings in pairs if not findings and not self._dispute(s))
        return sorted(spans, key=lambda span: hash_json([self.seed, span]))

    @property
    def sample(self) -> list[Span]:
        return self.population[: self.sample_size]

    @cached_property
    def queue(self) -> list[int]:
        """The segments to review: the sample, and all that it does not represent."""
        drawn = {self.draft.index_at(span) for span in self.sample}
        represented = {*self.population} - self.decided.keys()
        return [
            index
            for index, segment in enumerate(self.draft.segments)
            if index in drawn or self.findings[index] or segment.span not in represented
        ]

    def notes(self, index: int) -> list[str]:
        """Return what a reviewer should know of a segment, beside the checks' findings."""
        segment = self.draft.segments[index]
        if decision := self.decided.get(segment.span):
            return self._edits_since(decision, segment)
        return self._dispute(segment)

    @cached_property
    def unresolved(self) -> dict[int, list[str]]:
        """By segment, the reasons why it blocks freezing the gold."""
        reasons = {}
        for index in self.queue:
            if decision := self.decided.get(self.draft.segments[index].span):
                remaining = (
                    f for f in self.findings[index] if not (f.may_stay and decision.is_meant)
                )
                reasons[index] = [*self.notes(index), *(finding.message for finding in remaining)]
            else:
                reasons[index] = ["It has not been reviewed."]
        return {index: messages for index, messages in reasons.items() if messages}

    @cached_property
    def corrected(self) -> set[Span]:
        """The segments whose cast has ever changed, whether on the page or in the file."""
        casts: dict[Span, set[frozenset[str]]] = defaultdict(set)
        for segment in (segment for version in self.versions for segment in version.segments):
            casts[segment.span].add(frozenset(segment.present))
        for decision in self.decisions:
            if decision.drafted is not None:
                casts[decision.span].add(frozenset(decision.drafted))
        return {
            span
            for span in self.population
            if (index := self.draft.index_at(span)) is None
            or casts[span] != {frozenset(self.draft.segments[index].present)}
        }

    def presence_error(self) -> PresenceError:
        """Estimate the share of wrong casts from the sample. Reviewed segments count as right."""
        drawn, wrong = len(self.sample), len(self.corrected.intersection(self.sample))
        unseen = {segment.span for segment in self.draft.segments} - self.decided.keys()
        fewest, most = _error_count_interval(wrong, drawn, len(self.population))
        # An unreviewed edit may have fixed a cast, or broken it.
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
        """Report edits that undo a decision, since an editor may have saved a stale copy."""
        edits = []
        if changed := sorted({*decision.present} ^ {*segment.present}):
            names = ", ".join(self._names.get(eid, eid) for eid in changed)
            edits.append(f"Since its review, draft.json has changed whether it shows {names}.")
        if decision.action not in (None, segment.action) and not self.draft.is_plain(segment):
            edits.append(f"draft.json has replaced the reviewer's action: “{decision.action}”")
        return edits


def _error_count_interval(wrong: int, drawn: int, population: int) -> tuple[int, int]:
    """Return the exact hypergeometric interval for the number of errors in the population."""
    if drawn == population:
        return wrong, wrong
    counts = np.arange(wrong, population - drawn + wrong + 1)
    tails = (
        hypergeom.cdf(wrong, population, counts, drawn),
        hypergeom.sf(wrong - 1, population, counts, drawn),
    )
    plausible = counts[np.minimum(*tails) > ALPHA / 2]
    return int(plausible[0]), int(plausible[-1])
