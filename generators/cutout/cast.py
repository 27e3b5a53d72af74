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
    fits,
    seeded_rng,
)
from generators.cutout.mentions import PromptMention, mentions
from generators.cutout.props import natural_colour
from generators.cutout.vocabulary import SKINS, glyphs

MAX_FIGURES = 6
_HAIR = ("black", "brown", "yellow", "orange", "grey", "white")
# Default traits that a description implies by omission, so they do not help matching.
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
    """Casts one shot. Each decision has its own RNG, so conditions differ only by references."""

    prompt: str
    scenes: Sequence[CutoutScene]
    seed: int
    tag_along: float
    stale_look: float
    _unclaimed: list[tuple[int, CutoutFigure]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._mentions = mentions(self.prompt)
        for rank, scene in enumerate(self.scenes):
            seen_looks = [figure.look for _, figure in self._unclaimed]
            self._unclaimed += [(rank, f) for f in scene.figures if f.look not in seen_looks]

    def roles(self) -> list[Role]:
        requested = [mention for mention in self._mentions if mention.kind != "places"]
        # When the stage is full, described figures come first, then people.
        selected = sorted(requested, key=lambda m: (not m.described, m.kind != "people"))[
            :MAX_FIGURES
        ]
        # Mentions with more traits choose first. Described ones go last: they need no reference.
        order = sorted(selected, key=lambda m: (m.described, -len(m.traits)))
        cast = {id(m): self._assign_role(m) for m in self._prioritise_matched(order)}
        roles = [cast[id(mention)] for mention in requested if id(mention) in cast]
        for rank, figure in self._unclaimed:
            if self._rng("tag-along", sorted(figure.look.items())).random() < self.tag_along:
                roles.append(Role(figure, "tag-along", rank))
        return roles[:MAX_FIGURES]

    def place(self) -> Look:
        places = [mention for mention in self._mentions if mention.kind == "places"]
        requested = max(places, key=lambda mention: mention.described).traits if places else {}
        for scene in self.scenes:
            if scene.place and requested.get("setting") in (None, scene.place["setting"]):
                return {**scene.place, **requested}
        rng = self._rng("place")
        return {"setting": rng.choice(settings()), "colour": rng.choice(COLOURS), **requested}

    def _prioritise_matched(self, order: Sequence[PromptMention]) -> list[PromptMention]:
        """Move described mentions that match a reference first, so no bare name claims it."""

        def is_shown(mention: PromptMention) -> bool:
            return mention.described and any(
                _similarity(figure.look, mention) >= 0.5 for _, figure in self._unclaimed
            )

        return sorted(order, key=lambda mention: not is_shown(mention))

    def _assign_role(self, mention: PromptMention) -> Role:
        ranked = sorted(self._unclaimed, key=lambda entry: -_similarity(entry[1].look, mention))
        similarity = _similarity(ranked[0][1].look, mention) if ranked else -1
        draw = self._rng("stale", mention.label).random()
        if mention.described and similarity >= 0 and draw < self.stale_look:
            rank, figure = self._claim(ranked[0])
            if not fits(figure.look, mention.traits):
                return Role(CutoutFigure(figure.look, mention.count or 1), "stale reference", rank)
            return Role(CutoutFigure(figure.look, mention.count or 1), "reference", rank)
        if similarity >= 0.5:
            rank, figure = self._claim(ranked[0])
            count = mention.count or figure.count
            return Role(self._complete_figure(mention, figure.look, count), "reference", rank)
        count = mention.count or self._rng("count", mention.label).randint(2, 4)
        figure = self._complete_figure(mention, {}, count)
        return Role(figure, "description" if mention.described else "invention")

    def _claim(self, entry: tuple[int, CutoutFigure]) -> tuple[int, CutoutFigure]:
        self._unclaimed.remove(entry)
        return entry

    def _complete_figure(
        self, mention: PromptMention, reference_look: Look, count: int
    ) -> CutoutFigure:
        rng = self._rng("invent", mention.label)
        traits = {**reference_look, **mention.traits}
        invent = _invent_person if mention.kind == "people" else _invent_thing
        look = invent(rng, traits, mention.described) | traits
        if look.get("headwear") == "none":
            look.pop("headwear_colour", None)
        return CutoutFigure(look, min(count, 3 if mention.kind == "people" else MAX_COUNT))

    def _rng(self, *purpose: object) -> random.Random:
        return seeded_rng(self.seed, self.prompt, *purpose)


def _similarity(look: Look, mention: PromptMention) -> float:
    """Return the fraction of the mention's traits that a figure has, or -1 if incompatible."""
    traits = dict(mention.traits)
    if (look["shape"] == PERSON) != (mention.kind == "people"):
        return -1
    if any(traits.pop(trait, look.get(trait)) != look.get(trait) for trait in ("shape", "sex")):
        return -1
    matches = [look.get(t) == value for t, value in traits.items() if (t, value) not in _IMPLIED]
    return sum(matches) / len(matches) if matches else 0.5


def implied_traits(look: Look) -> dict[str, str]:
    """Return the painter's fixed defaults for the traits that a description omits."""
    if look.get("shape") == PERSON:
        randomised = ("sex",) if look.get("sex") == "man" else ("sex", "hairstyle")
        return {
            trait: values[0] for trait, values in PUPPET_FORMS.items() if trait not in randomised
        }
    return {"colour": natural_colour(look["shape"])} if "shape" in look else {}


def _invent_person(rng: random.Random, traits: Look, described: bool) -> dict[str, str]:
    look = {trait: values[0] for trait, values in PUPPET_FORMS.items()}
    sex = rng.choice(PUPPET_FORMS["sex"])
    look |= {
        "sex": "man" if traits.get("beard") == "yes" else traits.get("sex", sex),
        "colour": rng.choice(COLOURS),
        "headwear_colour": rng.choice(COLOURS),
        "hair": rng.choice(_HAIR[:4]),
        "skin": rng.choice(list(SKINS)),
    }
    if look["sex"] == "woman":
        look["hairstyle"] = rng.choice(("long", "bun", "braid"))
    if not described:
        look["cut"] = rng.choice(PUPPET_FORMS["cut"])
        look["hair"] = rng.choice(_HAIR)
        look["headwear"] = rng.choice(("none", "none", "none", "cap", "hat", "headscarf"))
    return look


def _invent_thing(rng: random.Random, traits: Look, described: bool) -> dict[str, str]:
    shape, colour = traits.get("shape", rng.choice(list(glyphs()))), rng.choice(COLOURS)
    return {
        "shape": shape,
        "mark": "none",
        "colour": natural_colour(shape) if described else colour,
    }
