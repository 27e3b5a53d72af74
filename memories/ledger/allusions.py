"""Work out who is meant where no name is given: "she", "the jewel", "the man who fled"."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from memories.ledger import words
from memories.ledger.names import Span, head_of, is_free
from memories.ledger.record import Entry, Look, Record
from memories.ledger.words import Token, cues

_LONGEST_PHRASE = 5
_PRONOUNS = {"he": "male", "him": "male", "she": "female"}
_DEFINITE = {"the", "that", "those", "his", "her", "their"}


def alluded_spans(
    sentence: Sequence[Token], named: Sequence[Span], record: Record, is_flashback: bool
) -> list[Span]:
    spans = list(named)
    for start, end in _definite_phrases(sentence, is_flashback):
        noun = sentence[end - 1].lower
        if words.is_plural(noun) and words.noun_of(noun) in cues("people"):
            # "The sisters" are whoever was there a moment ago, unless the prompt names them.
            spans += _by_pronoun("they", end - 1, spans, record) * is_free(start, end, spans)
        elif is_free(start, end, spans) and (
            span := _by_phrase(sentence, start, end, record, is_flashback)
        ):
            spans.append(span)
    for position, token in enumerate(sentence):
        if token.lower in (*_PRONOUNS, "they") or token.text == "it":
            spans += _by_pronoun(token.lower, position, spans, record)
    return spans[len(named) :]


def _definite_phrases(sentence: Sequence[Token], is_flashback: bool) -> Iterator[tuple[int, int]]:
    # In a flashback, "a girl" is someone whom the story has shown.
    openers = _DEFINITE | ({"a", "an"} if is_flashback else set())
    for before, token in enumerate(sentence):
        if token.lower not in openers and not token.is_possessive:
            continue
        start = end = before + 1
        for word in (t.lower for t in sentence[start : start + _LONGEST_PHRASE]):
            is_number = word in cues("numbers") and end == start
            if not word[0].isalnum() or (words.is_function_word(word) and not is_number):
                break
            after_noun = end > start and sentence[end - 1].lower not in cues("numbers")
            in_a_count = sentence[start].lower in cues("numbers")
            if after_noun and not in_a_count and words.is_present_verb(word):
                break
            if (
                end > start
                and not words.can_be_noun(word)
                and words.can_be_noun(sentence[end - 1].lower)
                and not words.is_adjective(sentence[end - 1].lower)
            ):
                break
            end += 1
            if words.is_plural(word) or word in cues("people"):
                break
        if end > start:
            yield start, end


def _sex(entry: Entry) -> str | None:
    return words.sex_of(" ".join([entry.name, *(look.description for look in entry.looks)]))


def _by_phrase(
    sentence: Sequence[Token], start: int, end: int, record: Record, is_flashback: bool
) -> Span | None:
    *modifiers, written = (token.lower for token in sentence[start:end])
    head, rest = words.noun_of(written), [token.lower for token in sentence[end:]]
    clause = " ".join(rest[: next((i for i, w in enumerate(rest) if w in ".;!?"), len(rest))])
    has_clause = bool(rest) and (rest[0] in cues("relatives") or rest[0].endswith("ing"))
    is_person = head in cues("people") or rest[:1] == ["who"]
    qualities, count = words.stems(" ".join(modifiers)), cues("numbers") & set(modifiers)
    passing = words.stems(" ".join(word for word in modifiers if words.is_passing(word)))
    echoes = _echoes(words.stems(clause), record)
    # "In a red shawl" tells people apart as well as "who fled" does.
    is_told_apart = has_clause or rest[:1] in (["in"], ["with"])

    def fit(entry: Entry, look: Look) -> float:
        """Score how well the phrase fits this look. At 0 it cannot mean it."""
        own = words.stems(f"{entry.name} {look.description}")
        echo = max((echoes[shot] for shot in look.shots), default=0.0)
        names = map(head_of, (entry.name, *entry.aliases))
        same_noun = head in (*names, words.subject_of(look.description))
        same_count = bool(count & set(look.description.lower().split()))
        if entry.kind == "person" and is_person:
            sexes = {words.sex_of(head), _sex(entry)} - {None}
            possible = len(sexes) < 2 and (same_noun or (is_told_apart and echo > 0))
        else:
            possible = same_noun or (same_count and words.is_plural(written))
        # "The mended lamp" is the lamp, and "the blue lamp" is another.
        unknown = qualities - own - passing
        if not possible or (unknown and not (has_clause or same_count)):
            return 0
        return (
            1 + same_noun + same_count + len(qualities & own) + echo * (1 if is_told_apart else 0.2)
        )

    in_the_past = has_clause and any(map(words.is_past_verb, rest[1:4]))
    looks_back = in_the_past or is_flashback
    # On a tie, the present favours whoever was seen last, and the past favours the oldest look.
    options = [
        (fit(entry, look), -look.shots[0] if looks_back else entry.last_shown, position, entry)
        for entry in record.ledger
        for position, look in enumerate(entry.looks)
    ]
    score, _, position, entry = max(options, key=lambda o: o[:2], default=(0, 0, 0, None))
    if entry is None or not score:
        return None
    is_old = looks_back and position < len(entry.looks) - 1 and not entry.is_gone
    return Span(start, end, entry.name, entry.kind, flashback=position if is_old else None)


def _echoes(clause: frozenset[str], record: Record) -> list[float]:
    """Return how strongly each earlier prompt echoes the clause. Rare words count for more."""
    shared = [clause & words.stems(prompt) for prompt in record.prompts]
    uses = Counter(word for found in shared for word in found)
    return [sum(math.log1p(len(shared) / uses[w]) for w in sorted(found)) for found in shared]


def _by_pronoun(word: str, position: int, spans: Sequence[Span], record: Record) -> list[Span]:
    def can_be_meant(entry: Entry) -> bool:
        if word == "it":
            return entry.kind == "thing"
        return entry.kind == "person" and (word == "they" or _sex(entry) in (None, _PRONOUNS[word]))

    for span in spans:
        here = Entry(
            name=span.name, kind=span.kind, looks=[Look(description=span.description or "")]
        )
        if can_be_meant(record.entry(span.name) or here):
            return []
    latest = [entry for name in record.on_screen if (entry := record.entry(name))]
    if word in _PRONOUNS:
        latest += sorted(record.ledger, key=lambda entry: -entry.last_shown)
    meant = [entry for entry in latest if can_be_meant(entry) and not entry.is_gone]
    meant = meant if word == "they" else meant[:1]
    return [Span(position, position + 1, entry.name, entry.kind) for entry in meant]
