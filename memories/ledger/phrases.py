"""Noun phrases, found with a dictionary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memories.ledger import words
from memories.ledger.words import Token, cues


@dataclass(frozen=True)
class Phrase:
    """The tokens `start` to `end`: modifiers and a noun, without their determiner."""

    start: int
    end: int
    #: "the" also stands for a possessive.
    determiner: str


def noun_phrases(sentence: Sequence[Token]) -> Iterator[Phrase]:
    at = 0
    while at < len(sentence):
        end = _end_of_phrase(sentence, at)
        while end > at and not words.can_be_noun(sentence[end - 1].lower.rpartition("-")[2]):
            end -= 1
        if end > at:
            before = sentence[at - 1] if at and not sentence[at].opens_sentence else None
            opener = "the" if before and before.is_possessive else before.lower if before else ""
            yield Phrase(at, end, opener if opener in cues("determiners") | cues("numbers") else "")
        at = max(end, at + 1)


def _end_of_phrase(sentence: Sequence[Token], start: int) -> int:
    first = sentence[start]
    if not _is_content(first):
        return start
    opener = sentence[start - 1] if start and not first.opens_sentence else None
    is_opened = opener is not None and (
        opener.is_possessive or opener.lower in cues("determiners") | cues("numbers")
    )
    if not is_opened and not is_proper(sentence, start) and opener and is_verb(sentence, start):
        return start
    end = start + 1
    while end < len(sentence) and not sentence[end - 1].description:
        token, last = sentence[end], sentence[end - 1]
        if (
            token.is_possessive
            and opener
            and is_opened
            and not opener.is_possessive
            and sentence[end + 1 :]
        ):
            # "The kid's bedroom" is one phrase, and "the Heron's mast" is not.
            owned = sentence[end + 1]
            if not _is_content(owned) or owned.text[0].isupper() != last.text[0].isupper():
                break
            end += 2
            continue
        joins = token.lower in (",", "and") and words.is_adjective(last.lower) and is_opened
        if joins and end + 1 < len(sentence) and words.is_adjective(sentence[end + 1].lower):
            end += 2
        elif _is_content(token) and not _follows_a_noun(sentence, end, is_opened):
            end += 1
        else:
            break
    return end


def _is_content(token: Token) -> bool:
    is_adverb = token.lower.endswith("ly") and not words.can_be_noun(token.lower)
    return (
        token.is_word
        and not token.is_quoted
        and not words.is_function_word(token.lower)
        and not is_adverb
    )


def _follows_a_noun(sentence: Sequence[Token], at: int, is_opened: bool) -> bool:
    """Return whether this word lies beyond the phrase, as its verb does."""
    token, last = sentence[at], sentence[at - 1]
    if token.text[0].isupper():
        return not last.text[0].isupper() and not words.is_adjective(last.lower)
    if is_proper(sentence, at - 1) and (not is_opened or words.can_be_verb(token.lower)):
        return True
    if words.is_adjective(last.lower) and last.lower not in cues("people"):
        return False
    return is_verb(sentence, at) or (words.is_plural(last.lower) and words.can_be_verb(token.lower))


def is_verb(sentence: Sequence[Token], at: int) -> bool:
    """Return whether this is an inflected verb. A possible plural is if something follows."""
    word, following = sentence[at].lower, sentence[at + 1 : at + 2]
    if word.endswith("s") and words.is_present_verb(word):
        goes_on = (
            bool(following) and following[0].is_word and following[0].lower not in ("and", "of")
        )
        return goes_on or not words.can_be_noun(word)
    is_participle = word.endswith("ing") or words.is_past_verb(word)
    leads_on = not following or not _is_content(following[0])
    return is_participle and words.can_be_verb(word) and leads_on


def is_proper(sentence: Sequence[Token], at: int) -> bool:
    token = sentence[at]
    if not token.text[0].isupper() or words.is_function_word(token.lower) or "-" in token.text:
        return False
    return not token.opens_sentence or not words.is_in_dictionary(token.lower)
