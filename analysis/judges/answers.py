"""People's labels, or another tool's, from a CSV file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from memreel.common.command import user_path
from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from memreel.common.sheets import Row, read_sheet
from testbed import Run
from testbed.disk.files import hash_json
from testbed.judge import FOLLOW_UPS, Answer, Candidate, Question, Subject, Verdict
from testbed.store.saved_shots import was_replaced

COLUMNS = ("condition", "story", "segment_id", "entity_id", "present")
#: The sampling probability. A sheet with this column is a sample.
PROBABILITY = "probability"
#: The hash of the clip that a row labels.
CLIP_HASH = "clip_sha256"
_PRESENT = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "present", "是"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "absent", "否"), False),
    **dict.fromkeys(("abstain", "unsure", "unknown", "?"), None),
}

_HOW_TO_ANSWER = "Fill in the `present` column, or save the page's labels.csv beside the sheet."

ShotKey = tuple[str, int]


def blind_code(run: Run, shot: int, clip_hash: str | None = None) -> str:
    """Return the code that stands for a clip's condition on a blinded sheet."""
    return "x" + hash_json([repr(run), shot, clip_hash or hash_of_clip(run, shot)])[:10]


def hash_of_clip(run: Run, shot: int) -> str:
    record = run.records[shot]
    return record.sha256[record.clip]


def answer_files(path: Path) -> list[Path]:
    """Return the file, or the sheet and saved labels in a folder, the newest last."""
    if not path.is_dir():
        return [path]
    files = [*path.glob("sheet.csv"), *path.glob("labels*.csv")]
    if not files:
        raise MemreelError(f"{path} holds no sheet.csv or labels.csv. Name the file.")
    return sorted(files, key=lambda file: file.stat().st_mtime)


def _read_rows(path: Path) -> list[Row]:
    """Merge the files' rows. A later answer replaces an earlier one, unless it is blank."""
    merged: dict[tuple[str, ...], list[Row]] = {}
    for file in answer_files(path):
        file_rows = defaultdict(list)
        for row in read_sheet(file, COLUMNS):
            file_rows[
                tuple(row.get(column).casefold() for column in (*COLUMNS[:4], "seed"))
            ].append(row)
        for key, rows in file_rows.items():
            if key not in merged:
                merged[key] = rows
            elif any(row.get("present") for row in rows):
                merged[key] = [_fill_follow_ups(row, merged[key][-1]) for row in rows]
    return [row for rows in merged.values() for row in rows]


def _fill_follow_ups(row: Row, previous: Row) -> Row:
    """Fill blank follow-ups from an earlier file, since the page asks only about presence."""
    if row.get(CLIP_HASH) != previous.get(CLIP_HASH) or not _PRESENT.get(_presence_text(row)):
        return row
    return replace(
        row, cells={**row.cells, **{q: row.get(q) or previous.get(q) for q in FOLLOW_UPS}}
    )


def _presence_text(row: Row) -> str:
    return row.get("present").casefold().rstrip(".")


