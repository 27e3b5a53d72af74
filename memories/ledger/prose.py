"""People, things and places that plain prose brings in, without a look in brackets."""

import re
from collections.abc import Sequence
from dataclasses import replace

from memories.ledger import words
from memories.ledger.names import Span, head_of, is_free, kind_of
from memories.ledger.phrases import Phrase, is_proper, is_verb, noun_phrases
from memories.ledger.record import Entry, Kind, Record
from memories.ledger.words import Token, cues, text_of

#: A thing is described, and not merely mentioned, by a phrase of this many words.
_FULL_PHRASE = 2
_LOCATIVES = ("in", "inside", "at", "on", "within", "into")


def introduced_spans(
    sentence: Sequence[Token], taken: Sequence[Span], record: Record
) -> list[Span]:
    spans, covered_until = list(taken), 0
    for phrase in noun_phrases(sentence):
        if phrase.start < covered_until:
            continue
        description, after = _apposition(sentence, phrase.end)
        # In "Teo is a tall man", the man is nobody new.
        is_a_predicate = phrase.start > 1 and sentence[phrase.start - 2].lower in ("is", "becomes")
        if sentence[phrase.end - 1].description or is_a_predicate:
            continue
        own = next((s for s in spans if not is_free(phrase.start, phrase.end, [s])), None)
        if own is None and (span := _introduced(sentence, phrase, description, spans, record)):
            spans.append(span)
            if span.kind == "place" and span.description and not description:
                # What a place is described with is its scenery.
                after = _end_of_place(sentence, span.start)
        covered_until = after
    return spans[len(taken) :]


def _sentence_end(sentence: Sequence[Token], at: int) -> int:
    later = (i for i in range(at + 1, len(sentence)) if sentence[i].opens_sentence)
    return next(later, len(sentence) + (sentence[-1].text not in ".!?")) - 1


def _until_the_verb(sentence: Sequence[Token], start: int, stops: str) -> int:
    """Find where a description ends: at the sentence's verb, a name, or one of `stops`."""
    end = _sentence_end(sentence, start)
    for at in range(start + 2, end):
        token, last = sentence[at], sentence[at - 1]
        acts = token.lower.endswith("s") and is_verb(sentence, at)
        if token.text in stops or (last.text == "," and is_proper(sentence, at)):
            return at
        if acts and (
            last.text == "," or last.lower.endswith("ly") or not words.can_be_noun(token.lower)
        ):
            return at - last.lower.endswith("ly")
    return end


def _end_of_place(sentence: Sequence[Token], start: int) -> int:
    """Find where a place's description ends, as after "At the harbour,"."""
    is_a_setting = start > 1 and sentence[start - 2].lower in _LOCATIVES
    return _until_the_verb(sentence, start - is_a_setting, ",;" if is_a_setting else ";")


def look_after(sentence: Sequence[Token], at: int, entry: Entry) -> str | None:
    """Build the look after "Ada changes into a red coat": what is fixed, and then the coat."""
    clause = range(at, _sentence_end(sentence, at - 1))
    start = next((i for i in clause if sentence[i].lower in ("a", "an")), None)
    if start is None:
        return None
    look = re.split(
        " (?:for|as|while|and) ", text_of(sentence[start : _until_the_verb(sentence, start, ",;")])
    )[0]
    if words.subject_of(look) in cues("people"):
        return look
    fixed = re.split(
        r"\W*\b(?:wearing|dressed in|who wears|(?:in|and) an?)\b", entry.looks[0].description
    )
    return f"{fixed[0]}, in {look}" if words.subject_of(look) in cues("clothes") else None


def _apposition(sentence: Sequence[Token], at: int) -> tuple[str | None, int]:
    """Return the description in "Ada, a woman in red, waves", and where it ends."""
    following = [token.lower for token in sentence[at : at + 2]]
    if len(following) < 2 or following[0] not in ",—:":
        return None, at
    is_a_quality = is_proper(sentence, at - 1) and "-" in following[1]
    if following[1] not in ("a", "an", "one", "with") and not is_a_quality:
        return None, at
    end = _until_the_verb(sentence, at + 1, "—;")
    return text_of(sentence[at + 1 : end]), end


