"""A rule-based noun phrase chunker for English."""

import itertools
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from generators.cutout.vocabulary import meanings

Kind = Literal["people", "places", "things"]
_KINDS: tuple[Kind, ...] = ("people", "places", "things")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SPELLED = ("two", "three", "four", "five", "six", "seven", "eight", "nine")
NUMBERS = {word: n for n, spelled in enumerate(_SPELLED, start=2) for word in (spelled, str(n))}
_DETERMINERS = _words(
    "a an the this that these those his her their its my our your each every another some both no"
)
_FUNCTION_WORDS = _words(
    "aboard about above across after against along alongside amid among and around as at atop "
    "because before behind below beneath beside between beyond but by despite down during for "
    "from he here him how i if in inside into is are was were be been has have had it like near "
    "neither never nor not nothing of off on once one only onto or out outside over past she "
    "since so someone something still than them then there they though through throughout till to "
    "together toward towards under unlike until up upon we wearing what when where which while "
    "who whose with within without yet you everyone nobody meanwhile instead ten eleven twelve "
    "twenty thirty forty fifty hundred"
)
_CALENDAR = _words(
    "Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February March July August "
    "September October November December New Year Eve Day Christmas Easter"
)
_TOKEN = re.compile(
    r"（(?P<wide>[^）]*)）|\((?P<narrow>[^)]*)\)"
    r"|(?P<word>\w+(?:['-]\w+)*)|(?P<stop>[^\s\w'\"])"
)


@dataclass
class NounPhrase:
    #: The function words and punctuation just before it, such as `in` or `, not`.
    lead: list[str] = field(default_factory=list)
    determiner: str = ""
    #: In lower case, without names.
    words: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    #: The bracketed text that follows it.
    description: str = ""
    possessive: bool = False
    ends_with_name: bool = False

    @property
    def parts(self) -> list[str]:
        return [part for word in self.words for part in word.split("-")]

    @property
    def count(self) -> int | None:
        return next((NUMBERS[word] for word in self.words if word in NUMBERS), None)


@cache
def _lemmas(word: str) -> dict[str, tuple[str, ...]]:
    from lemminflect import getAllLemmas

    return dict(getAllLemmas(word))


def singular(word: str) -> str:
    irregular = {"people": "person", "men": "man", "women": "woman"}
    return irregular.get(word) or _lemmas(word).get("NOUN", (re.sub(r"(?<!s)s$", "", word),))[0]


def noun(word: str) -> tuple[Kind, str] | None:
    """Return the vocabulary table that knows this noun, and what it means there."""
    for form in (word, singular(word)):
        for table in _KINDS:
            if form in meanings(table):
                return table, meanings(table)[form]
    if compound := re.search(r"(?<=\w{3})(woman|man|keeper|master|maker|smith)$", word):
        return "people", meanings("people").get(compound[1], "anyone")
    return None


def is_plural(word: str) -> bool:
    in_vocabulary = any(word in meanings(table) for table in _KINDS)
    return not in_vocabulary and singular(word) != word


def _is_common(word: str) -> bool:
    """Return whether a sentence's capitalised first word is a common word, not a name."""
    if not word[1:].islower():
        return False
    first = word.lower().split("-")[0]
    halves = ((first[:cut], first[cut:]) for cut in range(4, len(first) - 3))
    return bool(
        first in _FUNCTION_WORDS | NUMBERS.keys() | meanings("colours").keys()
        or _lemmas(first)
        or noun(first)
        or any(_lemmas(start) and _lemmas(end) for start, end in halves)
    )