class AnswersJudge:
    """Verdicts from a file. A shot without answers is unscored; an entity left out abstains."""

    name = "answers"
    runtime_settings = ("path",)
    judges_stages = False

    def __init__(self, path: str) -> None:
        self.origin = self._path = user_path(path)
        rows = _read_rows(self._path)
        self._rows = [row for row in rows if row.get("present")]
        self._unasked = tuple(q for q in FOLLOW_UPS if not any(row.get(q) for row in self._rows))
        self._answers: dict[ShotKey, dict[str, Answer]] = defaultdict(dict)
        self._unhashed: dict[ShotKey, Run] = {}
        self.questions = _infer_questioning(rows)
        self.is_of_a_sample = any(row.get(PROBABILITY) for row in rows)
        if self.is_of_a_sample and 0 < len(self._rows) < len(rows):
            warn(
                f"{self._path} is only partly labelled: {len(self._rows):,} of {len(rows):,} rows."
            )

    def fingerprint(self) -> dict[str, str]:
        return {"model": self._path.stem}

    def check(self, runs: Sequence[Run]) -> None:
        shots: dict[tuple[str, str], list[tuple[Run, int]]] = defaultdict(list)
        for run in runs:
            for record in run.records:
                key = run.manifest.story.casefold(), record.segment_id.casefold()
                shots[key].append((run, record.shot))
        unmatched, clips, code = [], set(), cache(blind_code)
        for row in self._rows:
            condition, story, segment = (row.text(column).casefold() for column in COLUMNS[:3])
            clip_hash = row.get(CLIP_HASH).casefold()
            matches = [
                (run, shot)
                for run, shot in shots.get((story, segment), [])
                if condition in (run.manifest.condition.casefold(), code(run, shot, clip_hash))
                and (not row.get("seed") or run.manifest.seed == row.number("seed"))
            ]
            if len(matches) > 1:
                raise row.mistake("several seeds have this shot. Add a seed column")
            if not matches:
                unmatched.append(row)
                continue
            ((run, shot),) = matches
            if clip_hash and clip_hash != hash_of_clip(run, shot):
                raise row.mistake(
                    f"{run}, shot {shot} was made again since it was labelled, or {CLIP_HASH} is "
                    f"wrong. Clear the answers for {row.get('condition')}, {segment}, or "
                    "label a new sheet"
                )
            if not clip_hash and condition == run.manifest.condition.casefold():
                self._unhashed[str(run.folder), shot] = run
            self._add_row(row, run, shot)
            clips.add((row.get("clip"), clip_hash))
        # Unmatched rows may belong to other runs. They are typos if their clip has matched rows.
        mistyped = [
            r
            for r in unmatched
            if r.get("clip") and (r.get("clip"), r.get(CLIP_HASH).casefold()) in clips
        ]
        if mistyped or (unmatched and len(unmatched) == len(self._rows)):
            raise (mistyped or unmatched)[0].mistake(
                "no saved shot has this condition, story and segment_id"
            )
        if not self._rows:
            raise MemreelError(f"{self._path} has no answers. {_HOW_TO_ANSWER}")
        if unmatched:
            warn(
                f"{len(unmatched)} rows of {self._path} match no saved shot, "
                f"the first on line {unmatched[0].line}."
            )
        self._check_clips_unchanged()

    def identifies_clip(self, run: Run, shot: int) -> bool:
        """Return whether a shot's rows identify their clip, by its hash or its blind code."""
        return (str(run.folder), shot) not in self._unhashed

    def _check_clips_unchanged(self) -> None:
        """Reject rows without a clip hash if their clip was regenerated after they were saved."""
        saved_at = max(file.stat().st_mtime for file in answer_files(self._path))
        replaced = sorted(
            f"{run}, shot {shot}"
            for (_, shot), run in self._unhashed.items()
            if (path := run.clip(shot).path).exists()
            and path.stat().st_mtime > saved_at
            and was_replaced(run.folder, run.records[shot])
        )
        if replaced:
            raise MemreelError(
                f"{short_list(replaced, 3)}: made again after {self._path} was saved. "
                "Look at the new clips, correct their rows, and save the file again."
            )

    def look_up(self, question: Question, run: Run, subject: Subject) -> Verdict | None:
        labelled = self._answers.get((str(run.folder), subject.shot))
        if not labelled or subject != Subject(shot=subject.shot):
            return None
        candidates = (candidate for candidate in question.roster if candidate.entity_id in labelled)
        answers = {
            c.entity_id: self._validate_answer(labelled[c.entity_id], c, run, subject)
            for c in candidates
        }
        return Verdict(answers=answers, unasked=self._unasked)

    def _validate_answer(
        self, answer: Answer, candidate: Candidate, run: Run, subject: Subject
    ) -> Answer:
        """Check that an answer fits its question, and record the follow-ups left blank."""
        options = len(candidate.look_options)
        if (answer.state and options) or (answer.look is not None and answer.look >= options):
            expected = f"a number from 1 to {options}" if options else "default or changed"
            raise MemreelError(
                f"{self._path}: the state of {candidate.entity_id} in {run}, shot {subject.shot} "
                f"must be {expected}. Correct it, or score with the sheet's questions= setting."
            )
        blank = {
            "state": (candidate.expected_look or options)
            and not answer.state
            and answer.look is None,
            "count": candidate.ask_count and answer.count is None,
            "instance_match": candidate.feature and answer.instance_match is None,
        }
        skipped = tuple(q for q in FOLLOW_UPS if answer.present and blank[q])
        return answer.model_copy(update={"skipped": skipped})

    def _add_row(self, row: Row, run: Run, shot: int) -> None:
        ids = {eid.casefold(): eid for eid in (run.story.gold.entities if run.story.gold else ())}
        eid = ids.get(row.text("entity_id").casefold())
        if eid is None:
            raise row.mistake(f"story {run.manifest.story} has no entity {row.get('entity_id')}")
        present, state = _presence_text(row), row.get("state").casefold()
        if present not in _PRESENT:
            raise row.mistake(f"present must be yes, no or unsure, not {row.get('present')!r}")
        if state not in ("", "default", "changed") and not re.fullmatch(r"[1-9]\d?(\.0)?", state):
            raise row.mistake(f"state must be default, changed or a look's number, not {state!r}")
        if row.get("count") and not (row.number("count").is_integer() and row.number("count") >= 0):
            raise row.mistake("count must be a whole number, 0 or more")
        if (match_id := row.get("instance_match")) and match_id.casefold() not in ids:
            raise row.mistake(f"instance_match must be an entity's id, not {match_id!r}")
        answer = Answer.model_validate(
            {
                "present": _PRESENT[present],
                "state": state if state.isalpha() else None,
                "look": int(float(state)) - 1 if state[:1].isdigit() else None,
                "count": row.number("count") if row.get("count") else None,
                "instance_match": ids.get(row.get("instance_match").casefold()),
            }
        )
        if self._answers[str(run.folder), shot].setdefault(eid, answer) != answer:
            raise row.mistake(f"an earlier row answers differently for {eid}. Keep one")


def _infer_questioning(rows: Sequence[Row]) -> str | None:
    """Return the sheet's `questions` mode, as stated or else inferred from its cells."""
    stated = {row.get("questions").casefold(): row for row in rows if row.get("questions")}
    for mode, row in stated.items():
        if mode not in ("paper", "strict") or len(stated) > 1:
            raise row.mistake("questions must be paper in every row, or strict in every row")
    numbered = (
        r.get("state")[:1].isdigit() or "number of its look" in r.get("also_answer") for r in rows
    )
    worded = (row.get("state").isalpha() for row in rows)
    return next(iter(stated), "strict" if any(numbered) else "paper" if any(worded) else None)
