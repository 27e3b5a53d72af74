"""Exclude a shot from every condition if the judge's reply was unparsable in any of them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from analysis.pairing.paired import Cell, Paired
from analysis.rates.counts import Counts
from analysis.rates.scored import ScoredShot, without_evidence
from memreel.common.errors import MemreelError, pluralise


def without_unparsable(study: Paired) -> Paired:
    """Drop shots with an unparsable verdict. If it is a source's, drop only reference scores."""
    unparsable, bad_source = defaultdict[Cell, set[int]](set), defaultdict[Cell, set[int]](set)
    for cells in study.shots.values():
        for cell, shots in cells.items():
            unparsable[cell] |= {index for index, shot in shots.items() if shot.unparsable}
            bad_source[cell] |= {
                index for index, shot in shots.items() if shot.has_unparsable_source
            }

    def keep_parsed(cell: Cell, shots: Mapping[int, ScoredShot]) -> dict[int, ScoredShot]:
        return {
            index: without_evidence(shot) if index in bad_source[cell] else shot
            for index, shot in shots.items()
            if index not in unparsable[cell]
        }

    def error_counts(cell: Cell, shots: Mapping[int, ScoredShot]) -> list[Counts]:
        return [
            Counts(parse_errors=shots[i].counts.get("parse_errors", (0, 0)))
            for i in unparsable[cell]
        ]

    parsed = {
        n: {c: keep_parsed(c, cell_shots) for c, cell_shots in by_cell.items()}
        for n, by_cell in study.shots.items()
    }
    if not any(cell_shots for cells in parsed.values() for cell_shots in cells.values()):
        raise MemreelError(
            "Every shot has an unparsable verdict somewhere. Score with retry_unparsable=true."
        )
    total = sum(map(len, unparsable.values()))
    note = f"{pluralise(total, 'shot')} with an unparsable verdict in some condition"
    return replace(
        study,
        shots=parsed,
        unread={
            n: {c: error_counts(c, cell_shots) for c, cell_shots in by_cell.items()}
            for n, by_cell in study.shots.items()
        },
        left_out=[note, *study.left_out] if total else study.left_out,
    )
