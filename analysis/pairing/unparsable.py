"""A reply that could not be read says nothing of a clip, so its shot counts in no condition."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from analysis.pairing.paired import Cell, Paired
from analysis.rates.counts import Counts
from analysis.rates.scored import ScoredShot, without_evidence
from memreel.common.errors import MemreelError, pluralise


def without_unparsable(study: Paired) -> Paired:
    """Drop shots with an unreadable verdict, or only reference scores if it is a source's."""
    unread, unknown = defaultdict[Cell, set[int]](set), defaultdict[Cell, set[int]](set)
    for cells in study.shots.values():
        for cell, shots in cells.items():
            unread[cell] |= {index for index, shot in shots.items() if shot.unparsable}
            unknown[cell] |= {index for index, shot in shots.items() if shot.has_unparsable_source}

    def kept(cell: Cell, shots: Mapping[int, ScoredShot]) -> dict[int, ScoredShot]:
        return {
            index: without_evidence(shot) if index in unknown[cell] else shot
            for index, shot in shots.items()
            if index not in unread[cell]
        }

    def replies(cell: Cell, shots: Mapping[int, ScoredShot]) -> list[Counts]:
        return [
            Counts(parse_errors=shots[i].counts.get("parse_errors", (0, 0))) for i in unread[cell]
        ]

    read = {n: {c: kept(c, own) for c, own in by.items()} for n, by in study.shots.items()}
    if not any(own for cells in read.values() for own in cells.values()):
        raise MemreelError(
            "Every shot has an unparsable verdict somewhere. Score with retry_unparsable=true."
        )
    total = sum(map(len, unread.values()))
    said = f"{pluralise(total, 'shot')} with an unparsable verdict in some condition"
    return replace(
        study,
        shots=read,
        unread={n: {c: replies(c, own) for c, own in by.items()} for n, by in study.shots.items()},
        left_out=[said, *study.left_out] if total else study.left_out,
    )
