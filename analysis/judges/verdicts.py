"""Verdict files: `verdicts/<label>.jsonl` in each run, one per judge, model and questioning."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from analysis.journal import Entry, Journal
from analysis.judges.roster import Questioning
from memreel.common.command import user_path
from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from testbed import Run
from testbed.judge import Answer, Subject, Verdict


class JudgeInfo(BaseModel):
    """The header of a verdict file."""

    name: str
    label: str
    questions: Questioning = "paper"
    #: It judged the references themselves, instead of the clips.
    of_references: bool = False
    #: It credits what the gold says, without looking, so its scores are an upper bound.
    upper_bound: bool = False
    settings: dict[str, Any] = {}
    #: The file that it answers from, relative to the study.
    origin: str | None = None
    #: That file's hash.
    content: str | None = None
    #: It labels a random sample of the clips, which is used to correct another judge.
    of_a_sample: bool = Field(default=False, exclude_if=lambda value: not value)


@dataclass(frozen=True)
class Verdicts:
    """One judge's verdicts on a run, excluding those whose pixels or gold have changed."""

    judge: JudgeInfo
    by_subject: dict[Subject, Verdict]

    def of_shot(self, run: Run, shot: int) -> list[Verdict] | None:
        """Return the clip's verdict, or one per reference, or None if any is missing."""
        subjects = shot_subjects(run, shot, self.judge.of_references)
        verdicts = [self.by_subject[subject] for subject in subjects if subject in self.by_subject]
        return verdicts if len(verdicts) == len(subjects) else None


def shot_subjects(run: Run, shot: int, of_references: bool) -> list[Subject]:
    if not of_references:
        return [Subject(shot=shot)]
    return [Subject(shot=shot, reference=i) for i in range(len(run.records[shot].references))]


def crop_subjects(run: Run, shot: int) -> list[Subject]:
    """Return the references that no clip's verdict covers: cropped, masked, derived or given."""
    references = enumerate(run.records[shot].references)
    partial = (i for i, r in references if r.box or r.hide or r.derived or r.shot < 0)
    return [Subject(shot=shot, reference=i) for i in partial]


def is_given(run: Run, subject: Subject) -> bool:
    references = run.records[subject.shot].references
    return subject.reference is not None and references[subject.reference].shot < 0


def _given_picture_verdicts(run: Run) -> dict[Subject, Verdict]:
    """Credit each given picture with the entity that it was given for, without a judge."""
    story = run.story
    if not (story.gold and story.given):
        return {}
    verdicts = {
        shot: Verdict(answers={e: Answer(present=e == shown) for e in story.gold.entities})
        for shot, picture in story.given.items()
        for shown in [story.entity_in(picture)]
    }
    return {
        Subject(shot=record.shot, reference=rank): verdicts[reference.shot]
        for record in run.records
        for rank, reference in enumerate(record.references)
        if reference.shot < 0
    }


def stage_subjects(run: Run, shot: int) -> list[Subject]:
    """Return what went into a clip: its references, and its keyframe if it had one."""
    keyframes = [Subject(shot=shot, keyframe=True)] if run.records[shot].keyframe else []
    return shot_subjects(run, shot, of_references=True) + keyframes


def file_of(run: Run, subject: Subject) -> str:
    record = run.records[subject.shot]
    if subject.reference is not None:
        return record.references[subject.reference].image
    return (record.keyframe or "") if subject.keyframe else record.clip


def pixels_hash(run: Run, subject: Subject) -> str:
    return run.records[subject.shot].sha256[file_of(run, subject)]


def verdict_path(run: Run, label: str, of_stages: bool = False) -> Path:
    return run.folder / ("stages" if of_stages else "verdicts") / f"{label}.jsonl"


def parse_subject(entry: Entry) -> Subject:
    return Subject(**{key: entry[key] for key in Subject.model_fields if key in entry})


def verdict_entry(run: Run, subject: Subject, question: str, verdict: Verdict) -> Entry:
    return {
        **subject.model_dump(exclude_defaults=True),
        "segment_id": run.records[subject.shot].segment_id,
        "pixels": pixels_hash(run, subject),
        "gold": run.story.gold_hash,
        "question": question,
        "verdict": verdict.model_dump(mode="json", exclude_defaults=True),
    }


