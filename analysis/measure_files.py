"""Measure files: `measures/<name>.jsonl` in each run, with one entry per shot."""

from pathlib import Path
from typing import Any

from analysis.journal import Entry, Journal
from analysis.upgrades import upgraded_measurement
from testbed import Run
from testbed.disk.files import hash_json


def measure_path(run: Run, name: str) -> Path:
    return run.folder / "measures" / f"{name}.jsonl"


def input_digests(run: Run) -> list[str]:
    """Digest, for each shot, the gold, the given pictures and every file up to it."""
    digests = [(run.story.gold_hash or "") + (run.story.pictures_hash or "")]
    for record in run.records:
        digests.append(hash_json([digests[-1], record.sha256])[:16])
    return digests[1:]


def current_entries(run: Run, journal: Journal) -> dict[int, Entry]:
    if not journal.entries:
        return {}
    shot_of = {digest: shot for shot, digest in enumerate(input_digests(run))}
    current = (entry for entry in journal.entries if entry.get("inputs") in shot_of)
    return {shot_of[entry["inputs"]]: upgraded_measurement(entry) for entry in current}


def measure_names(run: Run) -> list[str]:
    return [path.stem for path in run.folder.glob("measures/[!.]*.jsonl")]


def measured(run: Run, name: str) -> tuple[dict[str, Any], dict[int, Entry]]:
    """Return a measure's header, and the entries that still apply, by shot."""
    journal = Journal(measure_path(run, name))
    return journal.header, current_entries(run, journal)
