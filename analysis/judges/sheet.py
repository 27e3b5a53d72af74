"""Export a blank, blinded sheet for the `answers` judge, with anonymised copies of the clips."""

import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path

from analysis.forms import form_page
from analysis.judges.answers import CLIP_HASH, COLUMNS, PROBABILITY, blind_code, hash_of_clip
from analysis.judges.roster import Questioning, shot_question
from analysis.judges.samples import draw_sample, save_sample
from memreel.common.errors import MemreelError
from memreel.common.log import tracked
from memreel.common.sheets import format_csv
from testbed import Run
from testbed.disk.files import write_text
from testbed.disk.outputs import publish
from testbed.judge import FOLLOW_UPS, Candidate

PAGE = "label.html"


def export_sheet(
    runs: Sequence[Run],
    folder: Path,
    questioning: Questioning,
    sample: int | None = None,
    seed: int = 0,
) -> Path:
    """Write a sheet of every clip, or of a random sample, and a page to label it in."""
    path = folder / "sheet.csv"
    if path.exists():
        raise MemreelError(f"{path} exists, and may hold answers. Choose another --out.")
    for run in runs:
        run.require_pixels()
    shots = [
        (r, s.shot)
        for r in runs
        for s in r.records
        if not s.is_refused and r.clip(s.shot).path.is_file()
    ]
    if not shots:
        raise MemreelError("These runs have no clips to label. Give the study that holds them.")
    drawn = shots if sample is None else draw_sample(shots, sample, seed)
    probability = {} if sample is None else {PROBABILITY: len(drawn) / len(shots)}
    if sample is not None:
        save_sample(shots, drawn)
    (folder / "clips").mkdir(parents=True, exist_ok=True)
    header = [*COLUMNS, *FOLLOW_UPS, "clip", "name", "appearance", "also_answer", "questions"]
    header += [*probability, CLIP_HASH]
    rows: list[list[object]] = []
    # The codes are hashes, so their order is a shuffle of conditions and shots.
    by_code = sorted({blind_code(*clip): clip for clip in drawn}.items())
    for code, (run, shot) in tracked(by_code, "Copying clips"):
        if gold := run.story.gold:
            clip, record = f"clips/{code}.mp4", run.records[shot]
            shutil.copyfile(run.clip(shot).path, folder / clip)
            question = shot_question(gold, gold.segments[shot], record.prompt, questioning)
            metadata = [questioning, *probability.values(), hash_of_clip(run, shot)]
            for candidate in question.roster:
                key = [code, run.manifest.story, record.segment_id, candidate.entity_id]
                described = [candidate.name, candidate.appearance, _follow_up_hints(candidate)]
                rows.append([*key, "", "", "", "", clip, *described, *metadata])
    publish({folder / PAGE: _render_page(header, rows)}, "<title>Label")
    # The BOM makes Excel read the file as UTF-8.
    write_text(path, "\ufeff" + format_csv([header, *rows]))
    return path


def _render_page(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Build the labelling page. Each entry has its sheet's line, split around the answer."""
    blank = header.index("present")
    entries = [
        {
            key: row[header.index(key)]
            for key in ("condition", "entity_id", "clip", "name", "appearance")
        }
        | {"before": format_csv([row[:blank]])[:-1], "after": format_csv([row[blank + 1 :]])}
        for row in rows
    ]
    # The browser stores answers under this id. It is random so that two annotators' sheets differ.
    sheet = {"id": secrets.token_hex(6), "header": format_csv([header]), "entries": entries}
    return form_page("label", sheet)


def _follow_up_hints(candidate: Candidate) -> str:
    options = " ".join(f"({i}) {look}" for i, look in enumerate(candidate.look_options, start=1))
    hints = [
        candidate.expected_look and f"state: `changed` if it is: {candidate.expected_look}",
        options and f"state: the number of its look: {options}",
        candidate.ask_count and "count: how many",
        candidate.feature
        and f"instance_match: the id of the look-alike shown: {candidate.feature}",
    ]
    return " | ".join(text for text in hints if isinstance(text, str) and text)
