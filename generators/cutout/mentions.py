"""Find the people, things and place that a prompt asks for."""

from collections.abc import Sequence
from dataclasses import dataclass

from generators.cutout.descriptions import person_traits, place_traits, thing_traits
from generators.cutout.looks import COLOURS, PERSON, Look, seeded_rng
from generators.cutout.phrases import Kind, NounPhrase, is_plural, noun, phrases, singular
from generators.cutout.vocabulary import meanings, stand_ins

_NEGATIONS = {"not", "never", "unlike", "like", "without", "than", "nor", "instead"}
_DRESSED_BY = {"in", "with", "wearing", "wears"}
_COLOUR_TRAITS = ("colour", "headwear_colour", "hair")
_PRONOUNS = {"he": "man", "she": "woman"}


@dataclass(frozen=True)
class PromptMention:
    kind: Kind
    #: The name or noun, to tell a second mention from a second entity.
    label: str
    traits: Look
    #: Whether a bracketed description follows it.
    described: bool = False
    #: None for a plural without a number.
    count: int | None = 1


def mentions(prompt: str) -> list[PromptMention]:
    """Return what a prompt asks for, in its order, each entity once."""
    by_label: dict[tuple[str, str], PromptMention] = {}
    parsed = phrases(prompt)
    for position, phrase in enumerate(parsed):
        is_negated = phrase.determiner == "no" or _NEGATIONS.intersection(phrase.lead[-2:])
        mention = (
            None if is_negated and not phrase.description else _parse_mention(parsed, position)
        )
        if mention:
            previous = by_label.get((mention.kind, mention.label))
            if previous is None or mention.described > previous.described:
                by_label[mention.kind, mention.label] = mention
    people = [m for m in by_label.values() if m.kind == "people"]
    if any(person.count == 1 for person in people):
        # In "Ana and Bea ... the sisters", the plural does not add two more people.
        return [m for m in by_label.values() if m.kind != "people" or m.count or m.described]
    pronouns = [word for p in parsed for word in _subjects(p) if word in _PRONOUNS]
    implied = [
        PromptMention("people", p, {"shape": PERSON, "sex": _PRONOUNS[p]}) for p in pronouns[:1]
    ]
    return ([] if people else implied) + list(by_label.values())


def _subjects(phrase: NounPhrase) -> list[str]:
    """Return the function words that open a clause. After "and", "she" may be a boat."""
    return [
        word
        for before, word in zip(["", *phrase.lead], phrase.lead, strict=False)
        if before != "and"
    ]


def described_look(name: str, description: str, is_character: bool) -> PromptMention:
    """Parse `name（description）` in isolation, as the painter would."""
    parsed = [phrase for phrase in phrases(f"the {name}（）") if phrase.words or phrase.names]
    phrase = parsed[-1] if parsed else NounPhrase()
    phrase.determiner, phrase.description = "" if is_character else "the", description
    return _parse_described(phrase)


def _head_noun(phrase: NounPhrase) -> tuple[Kind, str, str] | None:
    """Return the last noun that the painter knows: its table, its meaning, and the word itself."""
    for word in reversed(phrase.parts):
        if entry := noun(word):
            return (*entry, word)
    return None


def _parse_mention(parsed: Sequence[NounPhrase], position: int) -> PromptMention | None:
    phrase = parsed[position]
    if phrase.description and (phrase.words or phrase.names):
        return _parse_described(phrase)
    head, text = _head_noun(phrase), " ".join(phrase.words)
    name = phrase.names[-1] if phrase.names else ""
    if name and (not phrase.determiner or "young" in phrase.words):
        head = ("people", "anyone", name)
    if head is None:
        # "The Osprey" names a thing whose shape only a reference can supply.
        return PromptMention("things", name, thing_traits(text)) if name else None
    kind, meaning, word = head
    count = phrase.count or (None if not name and is_plural(word) else 1)
    if kind == "people":
        traits = person_traits(", ".join([text, *_attire(parsed[position + 1 :])]))
        return PromptMention(kind, name or singular(word), {**traits, "shape": PERSON}, count=count)
    if kind == "places":
        return PromptMention(kind, meaning, {"setting": meaning, **place_traits(text)})
    owns_next = phrase.possessive and any(map(_head_noun, parsed[position + 1 : position + 2]))
    only_qualifies = word != phrase.parts[-1] and phrase.determiner != "the"
    worn = word in meanings("headwear") and _DRESSED_BY.intersection(phrase.lead)
    if owns_next or only_qualifies or worn:
        return None
    traits = {"shape": meaning, **thing_traits(text.replace(word, ""))}
    return PromptMention(kind, f"{traits.get('colour', '')} {meaning}", traits, count=count)


def _attire(following: Sequence[NounPhrase]) -> list[str]:
    """Return the following phrases that describe clothing: "in a red cape and a hat"."""
    worn: list[str] = []
    for phrase in following:
        lead = [word for word in phrase.lead if word != ","]
        continues = bool(worn) and lead == ["and"]
        if not (continues or (len(lead) == 1 and lead[0] in _DRESSED_BY)) or phrase.names:
            break
        head = _head_noun(phrase)
        if (head and head[0] == "people") or not person_traits(" ".join(phrase.words)):
            break
        worn.append(" ".join(phrase.words))
    return worn


def _parse_described(phrase: NounPhrase) -> PromptMention:
    description = phrase.description
    inner = phrases(description)
    # After a name the description says what it is; words before the name may be anything.
    head = _head_noun(phrase) if not phrase.ends_with_name else None
    heads = (_head_noun(p) for p in inner[:2] if not p.possessive and not p.ends_with_name)
    subject = next(filter(None, heads), None)
    reads_as_person = {"cut", "hair", "pose"} & person_traits(description).keys()
    label = phrase.names[-1] if phrase.ends_with_name else singular((phrase.parts or [""])[-1])
    if phrase.ends_with_name and reads_as_person and not (subject and subject[0] == "things"):
        subject = ("people", "anyone", label)
    fallback: tuple[Kind, str, str] = ("things", seeded_rng(label).choice(stand_ins()), label)
    if phrase.ends_with_name and not phrase.determiner:
        fallback = ("people", "anyone", label)
    kind, meaning, _ = head or subject or fallback

    if kind == "places":
        return PromptMention(kind, meaning, {"setting": meaning, **place_traits(description)}, True)
    if kind == "things":
        traits = {"shape": meaning, "mark": "none", **thing_traits(description)}
        counts = (
            p.count for p in [phrase, *inner[:2]] if p.count and (p is phrase or _head_noun(p))
        )
        return PromptMention(
            kind, f"{traits.get('colour', '')} {meaning}", traits, True, next(counts, 1)
        )
    traits = {"shape": PERSON, "pose": "standing", **person_traits(description)}
    if not traits.keys() & set(_COLOUR_TRAITS):
        # Derive a colour from an unparsable description, or it would match every figure.
        traits["colour"] = seeded_rng("signature", description.strip(" .。")).choice(COLOURS)
    return PromptMention(kind, label, traits, True, phrase.count or 1)
