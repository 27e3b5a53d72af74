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
    #: The verdict that should say what one of its references shows could not be read.
    has_unparsable_source: bool = False


def without_evidence(shot: ScoredShot) -> ScoredShot:
    kept = {
        key: pair
        for key, pair in shot.counts.items()
        if declared(key).group not in (REFERENCES, EVIDENCE)
    }
    return replace(shot, counts=Counts(kept))


Rosters = dict[tuple[str | None, str, Questioning], list[tuple[Roles, Question]]]


def unjudged_shot() -> ScoredShot:
    nobody = frozenset[str]()
    return ScoredShot(Counts(), Roles(*[nobody] * 4), Question(roster=()), None, None, False)


def scored_runs(runs: Iterable[Run], label: str) -> dict[Run, dict[int, ScoredShot]]:
    """Return the scored shots of the runs that this judge has scored."""
    rosters: Rosters = {}
    verdicts = {run: read_verdicts(run, label) for run in runs}
    return {run: scored_shots(run, found, rosters) for run, found in verdicts.items() if found}


def scored_shots(run: Run, verdicts: Verdicts, rosters: Rosters) -> dict[int, ScoredShot]:
    """Score a run's shots, by index. `rosters` is a cache, since conditions share theirs."""
    story, gold, judge = run.story, run.story.gold, verdicts.judge
    if gold is None:
        return {}
    key = (story.gold_hash, story.id, judge.questions)
    if key not in rosters:
        rosters[key] = _rosters(story, gold, judge.questions)
    scorer, views = EvidenceScorer(story, gold), measured(run, "views")[1]
    shots = {}
    for record in run.records:
        if record.is_refused:
            shots[record.shot] = unjudged_shot()
            continue
        given = verdicts.of_shot(run, record.shot)
        if given is None:
            continue
        segment, (cast_roles, question) = gold.segments[record.shot], rosters[key][record.shot]
        verdict, counts = None, Counts()
        sources: list[Verdict | None] = list(given)
        if not judge.of_references:
            # A replay's clips owe nothing to its memory, so they give it no rates.
            if not run.manifest.declared.is_open_loop:
                verdict = given[0]
                counts = outcome_counts(gold, segment, cast_roles, question, verdict)
            sources = _shown_by_references(run, record.shot, verdicts)
        elif given:
            counts.add("parse_errors", sum(v.parse_error for v in given), len(given))

        evidence = None
        if not run.manifest.imported and None not in sources:
            shown = [seen_in(source) for source in sources if source is not None]
            cosines = views.get(record.shot, {}).get("values", {}).get("cosines")
            evidence = Evidence(record.references, shown, cosines)
            counts.update(scorer.counts(record.shot, evidence))
            if verdict is not None:
                counts.update(evidence_against_outcome(gold, segment, evidence, seen_in(verdict)))
        # A replay's own clip gives no rate, so its verdict does not matter there.
        unparsable = any(v.parse_error for v in given) and bool(verdict or judge.of_references)
        is_in_doubt = any(source and source.parse_error for source in sources)
        shots[record.shot] = ScoredShot(
            counts, cast_roles, question, verdict, evidence, unparsable, is_in_doubt
        )
    return shots


def _shown_by_references(run: Run, shot: int, verdicts: Verdicts) -> list[Verdict | None]:
    """Return each reference's verdict: its clip's for a whole frame, and its own for a crop."""
    found = [verdicts.by_subject.get(Subject(shot=r.shot)) for r in run.records[shot].references]
    for crop in crop_subjects(run, shot):
        own = verdicts.by_subject.get(crop)
        found[crop.reference or 0] = own if own and (own.answers or own.parse_error) else None
    return found


def _rosters(story: Story, gold: Gold, questioning: Questioning) -> list[tuple[Roles, Question]]:
    return [
        (roles(gold, segment), shot_question(gold, segment, prompt.text, questioning))
        for segment, prompt in zip(gold.segments, story.prompts, strict=True)
    ]
