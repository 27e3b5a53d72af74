"""The cases to judge in a run: each picture or clip, with its question."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from analysis.judges.roster import Roles, reference_question, roles, shot_question
from analysis.judges.verdicts import (
    JudgeInfo,
    crop_subjects,
    is_given,
    pixels_hash,
    shot_subjects,
    stage_subjects,
)
from testbed import Run
from testbed.disk.files import hash_json
from testbed.judge import Question, Subject

#: Hashes of the pixels and of the question.
CacheKey = tuple[str, str]


@dataclass(frozen=True)
class JudgeCase:
    subject: Subject
    question: Question
    key: CacheKey
    #: The roles of the roster's entities. Set only for a clip.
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
            yield from _make_cases(run, shot_subjects(run, shot, True), reference_question(gold))
            continue
        question = shot_question(gold, gold.segments[shot], record.prompt, judge.questions)
        yield from _make_cases(
            run, [Subject(shot=shot)], question, roles(gold, gold.segments[shot])
        )
        for crop in (c for c in crop_subjects(run, shot) if not is_given(run, c)):
            # Use the source clip's question, so that a reused crop has the same cache key.
            source = gold.segments[record.references[crop.reference or 0].shot]
            question = shot_question(gold, source, None, judge.questions)
            yield from _make_cases(run, [crop], question, is_optional=True)


def stage_cases(run: Run, shots: Iterable[int], judge: JudgeInfo) -> Iterator[JudgeCase]:
    """Yield a case for each reference and keyframe of these shots, with the shot's question."""
    gold = run.story.gold
    if gold is None:
        return
    for shot in shots:
        # Omit the prompt: a reference was not generated from it.
        question = shot_question(gold, gold.segments[shot], None, judge.questions)
        yield from _make_cases(run, stage_subjects(run, shot), question)


def _make_cases(
    run: Run,
    subjects: Iterable[Subject],
    question: Question,
    roles: Roles | None = None,
    is_optional: bool = False,
) -> Iterator[JudgeCase]:
    question_hash = hash_json(question.model_dump(exclude_defaults=True))[:16]
    for subject in (subject for subject in subjects if not is_given(run, subject)):
        yield JudgeCase(
            subject, question, (pixels_hash(run, subject), question_hash), roles, is_optional
        )
