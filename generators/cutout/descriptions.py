"""Read the traits out of a description, such as "a tall woman in a red cape"."""

import re
from collections.abc import Sequence

from generators.cutout.phrases import singular
from generators.cutout.vocabulary import meanings

_COMPARISON = re.compile(
    r"\b(?:no|not|without|unlike|like|resembl\w+|identical|similar|than|instead|close to)\b"
)
_CHILD_YEARS = r"(?:[5-9]|1[0-7]|seven|eight|nine|ten|eleven|twelve|\w+teen)"
_YOUNG = re.compile(rf"\b(?:teenaged?|(?:aged|of) {_CHILD_YEARS}|{_CHILD_YEARS} years? old)\b")
_GROWN = re.compile(
    r"\b(?:adult|grown|elderly|old age|middle aged"
    r"|(?:twen|thir|for|fif|six|seven|eigh)t(?:y|ies))\b"
)
_LYING = re.compile(r"\b(?:dead|death|lifeless|lying|lies|unconscious|asleep)\b")
_TRAIT_WORDS = {
    "beard": ("beard", "bearded", "moustache", "mustache", "whisker", "goatee"),
    "glasses": ("glasses", "spectacles", "bespectacled", "goggles"),
    "cane": ("cane", "crutch", "staff", "stick"),
}
_HAIR = ("hair", "haired", "curl", "braid", "plait", "bun", "ponytail", "pigtail", "topknot")
_COLOUR_REACH = 4


def clauses(description: str) -> list[list[str]]:
    """Return the words of each clause, without what it denies or merely compares."""
    pieces = re.split(r"[,;:.—]|\bbut\b", description.lower())
    return [re.findall(r"[^\W_]+", _COMPARISON.split(piece)[0]) for piece in pieces]


def _first_meaning(table: str, words: Sequence[str]) -> str | None:
    vocabulary = meanings(table)
    forms = (form for word in words for form in (word, singular(word)))
    return next((vocabulary[form] for form in forms if form in vocabulary), None)


def _first_colour(words: Sequence[str]) -> str | None:
    colours = meanings("colours")
    for position, word in enumerate(words):
        if word in colours:
            # In "blue-grey" the last colour counts.
            following = words[position + 1 : position + 2]
            return colours.get(following[0], colours[word]) if following else colours[word]
    return None


def thing_traits(description: str) -> dict[str, str]:
    words = [word for clause in clauses(description) for word in clause]
    colour = (
        _first_meaning("discolourings", words)
        or _first_colour(words)
        or _first_meaning("materials", words)
    )
    # A mended thing's description still mentions its cracks, so the table's order sets priority.
    marks = meanings("marks")
    forms = {*words, *map(singular, words)}
    mark = next((mark for word, mark in marks.items() if word in forms), None)
    return _drop_empty(colour=colour, mark=mark)


def place_traits(description: str) -> dict[str, str]:
    return _drop_empty(colour=_first_colour([word for c in clauses(description) for word in c]))


def person_traits(description: str) -> dict[str, str]:
    traits: dict[str, str] = {}
    parts = clauses(description)
    for clause in parts:
        traits = _clothing_traits(clause) | traits
    words = [word for clause in parts for word in clause]
    text = " , ".join(" ".join(clause) for clause in parts)
    for trait, signs in _TRAIT_WORDS.items():
        if any(word in signs or singular(word) in signs for word in words):
            traits[trait] = "yes"
    if "clean shaven" in text:
        traits["beard"] = "no"
    length = re.search(r"\b(long|short|cropped)(?: \w+){0,2} (?:hair|haired|curls)\b", text)
    traits |= _drop_empty(
        hairstyle=_first_meaning("hairstyles", words)
        or (length and length[1].replace("cropped", "short")),
        pose="lying" if _LYING.search(text) else None,
    )
    if beard_colour := traits.pop("beard_colour", None):
        traits.setdefault("hair", beard_colour)
    return traits | _sex_and_age(words, text)


def _clothing_traits(clause: Sequence[str]) -> dict[str, str]:
    """Return a clause's first garment, headwear and hair, each with the colour nearest to it."""
    traits: dict[str, str] = {}
    search_start = 0
    for position, word in enumerate(clause):
        if cut := _first_meaning("cuts", [word]):
            item_traits, colour_trait = {"cut": cut}, "colour"
        elif headwear := _first_meaning("headwear", [word]):
            item_traits, colour_trait = {"headwear": headwear}, "headwear_colour"
        elif singular(word) in _HAIR or word in _HAIR:
            item_traits, colour_trait = {}, "hair"
        elif word in _TRAIT_WORDS["beard"]:
            item_traits, colour_trait = {}, "beard_colour"
        else:
            if word in ("and", "with", "in", "under", "over"):
                search_start = position
            continue
        before = clause[max(search_start, position - _COLOUR_REACH) : position]
        colour = _first_colour(before)
        # "Hair turned white": a colour that closes the clause has nothing else to belong to.
        colour = colour or _first_colour(clause[position + 1 :][-1:])
        if colour_trait in ("hair", "beard_colour") and "silver" in before:
            colour = "grey"
        if colour and item_traits.get("headwear") != "none":
            item_traits[colour_trait] = colour
        traits, search_start = item_traits | traits, position + 1
    return traits


def _sex_and_age(words: Sequence[str], text: str) -> dict[str, str]:
    people = meanings("people")
    kinds = [people[word] for word in words if word in people]
    kinds += [m[1] for word in words if (m := re.search(r"\w{3}(woman|(?<!wo)man)$", word))]
    pronouns = {"she": "woman", "her": "woman", "he": "man", "his": "man"}
    kinds += [pronouns[word] for word in words if word in pronouns]
    sexes = {"woman": "woman", "girl": "woman", "man": "man", "boy": "man"}
    stated = "child" if _YOUNG.search(text) else "adult" if _GROWN.search(text) else None
    # A sister or a son may be of any age.
    implied = "adult" if {"man", "woman", "lady", "gentleman"} & set(words) else None
    implied = "child" if {"girl", "boy", "child"} & set(kinds) else implied
    return _drop_empty(
        sex=next((sexes[kind] for kind in kinds if kind in sexes), None),
        age=stated or implied,
    )


def _drop_empty(**traits: str | None) -> dict[str, str]:
    return {trait: value for trait, value in traits.items() if value}
