"""The cut-out world's judge: it compares the painter's report with the gold looks."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeVar

from generators.cutout.cast import implied_traits
from generators.cutout.layout import centres
from generators.cutout.looks import CutoutFigure, Look, fits
from generators.cutout.mentions import described_look
from memreel.common.errors import MemreelError
from stories.gold import Entity, Gold
from testbed import Run
from testbed.contracts import Box
from testbed.judge import FOLLOW_UPS, Answer, Candidate, Question, Subject, Verdict
from testbed.store.records import ShotRecord

Key = TypeVar("Key")


class ExactJudge:
    """Takes a figure that fits one of an entity's looks for that entity, in that state.

    It abstains where the painter makes the same of two looks.
    """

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
                any(entities == {candidate.entity_id} for _, entities in shown),
            )
            for candidate in question.roster
        }
        return Verdict(answers=answers)


def _painted(
    record: ShotRecord, box: Box | None = None, hidden: Sequence[Box] = ()
) -> list[CutoutFigure]:
    """Return a shot's figures and place, or the figures whose middle lies in a crop of it."""
    report = record.report["cutout"]
    figures = [CutoutFigure(figure["look"], figure["count"]) for figure in report["figures"]]
    if box or hidden:
        figures = [
            CutoutFigure(figure.look)
            for figure, x, y in centres(figures)
            if _holds(box or (0, 0, 1, 1), x, y) and not any(_holds(h, x, y) for h in hidden)
        ]
    return figures if box else [*figures, CutoutFigure(report["place"])]


def _holds(box: Box, x: float, y: float) -> bool:
    return box[0] < x < box[2] and box[1] < y < box[3]


@cache
def _traits(name: str, description: str, kind: str) -> Look:
    return described_look(name, description, kind == "character").traits


def _looks(entity: Entity) -> dict[str, Look]:
    """Return the traits of each of an entity's looks, by its description."""
    return {text: _traits(entity.name, text, entity.kind) for text in entity.looks.values()}


def _closest(figure: Look, looks: dict[Key, Look]) -> list[Key]:
    """Return the looks that fit, less those that another fitting look spells out more fully."""
    fitting = {key: look for key, look in looks.items() if fits(figure, look)}
    return [
        key
        for key, look in fitting.items()
        if not any(look.items() < other.items() for other in fitting.values())
    ]


def _alike(one: Look, other: Look) -> bool:
    """Return whether two looks differ only in what the painter fills in by itself."""
    return implied_traits(one) | dict(one) == implied_traits(other) | dict(other)


def _entities_of(figure: Look, gold: Gold) -> set[str]:
    """Return the entities that a figure may be."""
    looks = {
        (eid, text): look
        for eid, entity in gold.entities.items()
        for text, look in _looks(entity).items()
    }
    closest = [looks[key] for key in _closest(figure, looks)]
    return {eid for (eid, _), look in looks.items() if any(_alike(look, c) for c in closest)}


def _is_look_clear(figure: Look, entity: Entity) -> bool:
    looks = _looks(entity)
    shown = _closest(figure, looks)
    return len(shown) == 1 and not any(_hides(entity, shown[0], o) for o in looks.keys() - shown)


def _hides(entity: Entity, shown: str, other: str) -> bool:
    """Return whether the painter, asked for the other look, may well have painted the one shown."""
    looks, order = _looks(entity), [entity.first_look, *entity.looks.values()]
    # A change that adds nothing that the painter knows leaves the figure as it was.
    is_unpainted = order.index(other) > order.index(shown) and fits(looks[shown], looks[other])
    return is_unpainted or _alike(looks[shown], looks[other])


def _answer(
    candidate: Candidate, entity: Entity, figures: Sequence[CutoutFigure], is_sure: bool
) -> Answer:
    if not figures:
        return Answer(present=False)
    if not is_sure:
        return Answer(skipped=FOLLOW_UPS)
    looks = [text for figure in figures for text in _closest(figure.look, _looks(entity))]
    options = (i for i, option in enumerate(candidate.look_options) if option in looks)
    state = "changed" if candidate.expected_look in looks else "default"
    answer = {
        "present": True,
        "count": sum(figure.count for figure in figures) if candidate.ask_count else None,
        "instance_match": candidate.entity_id if candidate.feature else None,
    }
    if not all(_is_look_clear(figure.look, entity) for figure in figures):
        return Answer.model_validate(answer | {"skipped": ("state",)})
    return Answer.model_validate(
        answer | {"state": state if candidate.expected_look else None, "look": next(options, None)}
    )


def confusions(gold: Gold) -> Iterator[str]:
    """Name the entities and states on which the judge abstains, as they look the same here."""
    looks = [
        (entity, label, text, _looks(entity)[text])
        for entity in gold.entities.values()
        for label, text in entity.looks.items()
    ]
    for (one, state, text, look), (
        other,
        other_state,
        other_text,
        other_look,
    ) in itertools.combinations(looks, 2):
        if one is other and (_hides(one, text, other_text) or _hides(one, other_text, text)):
            yield f"the states {state} and {other_state} of {one.name}"
        elif one is not other and _alike(look, other_look):
            yield f"{one.name} and {other.name}"
