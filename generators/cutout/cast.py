"""Decide who is painted: from the prompt first, then the references, then the seed."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from generators.cutout.backdrops import settings
from generators.cutout.looks import (
    COLOURS,
    MAX_COUNT,
    PERSON,
    PUPPET_FORMS,
    CutoutFigure,
    CutoutScene,
    Look,
    dice,
    fits,
)
from generators.cutout.mentions import PromptMention, mentions
from generators.cutout.props import natural_colour
from generators.cutout.vocabulary import SKINS, glyphs

MAX_FIGURES = 6
_HAIR = ("black", "brown", "yellow", "orange", "grey", "white")
# What a description implies by saying nothing, and so no evidence of who is meant.
_IMPLIED = {("pose", "standing"), ("mark", "none")}

Origin = Literal["description", "reference", "stale reference", "invention", "tag-along"]


@dataclass(frozen=True)
class Role:
    figure: CutoutFigure
    origin: Origin
    #: The rank of the reference that it came from.
    reference: int | None = None


@dataclass
class Casting:
    """One shot's decisions. Each rolls its own dice, so conditions differ by references alone."""

    prompt: str
    scenes: Sequence[CutoutScene]
    seed: int
    tag_along: float
    stale_look: float
    _unclaimed: list[tuple[int, CutoutFigure]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._mentions = mentions(self.prompt)
        for rank, scene in enumerate(self.scenes):
            known = [figure.look for _, figure in self._unclaimed]
            self._unclaimed += [(rank, f) for f in scene.figures if f.look not in known]

    def roles(self) -> list[Role]:
        wanted = [mention for mention in self._mentions if mention.kind != "places"]
        # When the stage is full, described figures come first, then people.
        kept = sorted(wanted, key=lambda m: (not m.described, m.kind != "people"))[:MAX_FIGURES]
        # Whoever is known best chooses first; a full description needs no reference at all.
        order = sorted(kept, key=lambda m: (m.described, -len(m.traits)))
        cast = {id(m): self._role(m) for m in self._described_reserve_theirs(order)}
        roles = [cast[id(mention)] for mention in wanted if id(mention) in cast]
        for rank, figure in self._unclaimed:
            if self._dice("tag-along", sorted(figure.look.items())).random() < self.tag_along:
                roles.append(Role(figure, "tag-along", rank))
        return roles[:MAX_FIGURES]

    def place(self) -> Look:
        places = [mention for mention in self._mentions if mention.kind == "places"]
        asked = max(places, key=lambda mention: mention.described).traits if places else {}
        for scene in self.scenes:
            if scene.place and asked.get("setting") in (None, scene.place["setting"]):
                return {**scene.place, **asked}
        roll = self._dice("place")
        return {"setting": roll.choice(settings()), "colour": roll.choice(COLOURS), **asked}

    def _described_reserve_theirs(self, order: Sequence[PromptMention]) -> list[PromptMention]:
        """Put first the described figures that a reference shows, before a bare name takes one."""

        def is_shown(mention: PromptMention) -> bool:
            return mention.described and any(
                _likeness(figure.look, mention) >= 0.5 for _, figure in self._unclaimed
            )

        return sorted(order, key=lambda mention: not is_shown(mention))

    def _role(self, mention: PromptMention) -> Role:
        ranked = sorted(self._unclaimed, key=lambda entry: -_likeness(entry[1].look, mention))
        likeness = _likeness(ranked[0][1].look, mention) if ranked else -1
        roll = self._dice("stale", mention.label).random()
        if mention.described and likeness >= 0 and roll < self.stale_look:
            rank, figure = self._claim(ranked[0])
            if not fits(figure.look, mention.traits):
                return Role(CutoutFigure(figure.look, mention.count or 1), "stale reference", rank)
            return Role(CutoutFigure(figure.look, mention.count or 1), "reference", rank)
        if likeness >= 0.5:
            rank, figure = self._claim(ranked[0])
            count = mention.count or figure.count
            return Role(self._completed(mention, figure.look, count), "reference", rank)
        count = mention.count or self._dice("count", mention.label).randint(2, 4)
        figure = self._completed(mention, {}, count)
        return Role(figure, "description" if mention.described else "invention")

    def _claim(self, entry: tuple[int, CutoutFigure]) -> tuple[int, CutoutFigure]:
        self._unclaimed.remove(entry)
        return entry

    def _completed(self, mention: PromptMention, borrowed: Look, count: int) -> CutoutFigure:
        roll = self._dice("invent", mention.label)
        known = {**borrowed, **mention.traits}
        invent = _invent_person if mention.kind == "people" else _invent_thing
        look = invent(roll, known, mention.described) | known
        if look.get("headwear") == "none":
            look.pop("headwear_colour", None)
        return CutoutFigure(look, min(count, 3 if mention.kind == "people" else MAX_COUNT))

    def _dice(self, *purpose: object) -> random.Random:
        return dice(self.seed, self.prompt, *purpose)


def _likeness(look: Look, mention: PromptMention) -> float:
    """Return the share of the mention's traits that a figure has; below 0 if it cannot be meant."""
    wanted = dict(mention.traits)
    if (look["shape"] == PERSON) != (mention.kind == "people"):
        return -1
    if any(wanted.pop(trait, look.get(trait)) != look.get(trait) for trait in ("shape", "sex")):
        return -1
    agreed = [look.get(t) == value for t, value in wanted.items() if (t, value) not in _IMPLIED]
    return sum(agreed) / len(agreed) if agreed else 0.5


def implied_traits(look: Look) -> dict[str, str]:
    """Return what the painter always makes of the traits that a description leaves open."""
    if look.get("shape") == PERSON:
        drawn = ("sex",) if look.get("sex") == "man" else ("sex", "hairstyle")
        return {trait: values[0] for trait, values in PUPPET_FORMS.items() if trait not in drawn}
    return {"colour": natural_colour(look["shape"])} if "shape" in look else {}


def _invent_person(roll: random.Random, known: Look, described: bool) -> dict[str, str]:
    look = {trait: values[0] for trait, values in PUPPET_FORMS.items()}
    sex = roll.choice(PUPPET_FORMS["sex"])
    look |= {
        "sex": "man" if known.get("beard") == "yes" else known.get("sex", sex),
        "colour": roll.choice(COLOURS),
        "headwear_colour": roll.choice(COLOURS),
        "hair": roll.choice(_HAIR[:4]),
        "skin": roll.choice(list(SKINS)),
    }
    if look["sex"] == "woman":
        look["hairstyle"] = roll.choice(("long", "bun", "braid"))
    if not described:
        look["cut"] = roll.choice(PUPPET_FORMS["cut"])
        look["hair"] = roll.choice(_HAIR)
        look["headwear"] = roll.choice(("none", "none", "none", "cap", "hat", "headscarf"))
    return look


def _invent_thing(roll: random.Random, known: Look, described: bool) -> dict[str, str]:
    shape, colour = known.get("shape", roll.choice(list(glyphs()))), roll.choice(COLOURS)
    return {
        "shape": shape,
        "mark": "none",
        "colour": natural_colour(shape) if described else colour,
    }
