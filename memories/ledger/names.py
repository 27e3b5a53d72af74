"""Find the names in a prompt: those that it describes, and those that are on record."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memories.ledger import words
from memories.ledger.record import Entry, Kind, Record
from memories.ledger.words import Token, cues

_LONGEST_NAME = 5


@dataclass(frozen=True)
class Span:
    """The tokens `start` to `end` stand for an entity."""

    start: int
    end: int
    name: str
    kind: Kind
    description: str | None = None
    flashback: int | None = None
    alias: str | None = None


def named_spans(sentence: Sequence[Token], record: Record) -> list[Span]:
    spans = [_described(sentence, at, record) for at, t in enumerate(sentence) if t.description]
    aliases = sorted(_aliases(record.ledger), key=lambda pair: -len(pair[0]))
    for alias, entry in aliases:
        for start in range(len(sentence) - len(alias) + 1):
            end = start + len(alias)
            if _is_written(alias, sentence[start:end]) and is_free(start, end, spans):
                spans.append(Span(start, end, entry.name, entry.kind))
    # "The lantern-room wall" names the lantern room.
    joined = {"-".join(alias).lower(): entry for alias, entry in aliases if alias[1:]}
    for at, token in enumerate(sentence):
        if (named := joined.get(token.lower)) and is_free(at, at + 1, spans):
            spans.append(Span(at, at + 1, named.name, named.kind))
    return spans


def is_free(start: int, end: int, spans: Sequence[Span]) -> bool:
    return all(end <= span.start or span.end <= start for span in spans)


def determiner_of(sentence: Sequence[Token], start: int) -> str:
    for token in reversed(sentence[max(0, start - _LONGEST_NAME) : start]):
        if token.is_possessive:
            return "the"
        if token.lower in cues("determiners"):
            return token.lower
        if not token.is_word or token.lower in cues("links") or words.is_present_verb(token.lower):
            break
    return ""


def _is_written(alias: Sequence[str], found: Sequence[Token]) -> bool:
    """Return whether the words spell the alias. A lone Rose needs its capital."""
    pairs = zip(alias, found, strict=True)
    return all(
        word.lower() == token.lower
        and (len(alias) > 1 or word.islower() or not token.text.islower())
        for word, token in pairs
    )


def _aliases(entries: Sequence[Entry]) -> Iterator[tuple[list[str], Entry]]:
    """Yield each full name, and each shorter form of it that fits no other entry."""
    names = [[token.text for token in words.tokens(entry.name)] for entry in entries]
    for name, entry in zip(names, entries, strict=True):
        yield name, entry
        yield from (([token.text for token in words.tokens(a)], entry) for a in entry.aliases)
        shorter = [name[cut:] for cut in range(1, len(name) - 1) if name[cut] not in ("of", "'s")]
        # A person goes by any part of their name, and anything else by its last.
        parts = name if entry.kind == "person" else name[-1:]
        shorter += [[word] for word in parts if word[0].isupper() and len(name) > 1]
        shorter += (
            [name[-1:]] if entry.kind == "place" and name[-1].islower() and len(name) > 1 else []
        )
        for alias in shorter:
            if sum(set(alias) <= set(other) for other in names) == 1:
                yield alias, entry


def _is_proper(token: Token) -> bool:
    if not token.text[0].isupper() or words.is_function_word(token.lower):
        return False
    return not token.opens_sentence or not words.is_in_dictionary(token.lower)


def _name_start(sentence: Sequence[Token], last: int) -> int:
    start, is_proper = last, sentence[last].text[0].isupper()
    while start and last - start + 1 < _LONGEST_NAME:
        before = sentence[start - 1]
        if is_proper:
            # A title may open the sentence, but so may "Old" or "Today".
            is_title = before.text[0].isupper() and words.can_be_noun(before.lower)
            belongs = _is_proper(before) or (is_title and not words.is_function_word(before.lower))
        elif before.lower == "of" and start > 1 and sentence[start - 2].is_word:
            belongs = not words.is_function_word(sentence[start - 2].lower)
        else:
            is_verb = words.is_present_verb(before.lower) and sentence[start].lower != "of"
            belongs = before.is_word and not (words.is_function_word(before.lower) or is_verb)
        if not belongs or before.description:
            break
        start -= 1
    return start


def _described(sentence: Sequence[Token], last: int, record: Record) -> Span:
    start, description = _name_start(sentence, last), sentence[last].description or ""
    phrase, determiner = sentence[start : last + 1], determiner_of(sentence, start)
    is_proper = phrase[-1].text[0].isupper()
    name = " ".join(t.text if is_proper or _is_proper(t) else t.lower for t in phrase)
    known = record.entry(name)
    if known is None and determiner not in cues("indefinite"):
        # "The cracked lantern" is the lantern, unless its description presents it as new.
        is_new = not is_proper and description.lower().startswith(("a ", "an "))
        fitting = (
            (len(alias), entry)
            for alias, entry in _aliases(record.ledger)
            if len(alias) <= len(phrase) and _is_written(alias, phrase[-len(alias) :])
            # Two people may share a surname.
            and (not is_proper or len(phrase) == 1 or " ".join(alias) == entry.name)
        )  # fmt: skip
        known = None if is_new else max(fitting, key=lambda p: p[0], default=(0, None))[1]
    if known:
        return Span(start, last + 1, known.name, known.kind, description)
    kind = kind_of(name, description, determiner)
    # "In the atelier（…）, Ada works" sets a scene, whatever the noun.
    opener = sentence[max(0, start - 2)]
    sets_scene = opener.opens_sentence and opener.lower in ("in", "inside", "at")
    sets_scene = sets_scene and [token.text for token in sentence[last + 1 : last + 2]] == [","]
    return Span(
        start, last + 1, name, "place" if sets_scene and kind == "thing" else kind, description
    )


def head_of(name: str) -> str:
    return words.noun_of(name.lower().partition(" of ")[0].split()[-1])


def kind_of(name: str, description: str, determiner: str) -> Kind:
    head, subject = head_of(name), words.subject_of(description)
    is_proper = name.split()[-1][0].isupper()
    if subject in cues("people") or (head in cues("people") and not is_proper):
        return "person"
    if (subject if is_proper and description else head) in cues("places"):
        return "place"
    is_dressed = bool(cues("worn") & set(description.lower().replace(",", " ").split()))
    return "person" if (is_proper and not determiner) or is_dressed else "thing"
