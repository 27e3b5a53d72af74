"""A run's shots, each with its verdict and what it adds to every rate."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from analysis.judges.roster import Questioning, Roles, roles, shot_question
from analysis.judges.verdicts import Verdicts, crop_subjects, read_verdicts
from analysis.measure_files import measured
from analysis.rates.counts import Counts
from analysis.rates.evidence import Evidence, EvidenceScorer, evidence_against_outcome
from analysis.rates.metrics import EVIDENCE, REFERENCES, declared
from analysis.rates.outcomes import outcome_counts, seen_in
from memreel.common.log import tracked
from stories import Story
from stories.gold import Gold
from testbed import Run
from testbed.judge import Question, Subject, Verdict


@dataclass(frozen=True)
class ScoredShot:
    counts: Counts
    roles: Roles
    question: Question
    #: The clip's verdict. A judge of references gives none.
    verdict: Verdict | None
    #: None where a reference or its source clip is unscored, or the references are unknown.
    evidence: Evidence | None
    unparsable: bool
    #: The verdict on one of its references, or on that reference's source clip, was unparsable.
    has_unparsable_source: bool = False


def without_evidence(shot: ScoredShot) -> ScoredShot:
    counts = {
        key: pair
        for key, pair in shot.counts.items()
        if declared(key).group not in (REFERENCES, EVIDENCE)
    }
    return replace(shot, counts=Counts(counts))


Rosters = dict[tuple[str | None, str, Questioning], list[tuple[Roles, Question]]]


def unjudged_shot() -> ScoredShot:
    nobody = frozenset[str]()
    return ScoredShot(Counts(), Roles(*[nobody] * 4), Question(roster=()), None, None, False)


def scored_runs(runs: Iterable[Run], label: str) -> dict[Run, dict[int, ScoredShot]]:
    """Return the scored shots of the runs that this judge has scored."""
    rosters: Rosters = {}
    verdicts = ((run, read_verdicts(run, label)) for run in tracked([*runs], "Reading verdicts"))
    return {run: scored_shots(run, saved, rosters) for run, saved in verdicts if saved}


def scored_shots(run: Run, verdicts: Verdicts, rosters: Rosters) -> dict[int, ScoredShot]:
    """Score a run's shots, by index. `rosters` is a cache, since conditions share theirs."""
    story, gold, judge = run.story, run.story.gold, verdicts.judge
    if gold is None:
        return {}
    key = (story.gold_hash, story.id, judge.questions)
    if key not in rosters:
        rosters[key] = _build_rosters(story, gold, judge.questions)
    scorer, views = EvidenceScorer(story, gold), measured(run, "views")[1]
    shots = {}
    for record in run.records:
        if record.is_refused:
            shots[record.shot] = unjudged_shot()
            continue
        shot_verdicts = verdicts.of_shot(run, record.shot)
        if shot_verdicts is None:
            continue
        segment, (cast_roles, question) = gold.segments[record.shot], rosters[key][record.shot]
        verdict, counts = None, Counts()
        sources: list[Verdict | None] = list(shot_verdicts)
        if not judge.of_references:
            # A replay's clips do not depend on its memory, so they add no clip rates.
            if not run.manifest.declared.is_open_loop:
                verdict = shot_verdicts[0]
                counts = outcome_counts(gold, segment, cast_roles, question, verdict)
            sources = _reference_verdicts(run, record.shot, verdicts)
        elif shot_verdicts:
            counts.add(
                "parse_errors", sum(v.parse_error for v in shot_verdicts), len(shot_verdicts)
            )

        evidence = None
        if not run.manifest.imported and None not in sources:
            shown = [seen_in(source) for source in sources if source is not None]
            cosines = views.get(record.shot, {}).get("values", {}).get("cosines")
            evidence = Evidence(record.references, shown, cosines)
        if evidence and run.takes_references(record.shot):
            counts.update(scorer.counts(record.shot, evidence))
            if verdict is not None:
                counts.update(evidence_against_outcome(gold, segment, evidence, seen_in(verdict)))
        # For the same reason, an unparsable verdict on a replay's clip is ignored.
        unparsable = any(v.parse_error for v in shot_verdicts) and bool(
            verdict or judge.of_references
        )
        has_unparsable_source = any(source and source.parse_error for source in sources)
        shots[record.shot] = ScoredShot(
            counts, cast_roles, question, verdict, evidence, unparsable, has_unparsable_source
        )
    return shots


def _reference_verdicts(run: Run, shot: int, verdicts: Verdicts) -> list[Verdict | None]:
    """Return each reference's verdict: its clip's for a whole frame, and its own for a crop."""
    sources = [verdicts.by_subject.get(Subject(shot=r.shot)) for r in run.records[shot].references]
    for crop in crop_subjects(run, shot):
        verdict = verdicts.by_subject.get(crop)
        sources[crop.reference or 0] = (
            verdict if verdict and (verdict.answers or verdict.parse_error) else None
        )
    return sources


def _build_rosters(
    story: Story, gold: Gold, questioning: Questioning
) -> list[tuple[Roles, Question]]:
    return [
        (roles(gold, segment), shot_question(gold, segment, prompt.text, questioning))
        for segment, prompt in zip(gold.segments, story.prompts, strict=True)
    ]
