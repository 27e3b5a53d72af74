"""People's labels, or another tool's, from a CSV file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from stories.errors import MemreelError, pluralise, short_list
from stories.notices import warn
from stories.sheets import Row, read_sheet
from testbed import Run
from testbed.disk.files import json_digest
from testbed.judging import FOLLOW_UPS, Answer, Candidate, Question, Subject, Verdict
from testbed.store.saved_shots import was_replaced

COLUMNS = ("condition", "story", "segment_id", "entity_id", "present")
#: The column by which a sheet says that it is a sample.
PROBABILITY = "probability"
_PRESENT = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "present", "是"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "absent", "否"), False),
    **dict.fromkeys(("abstain", "unsure", "unknown", "?"), None),
}

_HOW_TO_ANSWER = "Fill in the `present` column, or save the page's labels.csv beside the sheet."

ShotKey = tuple[str, int]


def blind_code(run: Run, shot: int) -> str:
    """Return the code that stands for a clip's condition on a blinded sheet."""
    record = run.records[shot]
    return "x" + json_digest([repr(run), shot, record.sha256[record.clip]])[:10]


def answer_files(path: Path) -> list[Path]:
    """Return the file, or the sheet and saved labels in a folder, the newest last."""
    if not path.is_dir():
        return [path]
    found = [*path.glob("sheet.csv"), *path.glob("labels*.csv")]
    if not found:
        raise MemreelError(f"{path} holds no sheet.csv or labels.csv. Name the file.")
    return sorted(found, key=lambda file: file.stat().st_mtime)


def _rows_in(path: Path) -> list[Row]:
    """Merge the files' rows. A later answer replaces an earlier one, and a blank does not."""
    merged: dict[tuple[str, ...], list[Row]] = {}
    for file in answer_files(path):
        own = defaultdict(list)
        for row in read_sheet(file, COLUMNS):
            own[tuple(row.get(column).casefold() for column in (*COLUMNS[:4], "seed"))].append(row)
        merged |= {
            k: r for k, r in own.items() if k not in merged or any(x.get("present") for x in r)
        }
    return [row for rows in merged.values() for row in rows]


