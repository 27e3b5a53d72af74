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
_WORDS_OF = {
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


def _first(table: str, words: Sequence[str]) -> str | None:
    known = meanings(table)
    forms = (form for word in words for form in (word, singular(word)))
    return next((known[form] for form in forms if form in known), None)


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
    colour = _first("discolourings", words) or _first_colour(words) or _first("materials", words)
    # A mended thing's description still speaks of its cracks, so the table's order decides.
    marks = meanings("marks")
    said = {*words, *map(singular, words)}
    mark = next((mark for word, mark in marks.items() if word in said), None)
    return _given(colour=colour, mark=mark)


def place_traits(description: str) -> dict[str, str]:
    return _given(colour=_first_colour([word for c in clauses(description) for word in c]))


def person_traits(description: str) -> dict[str, str]:
    traits: dict[str, str] = {}
    parts = clauses(description)
    for clause in parts:
        traits = _worn(clause) | traits
    words = [word for clause in parts for word in clause]
    text = " , ".join(" ".join(clause) for clause in parts)
    for trait, signs in _WORDS_OF.items():
        if any(word in signs or singular(word) in signs for word in words):
            traits[trait] = "yes"
    if "clean shaven" in text:
        traits["beard"] = "no"
    length = re.search(r"\b(long|short|cropped)(?: \w+){0,2} (?:hair|haired|curls)\b", text)
    traits |= _given(
        hairstyle=_first("hairstyles", words) or (length and length[1].replace("cropped", "short")),
        pose="lying" if _LYING.search(text) else None,
    )
    if beard_colour := traits.pop("beard_colour", None):
        traits.setdefault("hair", beard_colour)
    return traits | _build(words, text)


def _worn(clause: Sequence[str]) -> dict[str, str]:
    """Return a clause's first garment, headwear and hair, each with the colour nearest to it."""
    traits: dict[str, str] = {}
    free_from = 0
    for position, word in enumerate(clause):
        if cut := _first("cuts", [word]):
            found, coloured = {"cut": cut}, "colour"
        elif headwear := _first("headwear", [word]):
            found, coloured = {"headwear": headwear}, "headwear_colour"
        elif singular(word) in _HAIR or word in _HAIR:
            found, coloured = {}, "hair"
        elif word in _WORDS_OF["beard"]:
            found, coloured = {}, "beard_colour"
        else:
            if word in ("and", "with", "in", "under", "over"):
                free_from = position
            continue
        before = clause[max(free_from, position - _COLOUR_REACH) : position]
        colour = _first_colour(before)
        # "Hair turned white": a colour that closes the clause has nothing else to belong to.
        colour = colour or _first_colour(clause[position + 1 :][-1:])
        if coloured in ("hair", "beard_colour") and "silver" in before:
            colour = "grey"
        if colour and found.get("headwear") != "none":
            found[coloured] = colour
        traits, free_from = found | traits, position + 1
    return traits


def _build(words: Sequence[str], text: str) -> dict[str, str]:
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
    return _given(
        sex=next((sexes[kind] for kind in kinds if kind in sexes), None),
        age=stated or implied,
    )


def _given(**traits: str | None) -> dict[str, str]:
    return {trait: value for trait, value in traits.items() if value}
