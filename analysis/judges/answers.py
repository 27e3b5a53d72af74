"""People's labels, or another tool's, from a CSV file."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from stories.errors import MemreelError
from stories.sheets import Row, read_sheet
from testbed import Run
from testbed.files import json_digest
from testbed.judging import FOLLOW_UPS, Answer, Question, Subject, Verdict

COLUMNS = ("condition", "story", "segment_id", "entity_id", "present")
_PRESENT = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "present", "是"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "absent", "否"), False),
    **dict.fromkeys(("abstain", "unsure", "unknown", "?"), None),
}

ShotKey = tuple[str, int]


def blind_code(run: Run, shot: int) -> str:
    """Stands for the condition on a blinded sheet. It differs for every clip."""
    record = run.records[shot]
    return "x" + json_digest([repr(run), shot, record.sha256[record.clip]])[:10]


class AnswersJudge:
    """A shot without any answer stays unscored. Within a shot, an entity left out abstains."""

    name = "answers"
    runtime_settings = ("path",)

    def __init__(self, path: str) -> None:
        self._path = Path(path).expanduser()
        self._rows = [row for row in read_sheet(self._path, COLUMNS) if row.get("present")]
        self._unasked = tuple(q for q in FOLLOW_UPS if not any(row.get(q) for row in self._rows))
        self._answers: dict[ShotKey, dict[str, Answer]] = defaultdict(dict)
        self.notes: list[str] = []

    def fingerprint(self) -> dict[str, str]:
        return {"model": self._path.stem}

    def check(self, runs: Sequence[Run]) -> None:
        shots: dict[tuple[str, ...], list[tuple[Run, int]]] = defaultdict(list)
        for run in runs:
            for record in run.records:
                for condition in (run.manifest.condition, blind_code(run, record.shot)):
                    key = (condition, run.manifest.story, record.segment_id)
                    shots[tuple(part.casefold() for part in key)].append((run, record.shot))
        strays = []
        for row in self._rows:
            matches = shots.get(tuple(row.text(column).casefold() for column in COLUMNS[:3]), [])
            if row.get("seed"):
                matches = [m for m in matches if m[0].manifest.seed == row.number("seed")]
            if len(matches) > 1:
                raise row.mistake("several seeds have this shot. Add a seed column")
            if matches:
                self._take(row, *matches[0])
            else:
                strays.append(row)
        if strays and len(strays) == len(self._rows):
            raise strays[0].mistake("no saved shot has this condition, story and segment_id")
        if not self._rows:
            raise MemreelError(f"{self._path} has no answers. Fill in its `present` column.")
        if strays:
            self.notes.append(
                f"{len(strays)} rows of {self._path} match no saved shot, "
                f"the first on line {strays[0].line}."
            )

    def look_up(self, question: Question, run: Run, subject: Subject) -> Verdict | None:
        given = self._answers.get((str(run.folder), subject.shot))
        if not given or subject != Subject(shot=subject.shot):
            return None
        listed = (candidate.entity_id for candidate in question.roster)
        return Verdict(answers={e: given[e] for e in listed if e in given}, unasked=self._unasked)

    def _take(self, row: Row, run: Run, shot: int) -> None:
        ids = {eid.casefold(): eid for eid in (run.story.gold.entities if run.story.gold else ())}
        eid = ids.get(row.text("entity_id").casefold())
        if eid is None:
            raise row.mistake(f"story {run.manifest.story} has no entity {row.get('entity_id')}")
        present, state = row.get("present").casefold().rstrip("."), row.get("state").casefold()
        if present not in _PRESENT:
            raise row.mistake(f"present must be yes, no or unsure, not {row.get('present')!r}")
        if state not in ("", "default", "changed") and not state.isdigit():
            raise row.mistake(f"state must be default, changed or a look's number, not {state!r}")
        if row.get("count") and not row.number("count").is_integer():
            raise row.mistake("count must be a whole number")
        answer = Answer.model_validate(
            {
                "present": _PRESENT[present],
                "state": state if state.isalpha() else None,
                "look": int(state) - 1 if state.isdigit() else None,
                "count": row.number("count") if row.get("count") else None,
                "instance_match": ids.get(row.get("instance_match").casefold()),
            }
        )
        if self._answers[str(run.folder), shot].setdefault(eid, answer) != answer:
            raise row.mistake(f"an earlier row answers differently for {eid}. Keep one")
