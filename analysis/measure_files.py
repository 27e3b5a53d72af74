"""Measure files: `measures/<name>.jsonl` in each run, with one entry per shot."""

from pathlib import Path
from typing import Any

from analysis.journal import Entry, Journal
from testbed import Run
from testbed.disk.files import hash_json


def measure_path(run: Run, name: str) -> Path:
    return run.folder / "measures" / f"{name}.jsonl"


def input_hashes(run: Run) -> list[str]:
    """Return for each shot a hash of the gold, the given pictures and all files up to it."""
    hashes = [(run.story.gold_hash or "") + (run.story.pictures_hash or "")]
    hashes[0] += hash_json(run.story.continued) if run.story.continued else ""
    for record in run.records:
        hashes.append(hash_json([hashes[-1], record.sha256])[:16])
    return hashes[1:]


def current_entries(run: Run, journal: Journal) -> dict[int, Entry]:
    cast = journal.header.get("cast")
    if not journal.entries or (cast and cast["story"] != run.story.text_hash):
        return {}
    shot_of = {input_hash: shot for shot, input_hash in enumerate(input_hashes(run))}
    current = (entry for entry in journal.entries if entry.get("inputs") in shot_of)
    return {shot_of[entry["inputs"]]: entry for entry in current}


def measure_names(run: Run) -> list[str]:
    return [path.stem for path in run.folder.glob("measures/[!.]*.jsonl")]


def drafted_cast(run: Run) -> Entry | None:
    """Return the cast that was drafted for a run without gold, as its measures saved it."""
    names = [] if run.story.gold else sorted(measure_names(run))
    casts = (Journal(measure_path(run, name)).header.get("cast") for name in names)
    return next((cast for cast in casts if cast and cast["story"] == run.story.text_hash), None)


def measured(run: Run, name: str) -> tuple[dict[str, Any], dict[int, Entry]]:
    """Return a measure's header, and the entries that still apply, by shot."""
    journal = Journal(measure_path(run, name))
    return journal.header, current_entries(run, journal)
