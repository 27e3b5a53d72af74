"""Assign each miss and each forbidden appearance to a stage, after the paper's failure audit."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from analysis.causes.failures import Failure, failures
from analysis.judges.verdicts import Verdicts, read_verdicts, stage_subjects
from analysis.rates.scored import ScoredShot
from testbed import Run
from testbed.judge import Subject, Verdict
from testbed.store.records import NO_KEYFRAME

STAGES = {
    "missed": ("history", "selection", "keyframe", "video", "judge"),
    "returned": ("references", "generator", "judge"),
}
UNRESOLVED = "unresolved"
#: The failure's references and keyframe have not been judged.
NOT_ATTRIBUTED = "unattributed"

#: Yes, no, or unsure.
Seen = bool | None


@dataclass(frozen=True)
class Trail:
    """Whether the entity shows at each stage."""

    earlier: Seen
    references: Sequence[Seen]
    keyframe: Seen
    clip: Seen
    #: The second judge's answer on the clip.
    second: Seen = None
    has_keyframe: bool = True
    #: This is its first shot, so it had to come from the prompt.
    is_new: bool = False
    #: The shot continued the last one without references, so only the video model had a say.
    is_continued: bool = False


@dataclass(frozen=True)
class Cause:
    shot: int
    eid: str
    name: str
    failure: str
    stage: str
    #: The positions of the references that show the entity.
    references: tuple[int, ...]


def _any_seen(answers: Iterable[Seen]) -> Seen:
    distinct = set(answers)
    return True if True in distinct else None if None in distinct else False


def _pick_stage(answer: Seen, if_yes: str, if_no: str) -> str:
    return UNRESOLVED if answer is None else if_yes if answer else if_no


def stage_of(failure: str, trail: Trail) -> str:
    if trail.clip is None:
        return UNRESOLVED
    if trail.second not in (None, trail.clip):
        return "judge"
    referenced = _any_seen(trail.references)
    if failure == "returned":
        return _pick_stage(referenced, "references", "generator")
    if trail.keyframe or trail.is_continued:
        return "video"
    if referenced or trail.is_new:
        return _pick_stage(trail.keyframe, "video", "keyframe") if trail.has_keyframe else "video"
    return UNRESOLVED if referenced is None else _pick_stage(trail.earlier, "selection", "history")


def has_stages(run: Run) -> bool:
    return bool(run.story.gold) and run.was_generated


def attributable(run: Run, scored: Mapping[int, ScoredShot]) -> list[Failure]:
    return [failure for failure in failures(run, scored) if failure.kind in STAGES]


def attribute(
    run: Run, scored: Mapping[int, ScoredShot], label: str, second_label: str | None
) -> list[Cause]:
    gold, stages = run.story.gold, read_verdicts(run, label, of_stages=True)
    second = read_verdicts(run, second_label) if second_label else None
    causes, pictured = [], {*map(run.story.entity_in, run.story.given.values())}
    if gold is None:
        return []
    for failure in attributable(run, scored):
        shot, eid, record = failure.shot, failure.eid, run.records[failure.shot]
        # Only these clips were asked about the entity as a member of their cast.
        cast_in = [i for i in range(shot) if any(c.eid == eid for c in gold.segments[i].cast)]
        references = (Subject(shot=shot, reference=i) for i in range(len(record.references)))
        trail = Trail(
            earlier=eid in pictured
            or _any_seen(
                _presence(scored[i].verdict if i in scored else None, eid) for i in cast_in
            ),
            references=[_presence(_verdict_for(stages, subject), eid) for subject in references],
            keyframe=_presence(_verdict_for(stages, Subject(shot=shot, keyframe=True)), eid),
            clip=_presence(scored[shot].verdict, eid),
            second=_presence(_verdict_for(second, Subject(shot=shot)), eid),
            has_keyframe=record.keyframe is not None or NO_KEYFRAME in record.flags,
            is_new=not cast_in,
            is_continued=not run.takes_references(shot),
        )
        showing = tuple(i for i, seen in enumerate(trail.references) if seen)
        name, stage = gold.entities[eid].name, stage_of(failure.kind, trail)
        if not all(_verdict_for(stages, subject) for subject in stage_subjects(run, shot)):
            stage = NOT_ATTRIBUTED
        causes.append(Cause(shot, eid, name, failure.kind, stage, showing))
    return causes


def _verdict_for(verdicts: Verdicts | None, subject: Subject) -> Verdict | None:
    return verdicts.by_subject.get(subject) if verdicts else None


def _presence(verdict: Verdict | None, eid: str) -> Seen:
    return verdict.answers[eid].present if verdict and eid in verdict.answers else None
