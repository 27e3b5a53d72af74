"""Read English prompts on the CPU: a grammar finds who is meant, and a model what befalls them."""

from collections.abc import Sequence

from adapters import Entailer
from memories.ledger import words
from memories.ledger.allusions import alluded_spans
from memories.ledger.names import Span, named_spans
from memories.ledger.prose import introduced_spans, look_after
from memories.ledger.record import Entry, Mention, Record
from memories.ledger.words import Token, cues

_FLASHBACK = "This scene takes place in the past."
_CLAIMS = {
    "dies": ("{} dies or is gone for good.", "{} dies, or leaves and never returns."),
    # "Wrecked" would take in a crack too, and "destroyed" alone misses a ship that is lost.
    "is_destroyed": ("{} is destroyed.", "{} is destroyed or sinks.", "{} can no longer be used."),
    "is_taken": ("{} is sold or taken away.",),
    "is_present": ("{} is present in the scene.",),
    "changes": ("{} changes clothes, or has grown older.",),
}
#: To withhold a picture wrongly costs more than to hand over one too many.
_SURELY_ABSENT = 0.2
_SURELY_OVER = 0.85


class EntailmentReader:
    overlaps = True

    def __init__(self, entailer: Entailer) -> None:
        self._entailer = entailer

    def read(self, prompt: str, record: Record) -> list[Mention]:
        tokens = words.tokens(prompt)
        is_flashback = bool(record.ledger) and self.is_flashback(prompt)
        spans = named_spans(tokens, record)
        spans += introduced_spans(tokens, spans, record)
        spans += alluded_spans(tokens, spans, record, is_flashback)
        spans.sort(key=lambda span: span.start)
        mentions: dict[str, Mention] = {}
        for span, answers in zip(spans, self._answers(tokens, spans, record), strict=True):
            mention = _mention(tokens, span, record.entry(span.name), answers, is_flashback)
            earlier = mentions.get(span.name, mention)
            fullest = max(earlier, mention, key=lambda m: (bool(m.description), m.shown))
            in_any = ("leaves", "may_return", "acts", "is_setting", "alias")
            either = {key: getattr(earlier, key) or getattr(mention, key) for key in in_any}
            mentions[span.name] = fullest.model_copy(update=either)
        return list(mentions.values())

    def is_flashback(self, prompt: str) -> bool:
        text = words.text_of(words.tokens(prompt))
        return self._entailer.probabilities([(text, _FLASHBACK)])[0] > 0.5

    def _answers(
        self, tokens: Sequence[Token], spans: Sequence[Span], record: Record
    ) -> list[dict[str, float]]:
        """Return, for each span, the probability of each thing that is worth asking about it."""
        asked = [
            {
                topic: [_pair(tokens, span, claim, record) for claim in _CLAIMS[topic]]
                for topic in _topics(tokens, span, record)
            }
            for span in spans
        ]
        pairs = list(dict.fromkeys(p for topics in asked for own in topics.values() for p in own))
        found = dict(zip(pairs, self._entailer.probabilities(pairs), strict=True))
        return [{t: max(found[p] for p in own) for t, own in topics.items()} for topics in asked]


def _topics(tokens: Sequence[Token], span: Span, record: Record) -> list[str]:
    entry = record.entry(span.name)
    is_plain = span.description or (_acts(tokens, span) and not (entry and entry.is_gone))
    wanted = {
        "dies": span.kind == "person",
        "is_destroyed": span.kind == "thing" and entry is not None,
        "is_taken": span.kind == "thing" and entry is not None,
        "is_present": span.kind != "place" and not is_plain,
        "changes": span.kind == "person" and entry is not None and not record.has_looks_in_brackets,
    }
    return [topic for topic, is_wanted in wanted.items() if is_wanted]


def _pair(tokens: Sequence[Token], span: Span, claim: str, record: Record) -> tuple[str, str]:
    """Return the span's sentence, with its new look but nobody else's, and a claim on it."""
    first = max(i for i in range(span.start + 1) if tokens[i].opens_sentence)
    last = next((i for i in range(span.end, len(tokens)) if tokens[i].opens_sentence), len(tokens))
    # What enters the story as a wreck is there to stay.
    look = tokens[span.end - 1].description if record.entry(span.name) else None
    parts = (
        words.text_of(tokens[first : span.end]),
        look and f"({look})",
        words.text_of(tokens[span.end : last]),
    )
    subject = words.text_of(tokens[span.start : span.end])
    if tokens[span.start].lower not in cues("pronouns") and (
        subject.islower() or span.kind != "person"
    ):
        subject = f"the {subject}"
    subject = "he" if subject == "him" else subject
    text = " ".join(filter(None, parts)).replace(" 's", "'s")
    return text, claim.format(subject[0].upper() + subject[1:])


def _before(tokens: Sequence[Token], span: Span) -> str:
    """Return the word before a span's phrase."""
    earlier = (token.lower for token in reversed(tokens[: span.start]))
    return next((w for w in earlier if w not in cues("determiners") | cues("numbers")), "")


def _acts(tokens: Sequence[Token], span: Span) -> bool:
    following = (token.lower for token in tokens[span.end : span.end + 1] if token.is_word)
    verbs = (word for word in following if word not in cues("links"))
    # In "a photo of Ada hangs there", it is the photo that hangs.
    is_an_object = _before(tokens, span) in cues("links") - cues("subordinators") - {"and", "but"}
    return any(map(words.is_present_verb, verbs)) and not is_an_object


def _mention(
    tokens: Sequence[Token],
    span: Span,
    entry: Entry | None,
    answers: dict[str, float],
    is_flashback: bool,
) -> Mention:
    flashback, description = span.flashback, span.description
    if entry and is_flashback and not description and flashback is None:
        flashback = _look_recalled(tokens, entry)
    if entry and not description and flashback is None and answers.get("changes", 0) > 0.5:
        description = look_after(tokens, span.end, entry)
    final = max(answers.get("dies", 0), answers.get("is_destroyed", 0))
    is_ended = max(final, answers.get("is_taken", 0)) > 0.5
    is_an_owner = any(token.is_possessive for token in tokens[span.end : span.end + 1])
    is_absent = answers.get("is_present", 1) < (0.5 if is_an_owner else _SURELY_ABSENT)
    is_hearsay = tokens[span.start].is_quoted or is_absent
    return Mention(
        name=span.name,
        kind=span.kind,
        shown=bool(description) or not is_hearsay or (is_ended and not (entry and entry.is_gone)),
        description=description,
        flashback=flashback,
        leaves=is_ended and flashback is None,
        may_return=is_ended and final < _SURELY_OVER,
        acts=_acts(tokens, span) and not is_ended and answers.get("is_present", 1) > 0.5,
        is_setting=_before(tokens, span) in ("", *cues("locatives")),
        alias=span.alias,
        group=span.kind == "thing" and words.is_plural(words.tokens(span.name)[-1].lower),
    )


def _look_recalled(tokens: Sequence[Token], entry: Entry) -> int:
    """Return the earlier look that shares most words with the prompt; on a tie, the oldest."""
    said = words.stems(words.text_of(tokens))
    overlaps = [len(said & words.stems(look.description)) for look in entry.looks[:-1]]
    return overlaps.index(max(overlaps)) if overlaps else 0
