"""Have a judge give every verdict that is still missing. Each is saved as it arrives."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from analysis.journal import Journal
from analysis.judges.roster import reference_question, shot_question
from analysis.judges.verdicts import (
    JudgeInfo,
    file_of,
    pixels_of,
    shot_subjects,
    stage_subjects,
    verdict_entry,
    verdict_path,
)
from stories.errors import MemreelError
from testbed import Run
from testbed.files import file_digest, json_digest
from testbed.judging import PixelJudge, Question, RecordJudge, Subject, Verdict
from testbed.lock import FolderLock

# After this many failures in a row the server is down, and waiting on it helps nobody.
_FAILURES_IN_A_ROW = 8

CacheKey = tuple[str, str]


class JudgeUnavailableError(MemreelError):
    """The judge failed on its trial shot, or kept failing. No later shot was tried."""


@dataclass
class Tally:
    judged: int = 0
    reused: int = 0
    unparsable: int = 0
    #: What is left unscored, and why.
    unscored: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Case:
    subject: Subject
    question: Question
    key: CacheKey


class Scorer:
    def __init__(
        self,
        judge: PixelJudge | RecordJudge,
        info: JudgeInfo,
        *,
        ask_unparsable_again: bool = False,
        on_verdict: Callable[[], None] = lambda: None,
    ) -> None:
        self.tally = Tally()
        self._judge, self._info = judge, info
        self._ask_again, self._on_verdict = ask_unparsable_again, on_verdict
        self._known: dict[CacheKey, Verdict] = {}
        self._has_answered = False
        self._failures_in_a_row = 0

    def remember(self, runs: Sequence[Run]) -> None:
        """Equal pixels and an equal question need no second call, in whichever run they recur."""
        if isinstance(self._judge, PixelJudge):
            for run in runs:
                self._learn(Journal(verdict_path(run, self._info.label)))

    def score(self, run: Run) -> None:
        cases = self._cases(run, (record.shot for record in run.own_records), of_stages=False)
        self._decide(run, cases, verdict_path(run, self._info.label))

    def score_stages(self, run: Run, shots: Iterable[int]) -> None:
        """Put these shots' questions to their references and keyframes as well."""
        cases = self._cases(run, shots, of_stages=True)
        self._decide(run, cases, verdict_path(run, self._info.label, of_stages=True))

    def _decide(self, run: Run, cases: Iterable[_Case], path: Path) -> None:
        with FolderLock(path.parent, f".{path.stem}.lock"):
            if isinstance(self._judge, RecordJudge):
                self._look_up(self._judge, run, cases, Journal(path))
            else:
                self._ask(self._judge, run, cases, Journal(path))

    def _cases(self, run: Run, shots: Iterable[int], of_stages: bool) -> Iterator[_Case]:
        gold, of_references = run.story.gold, self._info.of_references
        if gold is None:
            return
        for shot in shots:
            # A reference was not made from this prompt, so the prompt is no hint there.
            hint = None if of_stages else run.records[shot].prompt
            question = (
                reference_question(gold)
                if of_references
                else shot_question(gold, gold.segments[shot], hint, self._info.questions)
            )
            digest = json_digest(question.model_dump(exclude_defaults=True))[:16]
            subjects = (
                stage_subjects(run, shot) if of_stages else shot_subjects(run, shot, of_references)
            )
            for subject in subjects:
                yield _Case(subject, question, (pixels_of(run, subject), digest))

    def _look_up(
        self, judge: RecordJudge, run: Run, cases: Iterable[_Case], journal: Journal
    ) -> None:
        """Records are cheap to read and may have been edited, so nothing is cached."""
        entries = []
        for case in cases:
            verdict = judge.look_up(case.question, run, case.subject)
            if verdict is None:
                self.tally.unscored.append(f"{run}, shot {case.subject.shot}: no answer was given")
            else:
                entries.append(verdict_entry(run, case.subject, case.key[1], verdict))
                self.tally.judged += 1
            self._on_verdict()
        journal.rewrite(self._info.model_dump(), entries)

    def _learn(self, journal: Journal) -> None:
        for entry in journal.entries:
            try:
                key, verdict = (entry["pixels"], entry["question"]), Verdict(**entry["verdict"])
            except (LookupError, TypeError, ValueError):
                continue
            if not (verdict.parse_error and self._ask_again):
                self._known[key] = verdict

    def _ask(self, judge: PixelJudge, run: Run, cases: Iterable[_Case], journal: Journal) -> None:
        self._learn(journal)
        saved = {(e.get("shot"), e.get("reference"), "keyframe" in e): e for e in journal.entries}

        def keep(case: _Case, verdict: Verdict) -> None:
            entry = verdict_entry(run, case.subject, case.key[1], verdict)
            if (
                saved.get((case.subject.shot, case.subject.reference, case.subject.keyframe))
                != entry
            ):
                journal.append(self._info.model_dump(), entry)
            self.tally.unparsable += verdict.parse_error
            self._on_verdict()

        alike: dict[CacheKey, list[_Case]] = {}
        for case in cases:
            if case.key in self._known:
                self.tally.reused += 1
                keep(case, self._known[case.key])
            else:
                alike.setdefault(case.key, []).append(case)
        for case, verdict in self._verdicts(judge, run, [twins[0] for twins in alike.values()]):
            self._known[case.key] = verdict
            self.tally.judged += 1
            self.tally.reused += len(alike[case.key]) - 1
            for twin in alike[case.key]:
                keep(twin, verdict)
        if not alike and not journal.header:
            # A run with nothing to judge, such as `none` on a film, is scored all the same.
            journal.rewrite(self._info.model_dump(), [])

    def _verdicts(
        self, judge: PixelJudge, run: Run, cases: Sequence[_Case]
    ) -> Iterator[tuple[_Case, Verdict]]:
        """One case alone until the judge has answered once, then a bounded number at a time."""
        waiting, width = iter(cases), int(getattr(judge, "concurrency", 1))
        running: dict[Future[Verdict], _Case] = {}
        fatal: MemreelError | None = None
        with ThreadPoolExecutor(width) as pool:
            while True:
                room = 0 if fatal else (width if self._has_answered else 1) - len(running)
                for case in itertools.islice(waiting, room):
                    running[pool.submit(_judge_pixels, judge, run, case)] = case
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    case = running.pop(future)
                    try:
                        verdict = future.result()
                    except MemreelError as error:
                        fatal = self._note_failure(run, case, error) or fatal
                    else:
                        self._has_answered, self._failures_in_a_row = True, 0
                        yield case, verdict
        if fatal:
            raise fatal

    def _note_failure(self, run: Run, case: _Case, error: MemreelError) -> MemreelError | None:
        self.tally.unscored.append(f"{run}, shot {case.subject.shot}: {error}")
        if isinstance(error, _DamagedError):
            return None
        self._failures_in_a_row += 1
        # A job that has verdicts already is past its trial: one bad shot must not block the rest.
        on_trial = not self._has_answered and not self._known
        if on_trial or self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            return JudgeUnavailableError(f"{error} Verdicts so far are saved; the command resumes.")
        return None


class _DamagedError(MemreelError):
    pass


def _judge_pixels(judge: PixelJudge, run: Run, case: _Case) -> Verdict:
    clip, is_clip = run.clip(case.subject.shot), case.subject == Subject(shot=case.subject.shot)
    path = clip.path if is_clip else run.folder / file_of(run, case.subject)
    if not path.is_file() or file_digest(path) != case.key[0]:
        raise _DamagedError(f"{path} is missing or damaged. Repeat the rollout to repair it.")
    if not is_clip:
        return judge.judge(case.question, [Image.open(path).convert("RGB")])
    numbers = tuple(judge.frames_to_see(clip))
    verdict = judge.judge(case.question, clip.numbered_frames(numbers))
    return verdict.model_copy(update={"frames": numbers})
