"""Read English prompts with a dictionary and rules, on the CPU."""

import itertools
from collections.abc import Sequence

from memories.ledger import words
from memories.ledger.allusions import alluded_spans
from memories.ledger.naming import Span, named_spans
from memories.ledger.prose import introduced_spans
from memories.ledger.record import Entry, Mention, Record
from memories.ledger.words import Token, cues

_IN_ANY = ("leaves", "may_return", "acts", "is_setting", "alias")


class RuleReader:
    overlaps = True

    def read(self, prompt: str, record: Record) -> list[Mention]:
        sentence = words.tokens(prompt)
        spans = named_spans(sentence, record)
        spans += introduced_spans(sentence, spans, record)
        spans += alluded_spans(sentence, spans, record)
        mentions: dict[str, Mention] = {}
        for span in sorted(spans, key=lambda span: span.start):
            mention = _mention(sentence, span, record.entry(span.name))
            earlier = mentions.get(span.name, mention)
            fullest = max(earlier, mention, key=lambda m: (bool(m.description), m.shown))
            either = {key: getattr(earlier, key) or getattr(mention, key) for key in _IN_ANY}
            mentions[span.name] = fullest.model_copy(update=either)
        return list(mentions.values())


def _text(part: Sequence[Token]) -> str:
    return " ".join(token.lower for token in part)


def _mention(sentence: Sequence[Token], span: Span, entry: Entry | None) -> Mention:
    before, after = list(sentence[: span.start]), sentence[span.end :]
    while before and before[-1].lower in (cues("determiners") | cues("numbers")) - {"that"}:
        before.pop()
    if before and before[-1].is_possessive and span.kind != "person":
        # What holds for the owner in "not Ada's boat" holds for the boat.
        before = before[:-2]
    flashback = span.flashback
    is_flashback = words.says("flashback", _text(sentence)) and not span.description
    if entry and is_flashback and flashback is None:
        flashback = _look_recalled(sentence, entry)
    is_hearsay = sentence[span.start].is_quoted or _is_spoken_of(before, after)
    shown = bool(span.description) or flashback is not None or not is_hearsay
    subject = words.tokens(span.name)[-1].lower
    clause = _text(list(itertools.takewhile(lambda token: token.text not in ".;!?", after)))
    can_leave = shown and not is_flashback
    is_ended = can_leave and _leaves(span, entry, _text(before), _text(after))
    is_away = can_leave and not is_ended and _goes_away(span, entry, _text(before), clause)
    return Mention(
        name=span.name,
        kind=span.kind,
        shown=shown,
        description=span.description or (_new_look(entry, clause) if entry else None),
        flashback=flashback,
        leaves=is_ended or is_away,
        may_return=is_away,
        acts=any(
            words.is_present_verb(t.lower) and t.lower not in cues("links") for t in after[:1]
        ),
        is_setting=words.says("is_the_setting", _text(before), after="$") or not before,
        alias=span.alias,
        group=span.kind == "thing" and words.is_plural(subject),
    )


def _look_recalled(sentence: Sequence[Token], entry: Entry) -> int:
    """The earlier look that shares most words with the prompt; on a tie, the oldest."""
    said = words.stems(_text(sentence))
    overlaps = [len(said & words.stems(look.description)) for look in entry.looks[:-1]]
    return overlaps.index(max(overlaps)) if overlaps else 0


def _is_spoken_of(before: Sequence[Token], after: Sequence[Token]) -> bool:
    if words.says("is_spoken_of", _text(before), after="$"):
        return True
    if after and after[0].is_possessive:
        owned = itertools.takewhile(lambda t: not words.is_function_word(t.lower), after[1:3])
        return any(words.noun_of(t.lower) in cues("keepsakes") | cues("people") for t in owned)
    # Prompts are in the present tense, so "the note that Ada wrote" is a report.
    is_present = any(words.is_present_verb(token.lower) for token in before)
    return (
        is_present
        and bool(after)
        and words.is_past_verb(after[0].lower)
        and (before[-1].lower in cues("subordinators"))
    )


def _leaves(span: Span, entry: Entry | None, before: str, after: str) -> bool:
    if words.says("ends", after, before="^") or words.says("is_ended", before, after="$"):
        return True
    # What enters the story as a wreck is there to stay.
    if not (entry and span.description) or words.says("restored", span.description):
        return False
    fates = ("dead",) if span.kind == "person" else ("dead", "destroyed")
    first = entry.looks[0].description
    return any(words.says(f, span.description) and not words.says(f, first) for f in fates)


def _goes_away(span: Span, entry: Entry | None, before: str, clause: str) -> bool:
    if words.says("goes_away", clause, before="^") or words.says("is_sent_away", before, after="$"):
        return True
    look, first = span.description or "", entry.looks[0].description if entry else ""
    is_mended = words.says("restored", look) or words.says("disabled", first)
    return bool(entry) and span.kind == "thing" and words.says("disabled", look) and not is_mended


def _new_look(entry: Entry, clause: str) -> str | None:
    """After "Ada changes into a red coat": what is fixed about her, and then the coat."""
    worn = words.after("changes_clothes", clause) if entry.kind == "person" else None
    return f"{words.before('is_dressed', entry.looks[0].description)}, in {worn}" if worn else None
