"""Which segments a reviewer must look at, what they decided, and the error that is left."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.stats import hypergeom

from analysis.annotation.checks import findings_of
from analysis.annotation.draft import Draft, Segment
from analysis.stats.intervals import ALPHA
from stories.errors import MemreelError, short_list
from stories.gold import PresenceError
from stories.notices import warn
from stories.textfiles import read_document, validated
from testbed.disk.files import json_digest
from testbed.video.cuts import Span


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    span: Span
    present: list[str]
    #: None leaves the action as it is.
    action: str | None = None
    #: The reviewer saw its findings, and it is meant so.
    is_meant: bool = False
    #: In seconds since 1970. A segment's latest decision holds.
    time: float | None = None
    #: The cast that the reviewer was shown.
    drafted: list[str] | None = None


class _Decisions(BaseModel):
    film: str
    decisions: list[Decision]


def read_decisions(path: Path, film: str, draft: Draft) -> list[Decision]:
    given = validated(_Decisions, read_document(path), path)
    if not (given.film and film.startswith(given.film)):
        raise MemreelError(f"{path} is about another film. Give this one's decisions.")
    casts = {segment.span: list(segment.present) for segment in draft.segments}
    if strays := [f"{d.span[0]:g} s" for d in given.decisions if d.span not in casts]:
        warn(f"{path} has decisions that fit no segment's times, at {short_list(strays)}.")
    filled = []
    for decision in given.decisions:
        shown = casts.get(decision.span) if decision.drafted is None else decision.drafted
        filled.append(
            decision.model_copy(
                update={"time": decision.time or path.stat().st_mtime, "drafted": shown}
            )
        )
    return filled


def latest(decisions: Iterable[Decision]) -> dict[Span, Decision]:
    return {d.span: d for d in sorted(decisions, key=lambda decision: decision.time or 0)}


@dataclass(frozen=True)
class Review:
    draft: Draft
    film: Span
    #: The film's digest, which fixes the sample so that it cannot be drawn again.
    seed: str
    sample_size: int
    #: The cast that a second model saw in each segment, or None where it failed.
    second: Mapping[Span, Sequence[str] | None]
    decisions: Mapping[Span, Decision]

    @cached_property
    def doubts(self) -> list[list[str]]:
        """For each segment of the draft, why it cannot pass unseen."""
        found = [[f.message for f in own] for own in findings_of(self.draft, self.film)]
        for own, segment in zip(found, self.draft.segments, strict=True):
            if (seen := self.second.get(segment.span, segment.present)) is None:
                own.append("The second model gave no usable answer.")
            elif disputed := sorted(({*seen} ^ {*segment.present}) & self.draft.entities.keys()):
                names = ", ".join(self.draft.entities[eid].name for eid in disputed)
                own.append(f"The second model disagrees about {names}.")
        return found

    @cached_property
    def undoubted(self) -> list[Segment]:
        """In a random order. The sample is its start."""
        found = (s for s, why in zip(self.draft.segments, self.doubts, strict=True) if not why)
        return sorted(found, key=lambda segment: json_digest([self.seed, segment.span]))

    @property
    def sample(self) -> list[Segment]:
        return self.undoubted[: self.sample_size]

    @cached_property
    def queue(self) -> list[int]:
        drawn = {segment.span for segment in self.sample} | self.decisions.keys()
        return [i for i, s in enumerate(self.draft.segments) if self.doubts[i] or s.span in drawn]

    @cached_property
    def decided(self) -> Draft:
        return replace(self.draft, segments=[*map(self._decided, self.draft.segments)])

    def _decided(self, segment: Segment) -> Segment:
        if not (decision := self.decisions.get(segment.span)):
            return segment
        action = segment.action if decision.action is None else decision.action
        if action == self.draft.plain_prompt(segment.present):
            action = self.draft.plain_prompt(decision.present)
        return Segment(segment.span, action, tuple(dict.fromkeys(decision.present)))

    @cached_property
    def unresolved(self) -> dict[int, list[str]]:
        """By segment. What was decided is checked again."""
        findings, found = findings_of(self.decided, self.film), {}
        for at in self.queue:
            if not (decision := self.decisions.get(self.draft.segments[at].span)):
                found[at] = ["It has not been reviewed."]
            elif left := [
                f.message for f in findings[at] if not (f.may_stay and decision.is_meant)
            ]:
                found[at] = left
        return found

    def presence_error(self) -> PresenceError:
        """Estimate the share of wrong casts from the sample. Reviewed segments count as right."""
        judged = (self.decisions[segment.span] for segment in self.sample)
        wrong, drawn = sum({*d.present} != {*(d.drafted or ())} for d in judged), len(self.sample)
        unseen = sum(segment.span not in self.decisions for segment in self.undoubted)
        low, high = (min(unseen, k - wrong) for k in _plausible(wrong, drawn, len(self.undoubted)))
        total = len(self.draft.segments)
        return PresenceError(
            share=round(unseen * wrong / (drawn or 1) / total, 4),
            lo=round(low / total, 4),
            hi=round(high / total, 4),
            sampled=drawn,
            wrong=wrong,
            probability=round(drawn / (len(self.undoubted) or 1), 4),
        )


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
