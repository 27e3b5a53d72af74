"""The tables of `memreel attribute` and `memreel branch`."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from analysis.causes.attribution import NOT_ATTRIBUTED, STAGES, UNRESOLVED
from analysis.causes.effects import EFFECT_METRICS
from analysis.rates.metrics import PAPER, title
from analysis.results import Difference, Estimate
from analysis.tables.layout import PAPERS_INTERVALS, Cell, Table
from memreel.common.errors import short_list

STAGE_HEADINGS = {
    "missed": "Why a required entity was missed",
    "returned": "Why a forbidden one appeared",
}
STAGE_MEANINGS = {
    "history": "No earlier clip showed it, so there was nothing to recall.",
    "selection": "An earlier clip showed it, but the memory chose no picture of it.",
    "keyframe": "The keyframe model left it out.",
    "video": "The video model lost it.",
    "references": "The memory passed a picture of it as a reference.",
    "generator": "The generator painted it, although no reference showed it.",
    "judge": "The second judge disagrees about this clip.",
    UNRESOLVED: "The judge was unsure at some stage.",
    NOT_ATTRIBUTED: "Its stages have not been judged. Run memreel attribute.",
}
EFFECT_HEADINGS = {
    "at_shot": "Effect on the branched shot",
    "onward": "Effect on the shots after it",
}


def share_tables(document: Mapping[str, Any]) -> dict[str, Table]:
    def share(condition: str, stage: str, estimate: Mapping[str, Any]) -> Cell:
        link = (
            f"#condition={quote(condition, '')}&filter={stage}&at=shots"
            if estimate["count"]
            else ""
        )
        return Cell(None if estimate["value"] is None else Estimate(**estimate), link=link)

    notes = [
        f"{document['provenance']} {_sample_note(document)}",
        "Shares leave out the unresolved and those not attributed.",
        "Only a second judge can put a failure down to the judge.",
    ]
    if document["incomplete"]:
        notes.append(
            f"Not attributed, being unfinished or unscored: "
            f"{short_list(document['incomplete'], 3)}."
        )
    tables = {}
    for failure, conditions in document["shares"].items():
        rows = [
            (
                name,
                [
                    Cell(summary["failures"]),
                    Cell(summary[UNRESOLVED]),
                    Cell(summary[NOT_ATTRIBUTED]),
                ]
                + [
                    share(name, stage, stage_share)
                    for stage, stage_share in summary["stages"].items()
                ],
            )
            for name, summary in conditions.items()
        ]
        header = [
            "Condition",
            "Failures",
            "Unresolved",
            "Not attributed",
            *map(str.title, STAGES[failure]),
        ]
        stages = (UNRESOLVED, *STAGES[failure])
        meanings = [f"{stage.title()}: {STAGE_MEANINGS[stage]}" for stage in stages]
        tables[STAGE_HEADINGS[failure]] = Table(
            header, [rows], notes + meanings, document["provenance"], STAGE_HEADINGS[failure]
        )
    return tables


def effect_tables(document: Mapping[str, Any]) -> dict[str, Table]:
    header = ["Condition: branch", "Shots", *(f"Δ {title(metric)}" for metric in EFFECT_METRICS)]
    notes = [
        f"{document['provenance']} {_sample_note(document)}",
        "Branch minus unchanged. An effect holds for the shots chosen, not for the whole run.",
        *(
            [f"{document['unscored']} unscored or unparsable shots are left out."]
            if document["unscored"]
            else []
        ),
    ]
    tables = {}
    for when, heading in EFFECT_HEADINGS.items():
        rows = [
            (
                f"{effect['condition']}: {effect['variant']}",
                [Cell(effect["shots"])]
                + [
                    Cell(None if d["diff"] is None else Difference(**d))
                    for d in effect["diff"].values()
                ],
            )
            for effect in document["effects"]
            if effect["when"] == when
        ]
        if rows:
            tables[heading] = Table(header, [rows], notes, document["provenance"], heading)
    return tables


def _sample_note(document: Mapping[str, Any]) -> str:
    if document["n_stories"] == 1:
        return "One story gives no interval."
    note = f"95% intervals over {document['n_stories']} stories."
    return f"{note} {PAPERS_INTERVALS}" if document.get("protocol", PAPER) == PAPER else note
