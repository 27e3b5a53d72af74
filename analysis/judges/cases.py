"""What there is to judge in a run: each picture or clip, with its question."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from analysis.judges.roster import Roles, reference_question, roles, shot_question
from analysis.judges.verdicts import (
    JudgeInfo,
    crop_subjects,
    is_given,
    pixels_of,
    shot_subjects,
    stage_subjects,
)
from testbed import Run
from testbed.disk.files import hash_json
from testbed.judge import Question, Subject

#: Digests of the pixels and of the question.
CacheKey = tuple[str, str]


@dataclass(frozen=True)
class JudgeCase:
    subject: Subject
    question: Question
    key: CacheKey
    #: Of a clip's roster.
    roles: Roles | None = None
    #: A crop, which not every judge can answer for.
    is_optional: bool = False


def shot_cases(run: Run, judge: JudgeInfo) -> Iterator[JudgeCase]:
    gold = run.story.gold
    if gold is None:
        return
    for record in run.own_records:
        shot = record.shot
        if record.is_refused:
            continue
        if judge.of_references:
            yield from _cases(run, shot_subjects(run, shot, True), reference_question(gold))
            continue
        question = shot_question(gold, gold.segments[shot], record.prompt, judge.questions)
        yield from _cases(run, [Subject(shot=shot)], question, roles(gold, gold.segments[shot]))
        for crop in (c for c in crop_subjects(run, shot) if not is_given(run, c)):
            # Its source clip's question, so that a crop is judged once, however often used.
            source = gold.segments[record.references[crop.reference or 0].shot]
            question = shot_question(gold, source, None, judge.questions)
            yield from _cases(run, [crop], question, is_optional=True)


def stage_cases(run: Run, shots: Iterable[int], judge: JudgeInfo) -> Iterator[JudgeCase]:
    """Yield these shots' questions, put to their references and keyframes."""
    gold = run.story.gold
    if gold is None:
        return
    for shot in shots:
        # A reference was not made from this prompt, so the prompt is no hint there.
        question = shot_question(gold, gold.segments[shot], None, judge.questions)
        yield from _cases(run, stage_subjects(run, shot), question)


def _cases(
    run: Run,
    subjects: Iterable[Subject],
    question: Question,
    roles: Roles | None = None,
    is_optional: bool = False,
) -> Iterator[JudgeCase]:
    digest = hash_json(question.model_dump(exclude_defaults=True))[:16]
    for subject in (subject for subject in subjects if not is_given(run, subject)):
        yield JudgeCase(subject, question, (pixels_of(run, subject), digest), roles, is_optional)
