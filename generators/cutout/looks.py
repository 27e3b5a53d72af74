"""A look is a set of traits. A description fixes some of them; a painted figure has them all."""

import hashlib
import random
from collections.abc import Mapping
from dataclasses import dataclass

from generators.cutout.vocabulary import PALETTE

Look = Mapping[str, str]

PERSON = "person"
#: The traits that change a puppet's outline. The first value of each is the plainest.
PUPPET_FORMS = {
    "pose": ("standing", "lying"),
    "age": ("adult", "child"),
    "headwear": ("none", "cap", "hat", "headscarf", "helmet", "crown"),
    "sex": ("man", "woman"),
    "cut": ("jacket", "apron", "cape", "robe"),
    "hairstyle": ("short", "long", "bun", "braid", "bald"),
    "cane": ("no", "yes"),
    "beard": ("no", "yes"),
    "glasses": ("no", "yes"),
}
MARKS = ("none", "cracked", "stained", "patched", "toppled")
COLOURS = tuple(PALETTE)
MAX_COUNT = 9


@dataclass(frozen=True)
class CutoutFigure:
    """A person or thing, or several alike."""

    look: Look
    count: int = 1


@dataclass(frozen=True)
class CutoutScene:
    """What a picture shows. A place's look has a `setting` and a `colour`."""

    figures: tuple[CutoutFigure, ...]
    place: Look | None


def fits(figure: Look, required: Look) -> bool:
    return all(figure.get(trait) == value for trait, value in required.items())


def seeded_rng(*key: object) -> random.Random:
    """Return an RNG seeded by `key`, so that each decision's draws are independent."""
    return random.Random(hashlib.sha256(repr(key).encode()).digest())