def _ends_phrase(word: str, phrase: NounPhrase, following: str) -> bool:
    """Return whether this word is a verb or an adverb, rather than more of the phrase."""
    if phrase.ends_with_name:
        return not (phrase.determiner and noun(word) and not is_plural(word))
    lemmas = _lemmas(word)
    if "VERB" not in lemmas:
        return list(lemmas) == ["ADV"] and bool(phrase.words and noun(phrase.words[-1]))
    has_object = following in _DETERMINERS | {"it", "him", "them"} or following[:1].isupper()
    if phrase.words and (is_plural(phrase.words[-1]) or (has_object and is_plural(word))):
        return True
    if not phrase.words:
        after_subject = phrase.lead[-1:] in (["and"], ["he"], ["she"], ["then"], ["to"])
        return not phrase.determiner and after_subject and not word.endswith(("ed", "ing"))
    if not noun(phrase.words[-1]):
        return False
    if not noun(word):
        return "NOUN" not in lemmas or word not in lemmas["NOUN"]
    # "The bell rings", but "two key rings" and "into the lantern rooms".
    is_subject = not (phrase.lead and phrase.lead[-1].isalpha() and phrase.lead[-1] != "and")
    expects_plural = phrase.count or phrase.determiner in ("these", "those")
    return is_plural(word) and is_subject and not expects_plural


def _name_starts_phrase(phrase: NounPhrase) -> bool:
    """Return whether a name starts a phrase of its own, as in "At the mill gate Ana waits"."""
    if phrase.ends_with_name or not phrase.words:
        return not phrase.names and phrase.determiner in ("that", "both")
    last = phrase.parts[-1]
    if entry := noun(last):
        return entry[0] == "places"
    may_qualify = "ADJ" in _lemmas(last) and phrase.determiner in ("", "the", "a", "an")
    is_colour = last in meanings("colours") or last in meanings("materials")
    return "NOUN" in _lemmas(last) and not (may_qualify or is_colour or "-" in phrase.words[-1])


@cache
def _compound_pattern() -> re.Pattern[str]:
    pairs = [word for table in ("things", "places") for word in meanings(table) if "_" in word]
    return re.compile(rf"\b(?:{'|'.join(pairs).replace('_', '[ -]')})", re.IGNORECASE)


def phrases(text: str) -> list[NounPhrase]:
    text = _compound_pattern().sub(
        lambda pair: re.sub("[ -]", "_", pair[0]), text.replace("’", "'")
    )
    tokens = list(_TOKEN.finditer(text))
    parsed = [NounPhrase()]

    def start_phrase() -> NounPhrase:
        if parsed[-1].words or parsed[-1].names or parsed[-1].determiner:
            parsed.append(NounPhrase())
        return parsed[-1]

    for position, token in enumerate(tokens):
        word = token["word"] or token["stop"]
        if word is None:
            parsed[-1].description = token["wide"] or token["narrow"] or ""
            start_phrase()
        elif word.lower() in _DETERMINERS:
            start_phrase().determiner = word.lower()
        elif token["stop"] or word.lower() in _FUNCTION_WORDS:
            start_phrase().lead.append(word.lower())
        elif word != "s":
            bare = word.removesuffix("'s")
            opens_sentence = position == 0 or tokens[position - 1][0] in ".!?“"
            following = tokens[position + 1][0] if position + 1 < len(tokens) else ""
            described = following.startswith(("（", "("))
            common = opens_sentence and _is_common(bare) and (not described or noun(bare.lower()))
            if bare[0].isupper() and not common and bare not in _CALENDAR:
                if _name_starts_phrase(parsed[-1]):
                    start_phrase()
                parsed[-1].names.append(bare)
                parsed[-1].ends_with_name = True
            elif not described and _ends_phrase(bare.lower(), parsed[-1], following):
                start_phrase().lead.append(bare.lower())
            else:
                parsed[-1].words.append(bare.lower())
                parsed[-1].ends_with_name = False
            if bare != word:
                parsed[-1].possessive = True
                start_phrase().determiner = "the"
    for previous, phrase in itertools.pairwise(parsed):
        if previous.possessive:
            phrase.lead = [*previous.lead, "'s"]
        elif phrase.lead == ["of"] and previous.words[-1:] in (["pair"], ["pairs"]):
            phrase.words.insert(0, str(previous.count or 2))
    return [phrase for phrase in parsed if phrase.words or phrase.names or phrase.lead]
