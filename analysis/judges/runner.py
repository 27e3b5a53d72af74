"""Run a judge on every case that has no verdict yet, saving each verdict as it arrives."""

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
from analysis.judges.vlm import ModelMismatchError
from memreel.common.errors import MemreelError
from memreel.common.log import warn
from testbed import Run
from testbed.background import in_background
from testbed.contracts import hooks_of
from testbed.disk.files import hash_file
from testbed.disk.lock import FolderLock
from testbed.judge import JudgeHooks, PixelJudge, RecordJudge, Subject, Verdict
from testbed.video.pictures import read_picture

# After this many consecutive failures, assume that the server is down and stop.
_MAX_CONSECUTIVE_FAILURES = 8


class JudgeUnavailableError(MemreelError):
    """The judge failed on its first shot, or kept failing. No later shot was tried."""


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
        retry_unparsable: bool = False,
        on_verdict: Callable[[], None] = lambda: None,
    ) -> None:
        self.stats = JudgeStats()
        self._judge, self._info = judge, info
        self._retry_unparsable, self._on_verdict = retry_unparsable, on_verdict
        self._cache: dict[CacheKey, Verdict] = {}
        self._bias: Bias | None = Bias()
        self._has_answered = self._has_parsed_reply = False
        self._consecutive_failures = 0

    def remember(self, runs: Sequence[Run]) -> None:
        """Load these runs' verdicts into the cache, keyed by pixels and question."""
        if isinstance(self._judge, PixelJudge):
            for run in runs:
                self._load_cache(Journal(verdict_path(run, self._info.label)))

    def score(self, run: Run) -> None:
        self._score_cases(run, shot_cases(run, self._info), verdict_path(run, self._info.label))

    def score_stages(self, run: Run, shots: Iterable[int]) -> None:
        self._load_cache(Journal(verdict_path(run, self._info.label)))
        path = verdict_path(run, self._info.label, of_stages=True)
        self._score_cases(run, stage_cases(run, shots, self._info), path)

    def _score_cases(self, run: Run, cases: Iterable[JudgeCase], path: Path) -> None:
        cases = list(cases)
        with FolderLock(path.parent, f".{path.stem}.lock"):
            if isinstance(self._judge, RecordJudge):
                self._score_from_records(self._judge, run, cases, Journal(path))
            else:
                self._score_from_pixels(self._judge, run, cases, Journal(path))

    def _score_from_records(
        self, judge: RecordJudge, run: Run, cases: Iterable[JudgeCase], journal: Journal
    ) -> None:
        """Rewrite a record judge's verdicts, since its records may have been edited."""
        entries = []
        for case in cases:
            verdict = judge.look_up(case.question, run, case.subject)
            if verdict is not None:
                entries.append(verdict_entry(run, case.subject, case.key[1], verdict))
                self.stats.judged += 1
            elif not (case.is_optional or hooks_of(judge, JudgeHooks).is_of_a_sample):
                self.stats.unscored.append(f"{run}, shot {case.subject.shot}: no answer was given")
            self._update_stats(case, verdict or Verdict())
        saved = {e.get("shot"): e for e in journal.entries if "reference" not in e}
        for position, entry in enumerate(entries if self._info.origin else ()):
            if isinstance(judge, AnswersJudge) and judge.identifies_clip(run, entry["shot"]):
                continue
            previous = saved.get(entry["shot"], entry)
            if previous["pixels"] != entry["pixels"] and previous["verdict"] == entry["verdict"]:
                # The label was for the old clip. Keeping that clip's hash leaves the shot unscored.
                entries[position] = previous
                self.stats.unscored.append(
                    f"{run}, shot {entry['shot']}: its clip was made again since it was labelled. "
                    f"Look at it, and correct its rows in {self._info.origin}. If they still hold, "
                    "give the file another name"
                )
        journal.rewrite(self._info.model_dump(exclude_none=True), entries)

    def _load_cache(self, journal: Journal) -> None:
        for entry in journal.entries:
            try:
                key, verdict = (entry["pixels"], entry["question"]), Verdict(**entry["verdict"])
            except (LookupError, TypeError, ValueError):
                continue
            self._has_parsed_reply |= not verdict.parse_error
            if not (verdict.parse_error and self._retry_unparsable):
                self._cache[key] = verdict

    def _score_from_pixels(
        self, judge: PixelJudge, run: Run, cases: Iterable[JudgeCase], journal: Journal
    ) -> None:
        self._load_cache(journal)
        header = self._info.model_dump(exclude_none=True)
        saved = {(e.get("shot"), e.get("reference"), "keyframe" in e): e for e in journal.entries}

        def save(case: JudgeCase, verdict: Verdict) -> None:
            subject = case.subject
            entry = verdict_entry(run, subject, case.key[1], verdict)
            if saved.get((subject.shot, subject.reference, subject.keyframe)) != entry:
                journal.append(header, entry)
            self._update_stats(case, verdict)

        uncached: dict[CacheKey, list[JudgeCase]] = {}
        for case in cases:
            if case.key in self._cache and self._has_parsed_reply:
                self.stats.reused += 1
                save(case, self._cache[case.key])
            else:
                uncached.setdefault(case.key, []).append(case)
        verdicts = self._run_judge(judge, run, [duplicates[0] for duplicates in uncached.values()])
        for case, verdict in self._buffer_until_parsed(run, verdicts):
            self._cache[case.key] = verdict
            self.stats.judged += 1
            self.stats.reused += len(uncached[case.key]) - 1
            for duplicate in uncached[case.key]:
                save(duplicate, verdict)
        if not uncached and not journal.header:
            # Mark a run as scored even if it has nothing to judge, such as `none` on a film.
            journal.rewrite(header, [])

    def _update_stats(self, case: JudgeCase, verdict: Verdict) -> None:
        self.stats.unparsable += verdict.parse_error
        if self._bias and case.roles:
            self._bias.add(case.roles, verdict)
            if warning := self._bias.warning(self._info.name):
                warn(f"So far: {warning}")
                self._bias = None
        self._on_verdict()

    def _buffer_until_parsed(
        self, run: Run, verdicts: Iterable[tuple[JudgeCase, Verdict]]
    ) -> Iterator[tuple[JudgeCase, Verdict]]:
        """Buffer unparsable verdicts until the judge has given one parsable reply."""
        buffered: list[tuple[JudgeCase, Verdict]] = []
        for case, verdict in verdicts:
            buffered.append((case, verdict))
            self._has_parsed_reply |= not verdict.parse_error
            if self._has_parsed_reply:
                yield from buffered
                buffered.clear()
            elif len(buffered) + len(self.stats.unscored) >= _MAX_CONSECUTIVE_FAILURES:
                raise JudgeUnavailableError(_unparsable_message(verdict))
        self.stats.unscored += [
            f"{run}, shot {c.subject.shot}: {_unparsable_message(v)}" for c, v in buffered
        ]

    def _run_judge(
        self, judge: PixelJudge, run: Run, cases: Sequence[JudgeCase]
    ) -> Iterator[tuple[JudgeCase, Verdict]]:
        """Judge one case at a time until the first success, then concurrently."""
        pending, concurrency = iter(cases), hooks_of(judge, JudgeHooks).concurrency
        running: dict[Future[Verdict], JudgeCase] = {}
        fatal: MemreelError | None = None
        while True:
            free_slots = 0 if fatal else (concurrency if self._has_answered else 1) - len(running)
            for case in itertools.islice(pending, free_slots):
                running[in_background(partial(_judge_pixels, judge, run, case))] = case
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                case = running.pop(future)
                try:
                    verdict = future.result()
                except (ModelMismatchError, JudgeUnavailableError) as error:
                    fatal = error
                except MemreelError as error:
                    fatal = self._record_failure(run, case, error) or fatal
                else:
                    self._has_answered, self._consecutive_failures = True, 0
                    yield case, verdict
        if fatal:
            raise fatal

    def _record_failure(
        self, run: Run, case: JudgeCase, error: MemreelError
    ) -> MemreelError | None:
        self.stats.unscored.append(f"{run}, shot {case.subject.shot}: {error}")
        if isinstance(error, _DamagedFileError):
            return None
        self._consecutive_failures += 1
        # Fail fast only without any verdicts. After that, one bad shot must not block the rest.
        fail_fast = not (self._has_answered or self._cache or isinstance(error, CutOffError))
        if fail_fast or self._consecutive_failures >= _MAX_CONSECUTIVE_FAILURES:
            return JudgeUnavailableError(
                f"{error} Verdicts so far are saved; repeat the command to resume."
            )
        return None


def _unparsable_message(verdict: Verdict) -> str:
    reply = verdict.replies[-1][:200] if verdict.replies else ""
    return (
        f"Every reply so far was unparsable, such as {reply!r}. Check the model and its server; "
        "a small one may need judge.mode=yes_no."
    )


class _DamagedFileError(MemreelError):
    pass


def _judge_pixels(judge: PixelJudge, run: Run, case: JudgeCase) -> Verdict:
    clip, is_clip = run.clip(case.subject.shot), case.subject == Subject(shot=case.subject.shot)
    path = clip.path if is_clip else run.folder / file_of(run, case.subject)
    if not path.is_file() or hash_file(path) != case.key[0]:
        raise _DamagedFileError(f"{path} is missing or damaged. Repeat the rollout to repair it.")
    if not is_clip:
        return judge.judge(case.question, [read_picture(path).convert("RGB")])
    frame_indices = tuple(judge.frames_to_see(clip))
    verdict = judge.judge(case.question, clip.numbered_frames(frame_indices))
    return verdict.model_copy(update={"frames": frame_indices})