class AnswersJudge:
    """Verdicts from a file. A shot without answers is unscored; an entity left out abstains."""

    name = "answers"
    runtime_settings = ("path",)
    judges_stages = False

    def __init__(self, path: str) -> None:
        self.origin = self._path = Path(path).expanduser()
        rows = _rows_in(self._path)
        self._rows = [row for row in rows if row.get("present")]
        self._unasked = tuple(q for q in FOLLOW_UPS if not any(row.get(q) for row in self._rows))
        self._answers: dict[ShotKey, dict[str, Answer]] = defaultdict(dict)
        self.questions = _questioning(rows)
        self.is_of_a_sample = any(row.get(PROBABILITY) for row in rows)
        if self.is_of_a_sample and 0 < len(self._rows) < len(rows):
            warn(
                f"{self._path} is only partly labelled: {len(self._rows):,} of {len(rows):,} rows."
            )

    def fingerprint(self) -> dict[str, str]:
        return {"model": self._path.stem}

    def check(self, runs: Sequence[Run]) -> None:
        shots: dict[tuple[str, ...], list[tuple[Run, int]]] = defaultdict(list)
        for run in runs:
            for record in run.records:
                for condition in (run.manifest.condition, blind_code(run, record.shot)):
                    parts = (condition, run.manifest.story, record.segment_id)
                    shots[tuple(part.casefold() for part in parts)].append((run, record.shot))
        strays, by_name = [], set()
        for row in self._rows:
            key = tuple(row.text(column).casefold() for column in COLUMNS[:3])
            matches = shots.get(key, [])
            if row.get("seed"):
                matches = [m for m in matches if m[0].manifest.seed == row.number("seed")]
            if len(matches) > 1:
                raise row.mistake("several seeds have this shot. Add a seed column")
            if not matches:
                strays.append(row)
                continue
            self._take(row, *matches[0])
            by_name |= (
                {*matches} if key[0] == matches[0][0].manifest.condition.casefold() else set()
            )
        if strays and len(strays) == len(self._rows):
            raise strays[0].mistake("no saved shot has this condition, story and segment_id")
        if not self._rows:
            raise MemreelError(f"{self._path} has no answers. {_HOW_TO_ANSWER}")
        if strays:
            warn(
                f"{len(strays)} rows of {self._path} match no saved shot, "
                f"the first on line {strays[0].line}."
            )
        self._doubt_newer_clips(by_name)

    def _doubt_newer_clips(self, shots: Iterable[tuple[Run, int]]) -> None:
        """Check answers that name a condition, and so would fit whatever clip is there now."""
        written = max(file.stat().st_mtime for file in answer_files(self._path))
        newer = {
            f"{run}, shot {shot}": was_replaced(run.folder, run.records[shot])
            for run, shot in shots
            if (path := run.clip(shot).path).exists() and path.stat().st_mtime > written
        }
        if replaced := sorted(name for name in newer if newer[name]):
            raise MemreelError(
                f"{short_list(replaced, 3)}: made again after {self._path} was saved. "
                "Look at the new clips, correct their rows, and save the file again."
            )
        # Copying a study makes its clips newer too.
        if newer:
            warn(
                f"{pluralise(len(newer), 'clip')} are newer than {self._path}, such as "
                f"{min(newer)}. If they were made again, its answers are about other clips."
            )

    def look_up(self, question: Question, run: Run, subject: Subject) -> Verdict | None:
        given = self._answers.get((str(run.folder), subject.shot))
        if not given or subject != Subject(shot=subject.shot):
            return None
        listed = (candidate for candidate in question.roster if candidate.entity_id in given)
        answers = {c.entity_id: self._fitted(given[c.entity_id], c, run, subject) for c in listed}
        return Verdict(answers=answers, unasked=self._unasked)

    def _fitted(self, answer: Answer, asked: Candidate, run: Run, subject: Subject) -> Answer:
        """Check that an answer is of the kind that was asked for, and note what was left blank."""
        options = len(asked.look_options)
        if (answer.state and options) or (answer.look is not None and answer.look >= options):
            wanted = f"a number from 1 to {options}" if options else "default or changed"
            raise MemreelError(
                f"{self._path}: the state of {asked.entity_id} in {run}, shot {subject.shot} must "
                f"be {wanted}. Correct it, or score with the questions= that were asked."
            )
        blank = {
            "state": (asked.expected_look or options) and not answer.state and answer.look is None,
            "count": asked.ask_count and answer.count is None,
            "instance_match": asked.feature and answer.instance_match is None,
        }
        skipped = tuple(q for q in FOLLOW_UPS if answer.present and blank[q])
        return answer.model_copy(update={"skipped": skipped})

    def _take(self, row: Row, run: Run, shot: int) -> None:
        ids = {eid.casefold(): eid for eid in (run.story.gold.entities if run.story.gold else ())}
        eid = ids.get(row.text("entity_id").casefold())
        if eid is None:
            raise row.mistake(f"story {run.manifest.story} has no entity {row.get('entity_id')}")
        present, state = row.get("present").casefold().rstrip("."), row.get("state").casefold()
        if present not in _PRESENT:
            raise row.mistake(f"present must be yes, no or unsure, not {row.get('present')!r}")
        if state not in ("", "default", "changed") and not re.fullmatch(r"[1-9]\d?(\.0)?", state):
            raise row.mistake(f"state must be default, changed or a look's number, not {state!r}")
        if row.get("count") and not (row.number("count").is_integer() and row.number("count") >= 0):
            raise row.mistake("count must be a whole number, 0 or more")
        if (twin := row.get("instance_match")) and twin.casefold() not in ids:
            raise row.mistake(f"instance_match must be an entity's id, not {twin!r}")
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


def _questioning(rows: Sequence[Row]) -> str | None:
    """Return the questions that a sheet states, or else those that its hints imply."""
    stated = {row.get("questions").casefold(): row for row in rows if row.get("questions")}
    for word, row in stated.items():
        if word not in ("paper", "strict") or len(stated) > 1:
            raise row.mistake("questions must be paper in every row, or strict in every row")
    numbered = (
        r.get("state")[:1].isdigit() or "number of its look" in r.get("also_answer") for r in rows
    )
    worded = (row.get("state").isalpha() for row in rows)
    return next(iter(stated), "strict" if any(numbered) else "paper" if any(worded) else None)
