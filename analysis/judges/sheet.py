"""A blank, blinded sheet for the `answers` judge, with the clips under names that tell nothing."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from analysis.judges.answers import COLUMNS, blind_code
from analysis.judges.roster import Questioning, shot_question
from stories.errors import MemreelError
from stories.sheets import sheet_text
from testbed import Run
from testbed.files import write_text
from testbed.judging import FOLLOW_UPS, Candidate


def export_sheet(runs: Sequence[Run], folder: Path, questioning: Questioning) -> Path:
    path = folder / "sheet.csv"
    if path.exists():
        raise MemreelError(f"{path} exists, and may hold answers. Choose another --out.")
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    rows: list[list[str]] = [
        [*COLUMNS, *FOLLOW_UPS, "clip", "name", "appearance", "also_answer", "questions"]
    ]
    # The codes are hashes, so their order is a shuffle of conditions and shots.
    shots = {
        blind_code(run, record.shot): (run, record)
        for run in runs
        for record in run.records
        if run.clip(record.shot).path.is_file()
    }
    for code, (run, record) in sorted(shots.items()):
        if gold := run.story.gold:
            clip = f"clips/{code}.mp4"
            shutil.copyfile(run.clip(record.shot).path, folder / clip)
            question = shot_question(gold, gold.segments[record.shot], record.prompt, questioning)
            for candidate in question.roster:
                key = [code, run.manifest.story, record.segment_id, candidate.entity_id]
                described = [candidate.name, candidate.appearance, _follow_ups(candidate)]
                rows.append([*key, "", "", "", "", clip, *described, questioning])
    # The mark makes Excel read the file as UTF-8.
    write_text(path, "\ufeff" + sheet_text(rows))
    return path


def _follow_ups(candidate: Candidate) -> str:
    options = " ".join(f"({i}) {look}" for i, look in enumerate(candidate.look_options, start=1))
    asked = [
        candidate.expected_look and f"state: `changed` if it is: {candidate.expected_look}",
        options and f"state: the number of its look: {options}",
        candidate.ask_count and "count: how many",
        candidate.feature
        and f"instance_match: the id of the look-alike shown: {candidate.feature}",
    ]
    return " | ".join(text for text in asked if isinstance(text, str) and text)
