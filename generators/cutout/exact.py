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

Key = TypeVar("Key")


class ExactJudge:
    """Identifies a figure as an entity, in a given state, if it fits that look.

    It abstains when the painter renders two looks identically.
    """

    name = "exact"

    def check(self, runs: Sequence[Run]) -> None:
        for run in runs:
            painted = all("cutout" in r.report or r.continues_from for r in run.records)
            # Another video model could lose what the painter put in the keyframe.
            if not painted or not run.manifest.declared.keeps_keyframe:
                raise MemreelError(
                    f"judge=exact reads only the cut-out painter's runs with video=pan, and {run} "
                    f"was made by {run.manifest.generator}. Use judge=vlm or local_vlm."
                )

    def look_up(self, question: Question, run: Run, subject: Subject) -> Verdict | None:
        gold, record = run.story.gold, run.records[subject.shot]
        if gold is None:
            return None
        figures = _painted_figures(run, subject.shot)
        if subject.reference is not None:
            reference = record.references[subject.reference]
            if reference.derived:
                # An image that a memory made has no painter's report.
                return Verdict()
            figures = _painted_figures(run, reference.shot, reference.box, reference.hide)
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


def _painted_figures(
    run: Run, shot: int, box: Box | None = None, hidden: Sequence[Box] = ()
) -> list[CutoutFigure]:
    """Return a shot's figures and place, or the figures whose centre lies in a crop."""
    while run.records[shot].continues_from:
        shot -= 1
    report = run.records[shot].report["cutout"]
    figures = [CutoutFigure(figure["look"], figure["count"]) for figure in report["figures"]]
    if box or hidden:
        figures = [
            CutoutFigure(figure.look)
            for figure, x, y in centres(figures)
            if _contains(box or (0, 0, 1, 1), x, y) and not any(_contains(h, x, y) for h in hidden)
        ]
    return figures if box else [*figures, CutoutFigure(report["place"])]


def _contains(box: Box, x: float, y: float) -> bool:
    return box[0] < x < box[2] and box[1] < y < box[3]


@cache
def _traits(name: str, description: str, kind: str) -> Look:
    return described_look(name, description, kind == "character").traits


def _looks(entity: Entity) -> dict[str, Look]:
    """Return the traits of each of an entity's looks, by its description."""
    return {text: _traits(entity.name, text, entity.kind) for text in entity.looks.values()}


def _best_matches(figure: Look, looks: dict[Key, Look]) -> list[Key]:
    """Return the looks that fit, except those that a more specific fitting look contains."""
    fitting = {key: look for key, look in looks.items() if fits(figure, look)}
    return [
        key
        for key, look in fitting.items()
        if not any(look.items() < other.items() for other in fitting.values())
    ]


def _are_equivalent(one: Look, other: Look) -> bool:
    """Return whether two looks are equal once the painter's defaults are filled in."""
    return implied_traits(one) | dict(one) == implied_traits(other) | dict(other)


def _entities_of(figure: Look, gold: Gold) -> set[str]:
    """Return the entities that a figure may be."""
    looks = {
        (eid, text): look
        for eid, entity in gold.entities.items()
        for text, look in _looks(entity).items()
    }
    closest = [looks[key] for key in _best_matches(figure, looks)]
    return {
        eid for (eid, _), look in looks.items() if any(_are_equivalent(look, c) for c in closest)
    }


def _is_look_unambiguous(figure: Look, entity: Entity) -> bool:
    looks = _looks(entity)
    shown = _best_matches(figure, looks)
    return len(shown) == 1 and not any(
        _is_confusable(entity, shown[0], o) for o in looks.keys() - shown
    )


def _is_confusable(entity: Entity, shown: str, other: str) -> bool:
    """Return whether a request for the `other` look could have produced the `shown` one."""
    looks, order = _looks(entity), [entity.first_look, *entity.looks.values()]
    # A change with no trait in the painter's vocabulary leaves the figure as it was.
    is_unpainted = order.index(other) > order.index(shown) and fits(looks[shown], looks[other])
    return is_unpainted or _are_equivalent(looks[shown], looks[other])


def _answer(
    candidate: Candidate, entity: Entity, figures: Sequence[CutoutFigure], is_unambiguous: bool
) -> Answer:
    if not figures:
        return Answer(present=False)
    if not is_unambiguous:
        return Answer(skipped=FOLLOW_UPS)
    looks = [text for figure in figures for text in _best_matches(figure.look, _looks(entity))]
    options = (i for i, option in enumerate(candidate.look_options) if option in looks)
    state = "changed" if candidate.expected_look in looks else "default"
    answer = {
        "present": True,
        "count": sum(figure.count for figure in figures) if candidate.ask_count else None,
        "instance_match": candidate.entity_id if candidate.feature else None,
    }
    if not all(_is_look_unambiguous(figure.look, entity) for figure in figures):
        return Answer.model_validate(answer | {"skipped": ("state",)})
    return Answer.model_validate(
        answer | {"state": state if candidate.expected_look else None, "look": next(options, None)}
    )


def confusions(gold: Gold) -> Iterator[str]:
    """Yield the entities and states that the painter renders alike, so the judge abstains."""
    looks = [
        (entity, label, text, _looks(entity)[text])
        for entity in gold.entities.values()
        for label, text in entity.looks.items()
    ]
    for first, second in itertools.combinations(looks, 2):
        one, state, text, look = first
        other, other_state, other_text, other_look = second
        if one is other and (
            _is_confusable(one, text, other_text) or _is_confusable(one, other_text, text)
        ):
            yield f"the states {state} and {other_state} of {one.name}"
        elif one is not other and _are_equivalent(look, other_look):
            yield f"{one.name} and {other.name}"