def _introduced(
    sentence: Sequence[Token],
    phrase: Phrase,
    apposition: str | None,
    spans: Sequence[Span],
    record: Record,
) -> Span | None:
    start, end = phrase.start, phrase.end
    is_named = is_proper(sentence, end - 1) or (
        sentence[start].opens_sentence and end - start == 1 and _is_an_agent(apposition)
    )
    while is_named and not sentence[start].text[0].isupper():
        start += 1
    head = words.noun_of(sentence[end - 1].lower)
    is_trivial = head in cues("camera") | cues("body") | cues("clothes") | cues("air")
    if (is_trivial and not is_named) or head in cues("times"):
        return None
    name = text_of(sentence[start:end]) if is_named else _short_name(sentence[start:end])
    kind = kind_of(name, apposition or "", phrase.determiner if start == phrase.start else "the")
    if is_named and not phrase.determiner and start == phrase.start and kind == "thing":
        kind = "person"
    opens = _is_opening(sentence, phrase)
    is_place = kind != "person" and (
        head in cues("places") or (is_named and opens and _stands_alone(sentence, phrase))
    )
    if record.has_looks_in_brackets and not (is_named and apposition):
        return None
    if is_place and (opens or is_named):
        return _place(sentence, replace(phrase, start=start), name, is_named, apposition, record)
    if is_named:
        return _renamed(start, end, name, kind, apposition, record)
    is_new = phrase.determiner in ("a", "an", "") or phrase.determiner in cues("numbers")
    is_described = apposition or (end - start >= _FULL_PHRASE and phrase.determiner != "")
    if (
        is_place
        or not (is_new or apposition)
        or not (is_described or (kind == "person" and phrase.determiner))
    ):
        return None
    if any(head_of(span.name) == head for span in spans) or _is_a_part(name, record):
        return None
    has_more = [token.lower for token in sentence[end : end + 1]] in (["with"], ["in"])
    look = text_of(sentence[start : _until_the_verb(sentence, end, ",;") if has_more else end])
    known = record.entry(name)
    return Span(
        start, end, known.name if known else name, kind, None if known else apposition or look
    )


def _is_a_part(name: str, record: Record) -> bool:
    """Return whether this names a part of something on record, as a brass neck of a lamp."""
    return not record.entry(name) and any(
        name in look.description.lower() and head_of(name) != head_of(entry.name)
        for entry in record.ledger
        for look in entry.looks
    )


def _is_an_agent(apposition: str | None) -> bool:
    """Return whether this describes a person or an animal, so that the word before is a name."""
    return bool(apposition) and words.subject_of(apposition or "") in cues("people") | cues(
        "animals"
    )


def _short_name(part: Sequence[Token]) -> str:
    """Return the noun, with the word before it."""
    return (
        text_of(part[-3:] if part[-2:][0].is_possessive else part[-2:]).lower().removeprefix("and ")
    )


def _stands_alone(sentence: Sequence[Token], phrase: Phrase) -> bool:
    """Return whether the phrase is a place whatever its noun, as in "Back at the Old Forge." """
    lead = {token.lower for token in sentence[max(0, phrase.start - 2) : phrase.start]}
    follows = [token.text for token in sentence[phrase.end : phrase.end + 1]]
    return bool(lead & {"at", "in", "inside"}) and follows in ([], ["."], [","])


def _is_opening(sentence: Sequence[Token], phrase: Phrase) -> bool:
    """Return whether the phrase opens a sentence, perhaps after words such as "Back at the"."""
    at = phrase.start
    while not sentence[at].opens_sentence:
        at -= 1
        if not words.is_function_word(sentence[at].lower):
            return False
    lead = {token.lower for token in sentence[at : phrase.start]} - cues("determiners")
    return at == 0 if not lead else bool(lead & {*_LOCATIVES})


def _place(
    sentence: Sequence[Token],
    phrase: Phrase,
    name: str,
    is_named: bool,
    apposition: str | None,
    record: Record,
) -> Span:
    start, end = phrase.start, phrase.end
    here = record.entry(record.place or "")
    if known := record.entry(name):
        return Span(start, end, known.name, "place")
    is_still = any(token.lower == "still" for token in sentence[max(0, start - 3) : start])
    if here and is_still and here.name.islower() and not here.aliases:
        return Span(start, end, here.name, "place", alias=name)
    alike = [e for e in record.ledger if e.kind == "place" and head_of(e.name) == head_of(name)]
    if alike and phrase.determiner == "the" and not (is_named or apposition):
        said = words.stems(text_of(sentence[start:end]))
        known = max(reversed(alike), key=lambda entry: len(said & words.stems(entry.name)))
        return Span(start, end, known.name, "place")
    if is_named and not apposition:
        return _renamed(start, end, name, "place", None, record)
    look = text_of(sentence[start : _end_of_place(sentence, start)])
    return Span(start, end, name, "place", apposition or look)


def _renamed(start: int, end: int, name: str, kind: Kind, look: str | None, record: Record) -> Span:
    """Give a new name to something on record that was only described, if one fits."""

    def could_be(entry: Entry) -> bool:
        own = words.stems(f"{entry.name} {entry.looks[0].description}")
        is_unnamed = entry.name.islower() and entry.kind == kind != "person"
        return (
            is_unnamed
            and head_of(name) == head_of(entry.name)
            and len(words.stems(name) - own) <= 1
        )

    known = None if look else next(filter(could_be, reversed(record.ledger)), None)
    return (
        Span(start, end, known.name, kind, alias=name)
        if known
        else Span(start, end, name, kind, look)
    )
