"""What every table of causes says about where it comes from."""

from collections.abc import Collection, Mapping
from typing import Any

from analysis.pairing import generator_note
from analysis.rates.metrics import PAPER
from analysis.tables.layout import PAPERS_INTERVALS
from testbed import Run


def provenance(runs: Collection[Run], judge: str) -> str:
    return f"{generator_note(runs)} Judge: {judge}."


def sample_note(document: Mapping[str, Any]) -> str:
    if document["n_stories"] == 1:
        return "One story gives no interval."
    note = f"95% intervals over {document['n_stories']} stories."
    return f"{note} {PAPERS_INTERVALS}" if document.get("protocol", PAPER) == PAPER else note
