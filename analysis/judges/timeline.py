"""A judge without a model: a reference shows whatever the gold casts in its source segment."""

from collections.abc import Sequence

from testbed import Run
from testbed.judge import FOLLOW_UPS, Answer, Question, Subject, Verdict


class TimelineJudge:
    """Credits a frame with its segment's whole cast, which makes its scores an upper bound."""

    name = "timeline"
    of_references = True
    upper_bound = True
    judges_stages = False

    def check(self, runs: Sequence[Run]) -> None:
        """Accept any run with gold."""

    def look_up(self, question: Question, run: Run, subject: Subject) -> Verdict | None:
        if run.story.gold is None or subject.reference is None:
            return None
        source = run.records[subject.shot].references[subject.reference].shot
        cast = run.story.gold.segments[source].cast
        return Verdict(answers={e.eid: Answer(present=True) for e in cast}, unasked=FOLLOW_UPS)
