"""Have a judge give every verdict that is still missing. Each is saved as it arrives."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from adapters.servers.chat import CutOffError
from analysis.journal import Journal
from analysis.judges.answers import AnswersJudge
from analysis.judges.bias import Bias
from analysis.judges.cases import CacheKey, JudgeCase, shot_cases, stage_cases
from analysis.judges.verdicts import JudgeInfo, file_of, verdict_entry, verdict_path
from analysis.judges.vlm import OtherModelError
from memreel.common.errors import MemreelError
from memreel.common.log import warn
from testbed import Run
from testbed.background import in_background
from testbed.contracts import hooks_of
from testbed.disk.files import hash_file
from testbed.disk.lock import FolderLock
from testbed.judge import JudgeHooks, PixelJudge, RecordJudge, Subject, Verdict
from testbed.video.pictures import read_picture

# After this many failures in a row the server is down, and waiting on it helps nobody.
_FAILURES_IN_A_ROW = 8


class JudgeUnavailableError(MemreelError):
    """The judge failed on its trial shot, or kept failing. No later shot was tried."""


@dataclass
class JudgeStats:
    judged: int = 0
    reused: int = 0
    unparsable: int = 0
    #: What is left unscored, and why.
    unscored: list[str] = field(default_factory=list)


class JudgeRunner:
    def __init__(
        self,
        judge: PixelJudge | RecordJudge,
        info: JudgeInfo,
        *,
        ask_unparsable_again: bool = False,
        on_verdict: Callable[[], None] = lambda: None,
    ) -> None:
        self.tally = JudgeStats()
        self._judge, self._info = judge, info
        self._ask_again, self._on_verdict = ask_unparsable_again, on_verdict
        self._known: dict[CacheKey, Verdict] = {}
        self._bias: Bias | None = Bias()
        self._has_answered = self._is_understood = False
        self._failures_in_a_row = 0

    def remember(self, runs: Sequence[Run]) -> None:
        """Learn these runs' verdicts, so that equal pixels and questions need no second call."""
        if isinstance(self._judge, PixelJudge):
            for run in runs:
                self._learn(Journal(verdict_path(run, self._info.label)))

    def score(self, run: Run) -> None:
        self._decide(run, shot_cases(run, self._info), verdict_path(run, self._info.label))

    def score_stages(self, run: Run, shots: Iterable[int]) -> None:
        self._learn(Journal(verdict_path(run, self._info.label)))
        path = verdict_path(run, self._info.label, of_stages=True)
        self._decide(run, stage_cases(run, shots, self._info), path)

    def _decide(self, run: Run, cases: Iterable[JudgeCase], path: Path) -> None:
        cases = list(cases)
        with FolderLock(path.parent, f".{path.stem}.lock"):
            if isinstance(self._judge, RecordJudge):
                self._look_up(self._judge, run, cases, Journal(path))
            else:
                self._ask(self._judge, run, cases, Journal(path))

    def _look_up(
        self, judge: RecordJudge, run: Run, cases: Iterable[JudgeCase], journal: Journal
    ) -> None:
        """Write a record judge's verdicts anew, since its records may have been edited."""
        entries = []
        for case in cases:
            verdict = judge.look_up(case.question, run, case.subject)
            if verdict is not None:
                entries.append(verdict_entry(run, case.subject, case.key[1], verdict))
                self.tally.judged += 1
            elif not (case.is_optional or hooks_of(judge, JudgeHooks).is_of_a_sample):
                self.tally.unscored.append(f"{run}, shot {case.subject.shot}: no answer was given")
            self._count(case, verdict or Verdict())
        earlier = {e.get("shot"): e for e in journal.entries if "reference" not in e}
        for position, entry in enumerate(entries if self._info.origin else ()):
            if isinstance(judge, AnswersJudge) and judge.identifies_clip(run, entry["shot"]):
                continue
            before = earlier.get(entry["shot"], entry)
            if before["pixels"] != entry["pixels"] and before["verdict"] == entry["verdict"]:
                # It stays a verdict on the earlier clip, which no longer counts.
                entries[position] = before
                self.tally.unscored.append(
                    f"{run}, shot {entry['shot']}: its clip was made again since it was labelled. "
                    f"Look at it, and correct its rows in {self._info.origin}. If they still hold, "
                    "give the file another name"
                )
        journal.rewrite(self._info.model_dump(exclude_none=True), entries)

    def _learn(self, journal: Journal) -> None:
        for entry in journal.entries:
            try:
                key, verdict = (entry["pixels"], entry["question"]), Verdict(**entry["verdict"])
            except (LookupError, TypeError, ValueError):
                continue
            self._is_understood |= not verdict.parse_error
            if not (verdict.parse_error and self._ask_again):
                self._known[key] = verdict

    def _ask(
        self, judge: PixelJudge, run: Run, cases: Iterable[JudgeCase], journal: Journal
    ) -> None:
        self._learn(journal)
        header = self._info.model_dump(exclude_none=True)
        saved = {(e.get("shot"), e.get("reference"), "keyframe" in e): e for e in journal.entries}

        def keep(case: JudgeCase, verdict: Verdict) -> None:
            subject = case.subject
            entry = verdict_entry(run, subject, case.key[1], verdict)
            if saved.get((subject.shot, subject.reference, subject.keyframe)) != entry:
                journal.append(header, entry)
            self._count(case, verdict)

        alike: dict[CacheKey, list[JudgeCase]] = {}
        for case in cases:
            if case.key in self._known and self._is_understood:
                self.tally.reused += 1
                keep(case, self._known[case.key])
            else:
                alike.setdefault(case.key, []).append(case)
        verdicts = self._verdicts(judge, run, [twins[0] for twins in alike.values()])
        for case, verdict in self._once_understood(run, verdicts):
            self._known[case.key] = verdict
            self.tally.judged += 1
            self.tally.reused += len(alike[case.key]) - 1
            for twin in alike[case.key]:
                keep(twin, verdict)
        if not alike and not journal.header:
            # A run with nothing to judge, such as `none` on a film, is scored all the same.
            journal.rewrite(header, [])

    def _count(self, case: JudgeCase, verdict: Verdict) -> None:
        self.tally.unparsable += verdict.parse_error
        if self._bias and case.roles:
            self._bias.add(case.roles, verdict)
            if warning := self._bias.warning(self._info.name):
                warn(f"So far: {warning}")
                self._bias = None
        self._on_verdict()

    def _once_understood(
        self, run: Run, verdicts: Iterable[tuple[JudgeCase, Verdict]]
    ) -> Iterator[tuple[JudgeCase, Verdict]]:
        """Hold back unparsable replies until the judge has given a readable one."""
        held: list[tuple[JudgeCase, Verdict]] = []
        for case, verdict in verdicts:
            held.append((case, verdict))
            self._is_understood |= not verdict.parse_error
            if self._is_understood:
                yield from held
                held.clear()
            elif len(held) + len(self.tally.unscored) >= _FAILURES_IN_A_ROW:
                raise JudgeUnavailableError(_unreadable(verdict))
        self.tally.unscored += [f"{run}, shot {c.subject.shot}: {_unreadable(v)}" for c, v in held]

    def _verdicts(
        self, judge: PixelJudge, run: Run, cases: Sequence[JudgeCase]
    ) -> Iterator[tuple[JudgeCase, Verdict]]:
        """Judge one case alone until the judge has answered, then several at a time."""
        waiting, width = iter(cases), hooks_of(judge, JudgeHooks).concurrency
        running: dict[Future[Verdict], JudgeCase] = {}
        fatal: MemreelError | None = None
        while True:
            room = 0 if fatal else (width if self._has_answered else 1) - len(running)
            for case in itertools.islice(waiting, room):
                running[in_background(partial(_judge_pixels, judge, run, case))] = case
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                case = running.pop(future)
                try:
                    verdict = future.result()
                except (OtherModelError, JudgeUnavailableError) as error:
                    fatal = error
                except MemreelError as error:
                    fatal = self._note_failure(run, case, error) or fatal
                else:
                    self._has_answered, self._failures_in_a_row = True, 0
                    yield case, verdict
        if fatal:
            raise fatal

    def _note_failure(self, run: Run, case: JudgeCase, error: MemreelError) -> MemreelError | None:
        self.tally.unscored.append(f"{run}, shot {case.subject.shot}: {error}")
        if isinstance(error, _DamagedError):
            return None
        self._failures_in_a_row += 1
        # A job that has verdicts already is past its trial: one bad shot must not block the rest.
        on_trial = not (self._has_answered or self._known or isinstance(error, CutOffError))
        if on_trial or self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            return JudgeUnavailableError(f"{error} Verdicts so far are saved; the command resumes.")
        return None


def _unreadable(verdict: Verdict) -> str:
    reply = verdict.replies[-1][:200] if verdict.replies else ""
    return (
        f"Every reply so far was unparsable, such as {reply!r}. Check the model and its server; "
        "a small one may need judge.mode=yes_no."
    )


class _DamagedError(MemreelError):
    pass


def _judge_pixels(judge: PixelJudge, run: Run, case: JudgeCase) -> Verdict:
    clip, is_clip = run.clip(case.subject.shot), case.subject == Subject(shot=case.subject.shot)
    path = clip.path if is_clip else run.folder / file_of(run, case.subject)
    if not path.is_file() or hash_file(path) != case.key[0]:
        raise _DamagedError(f"{path} is missing or damaged. Repeat the rollout to repair it.")
    if not is_clip:
        return judge.judge(case.question, [read_picture(path).convert("RGB")])
    numbers = tuple(judge.frames_to_see(clip))
    verdict = judge.judge(case.question, clip.numbered_frames(numbers))
    return verdict.model_copy(update={"frames": numbers})