def read_verdicts(run: Run, label: str, of_stages: bool = False) -> Verdicts | None:
    journal = Journal(verdict_path(run, label, of_stages))
    if not journal.header:
        return None
    by_subject = _given_picture_verdicts(run)
    for entry in journal.entries:
        try:
            subject = parse_subject(entry)
            if (entry["pixels"], entry["gold"]) == (pixels_hash(run, subject), run.story.gold_hash):
                by_subject[subject] = Verdict.model_validate(entry["verdict"])
        except (LookupError, ValidationError):
            continue
    return Verdicts(JudgeInfo.model_validate(journal.header), by_subject)


def copy_verdicts(source: Run, replay: Run) -> None:
    """Copy every judge's clip verdicts from a source run to its replay, which shares its clips."""
    for label in judge_labels([source]):
        source_log, replay_log = (Journal(verdict_path(run, label)) for run in (source, replay))
        if source_log.header and not source_log.header.get("of_references"):
            reference_entries = [entry for entry in replay_log.entries if "reference" in entry]
            entries = [
                entry for entry in source_log.entries if "reference" not in entry
            ] + reference_entries
            if (source_log.header, entries) != (replay_log.header, replay_log.entries):
                replay_log.rewrite(source_log.header, entries)


def refresh_verdicts(runs: Sequence[Run]) -> None:
    """Update each replay with its source's current verdicts."""
    for run in runs:
        if run.manifest.declared.is_open_loop:
            source = user_path(str(run.manifest.config["generator"]["source"]))
            folder = source / run.manifest.story / run.folder.name
            if folder.is_dir() and _has_same_clips(Run(folder), run):
                copy_verdicts(Run(folder), run)
            else:
                warn(f"{source} is gone or changed, so its replays keep their verdicts.")


def _has_same_clips(source: Run, replay: Run) -> bool:
    source_hashes, replay_hashes = (
        [r.sha256[r.clip] for r in run.records] for run in (source, replay)
    )
    return bool(replay_hashes) and source_hashes[: len(replay_hashes)] == replay_hashes


def judge_labels(runs: Sequence[Run]) -> list[str]:
    return sorted({path.stem for run in runs for path in run.folder.glob("verdicts/[!.]*.jsonl")})


def sample_labels(runs: Sequence[Run]) -> list[str]:
    def is_of_a_sample(label: str) -> bool:
        headers = (Journal(verdict_path(run, label)).header for run in runs)
        return bool(next(filter(None, headers), {}).get("of_a_sample"))

    return list(filter(is_of_a_sample, judge_labels(runs)))


def judges_of(study: Path) -> list[JudgeInfo]:
    """Return the judges that have scored any of a study's runs, the latest last."""
    paths = sorted(study.glob("*/*/seed_*/verdicts/[!.]*.jsonl"), key=lambda p: p.stat().st_mtime)
    latest = {path.stem: path for path in paths}
    headers = (Journal(path).header for path in paths if latest[path.stem] is path)
    return [JudgeInfo.model_validate(header) for header in headers if header]


def choose_judge(
    runs: Sequence[Run], requested: str | None, flag: str = "--judge", besides: str | None = None
) -> str:
    """Resolve a judge's name, or a prefix of its label, to the full label."""
    labels = judge_labels(runs)
    if not labels:
        raise MemreelError("These runs have no verdicts yet. Run `memreel score out=DIR` first.")
    if requested in labels:
        return str(requested)
    excluded = {besides, *(sample_labels(runs) if requested is None and labels[1:] else ())}
    labels = [label for label in labels if label not in excluded] or labels
    matching = [label for label in labels if requested is None or label.startswith(f"{requested}-")]
    if len(matching) != 1:
        problem = "Several judges have" if matching else f"No judge called {requested} has"
        raise MemreelError(
            f"{problem} scored these runs. Name one with {flag}: "
            f"{short_list(matching or labels, 12)}."
        )
    return matching[0]
