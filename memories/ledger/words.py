"""English words, and the lists in `words.yaml`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

from testbed import normalized

_TOKEN = re.compile(r"（([^）]*)）|\(([^)]*)\)|('s\b|(?<=s)'(?!\w)|\w+(?:-\w+)*|[^\s\w'\"“”])")
_QUOTE = re.compile(r"\"[^\"]*\"|“[^”]*”|(?<!\w)'[^']+'(?!\w)")
# A line such as "Ada: a woman in red", above the action.
_CARD = re.compile(r"^((?:[\w'-]+ ){0,5}[\w'-]+): ([^\n（）()]+)\n(?=\s*\S)", re.MULTILINE)
_SENTENCE_ENDS = ".!?"


@dataclass
class Token:
    text: str
    opens_sentence: bool
    #: The bracketed text that follows it.
    description: str | None = None
    #: It is part of what someone says or writes.
    is_quoted: bool = False

    @property
    def lower(self) -> str:
        return self.text.lower()

    @property
    def is_word(self) -> bool:
        return self.text[0].isalnum()

    @property
    def is_possessive(self) -> bool:
        return self.text in ("'s", "'")


def tokens(text: str) -> list[Token]:
    found: list[Token] = []
    text = _CARD.sub(r"\1（\2）.\n", normalized(text))
    quotes = [match.span() for match in _QUOTE.finditer(text)]
    for match in _TOKEN.finditer(text):
        if match[3]:
            found.append(Token(match[3], not found or found[-1].text in _SENTENCE_ENDS))
            found[-1].is_quoted = any(start < match.start() < end for start, end in quotes)
        elif found:
            found[-1].description = (match[1] or match[2] or "").strip() or None
    return found


def text_of(part: Sequence[Token]) -> str:
    """Join tokens into text, without the looks in brackets."""
    return re.sub(r" ([,.;:!?]|'s\b)", r"\1", " ".join(token.text for token in part)).strip(" ,")


@cache
def cues(name: str) -> frozenset[str]:
    return frozenset(_cue_file()[name].split())


@cache
def _cue_file() -> dict[str, str]:
    document: dict[str, str] = yaml.safe_load(Path(__file__).with_name("words.yaml").read_bytes())
    return document


@cache
def _analyses(word: str) -> dict[str, tuple[str, ...]]:
    from lemminflect import getAllLemmas

    return dict(getAllLemmas(word))


def noun_of(word: str) -> str:
    return _analyses(word).get("NOUN", (word,))[0]


def is_plural(word: str) -> bool:
    return noun_of(word) != word or (not _analyses(word) and word.endswith("s"))


def is_in_dictionary(word: str) -> bool:
    return bool(_analyses(word.split("-")[0]))


def can_be_noun(word: str) -> bool:
    return "NOUN" in _analyses(word) or not _analyses(word)


def can_be_verb(word: str) -> bool:
    return "VERB" in _analyses(word)


def is_adjective(word: str) -> bool:
    return "ADJ" in _analyses(word) or "-" in word or (word.endswith("ed") and can_be_verb(word))


def is_passing(word: str) -> bool:
    """Return whether a modifier says how something is just now, and not which one it is."""
    is_participle = can_be_verb(word) and (word.endswith("ing") or is_past_verb(word))
    return is_participle or (is_adjective(word) and word not in cues("distinguishing"))


def is_present_verb(word: str) -> bool:
    return word.endswith("s") and _analyses(word).get("VERB", (word,))[0] != word


def is_past_verb(word: str) -> bool:
    inflected = _analyses(word).get("VERB", (word,))[0] != word
    return word in cues("past_helpers") or (inflected and not word.endswith(("s", "ing", "are")))


def is_function_word(word: str) -> bool:
    return word.isdigit() or any(word in cues(kind) for kind in ("determiners", "numbers", "links"))


# Every earlier prompt is consulted again for each phrase of a new one.
@cache
def stems(text: str) -> frozenset[str]:
    """Return the content words, without their endings."""
    words = (w for w in re.findall(r"[^\W\d_]+", text.lower()) if not is_function_word(w))
    return frozenset(_analyses(w).get("VERB", (noun_of(w),))[0] for w in words) - {"s"}


def subject_of(description: str) -> str:
    """Return the noun that a description starts out from: `woman`, in "A tall woman in red"."""
    words: list[str] = []
    for token in tokens(description):
        if token.is_word and not is_function_word(token.lower):
            if words and token.lower.endswith(("ing", "ed")) and words[-1] in cues("people"):
                break
            words.append(token.lower)
        elif len(words) > 1 and token.is_word and is_past_verb(words[-1]):
            # "A plaque nailed to the keeper's door" is about the plaque.
            return noun_of(words[-2])
        elif words and can_be_noun(words[-1]) and (token.is_word or words[-1] in cues("people")):
            break
    return noun_of(words[-1]) if words else ""


def sex_of(text: str) -> str | None:
    for word in re.findall(r"[a-z]+", text.lower()):
        if word in cues("female") or word.endswith("woman"):
            return "female"
        if word in cues("male"):
            return "male"
    return None
