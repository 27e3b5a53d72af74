"""The cut-out world's judge: it compares the painter's report with the gold looks."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache

from generators.cutout.looks import Figure, Look, fits
from generators.cutout.mentions import described_look
from generators.cutout.staging import centres
from stories.errors import MemreelError
from stories.gold import Entity, Gold
from testbed import Run
from testbed.contracts import Box
from testbed.judging import Answer, Candidate, Question, Subject, Verdict
from testbed.store.records import ShotRecord


class ExactJudge:
    """Takes a figure that fits one of an entity's looks for that entity, in that state."""

    name = "exact"

    def check(self, runs: Sequence[Run]) -> None:
        for run in runs:
            painted = all("cutout" in record.report for record in run.records)
            # Another video model could lose what the painter put in the keyframe.
            if not painted or not run.manifest.declared.keeps_keyframe:
                raise MemreelError(
                    f"judge=exact reads only the cut-out painter's runs with video=pan, and {run} "
                    f"was made by {run.manifest.generator}. Use judge=vlm or judge=siglip."
                )

    def look_up(self, question: Question, run: Run, subject: Subject) -> Verdict | None:
        gold, record = run.story.gold, run.records[subject.shot]
        if gold is None:
            return None
        figures = _painted(record)
        if subject.reference is not None:
            reference = record.references[subject.reference]
            if reference.derived:
                # Nothing is on record about a picture that a memory made.
                return Verdict()
            figures = _painted(run.records[reference.shot], reference.box, reference.hide)
        shown = [(figure, _entities_of(figure.look, gold)) for figure in figures]
        answers = {
            candidate.entity_id: _answer(
                candidate,
                gold.entities[candidate.entity_id],
                [figure for figure, entities in shown if candidate.entity_id in entities],
            )
            for candidate in question.roster
        }
        return Verdict(answers=answers)


def _painted(
    record: ShotRecord, box: Box | None = None, hidden: Sequence[Box] = ()
) -> list[Figure]:
    """Return a shot's figures and place, or the figures whose middle lies in a crop of it."""
    report = record.report["cutout"]
    figures = [Figure(figure["look"], figure["count"]) for figure in report["figures"]]
    if box or hidden:
        figures = [
            Figure(figure.look)
            for figure, x, y in centres(figures)
            if _holds(box or (0, 0, 1, 1), x, y) and not any(_holds(h, x, y) for h in hidden)
        ]
    return figures if box else [*figures, Figure(report["place"])]


def _holds(box: Box, x: float, y: float) -> bool:
    return box[0] < x < box[2] and box[1] < y < box[3]


@cache
def _traits(name: str, description: str, kind: str) -> Look:
    return described_look(name, description, kind == "character").traits


def _looks(entity: Entity) -> dict[str, Look]:
    """Return the traits of each of an entity's looks, by its description."""
    return {text: _traits(entity.name, text, entity.kind) for text in entity.looks.values()}


def _closest(figure: Look, looks: dict[str, Look]) -> list[str]:
    """Return the looks that fit, less those that another fitting look spells out more fully."""
    fitting = {key: look for key, look in looks.items() if fits(figure, look)}
    return [
        key
        for key, look in fitting.items()
        if not any(look.items() < other.items() for other in fitting.values())
    ]


def _entities_of(figure: Look, gold: Gold) -> set[str]:
    looks = {
        f"{eid}\0{text}": look
        for eid, entity in gold.entities.items()
        for text, look in _looks(entity).items()
    }
    return {key.partition("\0")[0] for key in _closest(figure, looks)}


def _answer(candidate: Candidate, entity: Entity, figures: Sequence[Figure]) -> Answer:
    if not figures:
        return Answer(present=False)
    looks = [text for figure in figures for text in _closest(figure.look, _looks(entity))]
    options = (i for i, option in enumerate(candidate.look_options) if option in looks)
    state = "changed" if candidate.expected_look in looks else "default"
    return Answer.model_validate(
        {
            "present": True,
            "state": state if candidate.expected_look else None,
            "look": next(options, None),
            "count": sum(figure.count for figure in figures) if candidate.ask_count else None,
            "instance_match": candidate.entity_id if candidate.feature else None,
        }
    )


def confusions(gold: Gold) -> Iterator[str]:
    """Name the entities and states that look the same in the cut-out world."""
    looks = [
        (entity, label, _looks(entity)[text])
        for entity in gold.entities.values()
        for label, text in entity.looks.items()
    ]
    for (one, state, look), (other, other_state, other_look) in itertools.combinations(looks, 2):
        if look == other_look and one is other:
            yield f"the states {state} and {other_state} of {one.name}"
        elif look == other_look:
            yield f"{one.name} and {other.name}"
