"""How much two conditions' selections have in common."""

import itertools

from analysis.pairing.paired import Paired


def selection_overlap(study: Paired) -> dict[str, dict[str, float]]:
    """Return the Jaccard overlap of the selected references, for each pair of conditions."""
    chosen = {
        name: {
            (cell, shot, reference.shot, reference.seconds, reference.box, reference.hide)
            for cell, run in runs.items()
            for shot in study.shots[name][cell]
            for reference in run.records[shot].references
        }
        for name, runs in study.runs.items()
    }
    chosen = {name: references for name, references in chosen.items() if references}
    overlap: dict[str, dict[str, float]] = {name: {} for name in chosen if len(chosen) > 1}
    for first, second in itertools.combinations(chosen, 2):
        both = len(chosen[first] & chosen[second])
        share = both / (len(chosen[first]) + len(chosen[second]) - both)
        overlap[first][second] = overlap[second][first] = share
    return overlap


def chose_alike(study: Paired, first: str, second: str) -> bool:
    """Return whether two conditions gave the generator the same references, in order, and text."""

    def choices(name: str) -> dict[object, object]:
        return {
            (cell, shot): (
                record.text,
                [(r.shot, r.seconds, r.box, r.hide) for r in record.references],
            )
            for cell, run in study.runs[name].items()
            for shot in study.shots[name][cell]
            for record in [run.records[shot]]
        }

    return choices(first) == choices(second)
