"""What a prompt says without a model: looks in brackets, and which phrases could be names."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from memories.ledger.record import Entry
from testbed import name_key, normalized

_BRACKETS = regex.compile(r"\s*(?:（([^）]*)）|\(([^)]*)\))")
# A line such as "Ada: a woman in red", above the action.
_CARD = regex.compile(r"^((?:[\w'-]+ ){0,5}[\w'-]+): ([^\n（）()]+)\n(?=\s*\S)", regex.MULTILINE)
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|(?!(?<=')s\b)[^\W{_UNSPACED}]+(?:-[^\W{_UNSPACED}]+)*")
_CLAUSE = regex.compile(r"[\w' -]+")
_NAME_WORDS = 6


class Bracket(NamedTuple):
    #: The clause that ends where it opens.
    before: str
    look: str


def split_looks(prompt: str) -> tuple[str, list[Bracket]]:
    """Return a prompt without its looks in brackets, and those looks."""
    text = _CARD.sub(r"\1（\2）.\n", normalized(prompt))
    brackets = []
    for match in _BRACKETS.finditer(text):
        preceding = _BRACKETS.sub(",", text[: match.start()])
        clause, look = (
            regex.search(r"(?r)[\w' -]*$", preceding),
            (match[1] or match[2] or "").strip(),
        )
        if clause and look and _WORD.search(clause[0]):
            brackets.append(Bracket(clause[0].strip(), look))
    return " ".join(_BRACKETS.sub("", text).split()), brackets


def phrases(text: str, at_end: bool = False) -> list[str]:
    """List every run of a few words within a clause, or only those that end the text."""
    found = []
    for clause in _CLAUSE.findall(text):
        spans = [match.span() for match in _WORD.finditer(clause)]
        for last in range(len(spans) - 1 if at_end else 0, len(spans)):
            firsts = spans[max(0, last + 1 - _NAME_WORDS) : last + 1]
            found += [clause[start : spans[last][1]] for start, _ in firsts]
    return list(dict.fromkeys(found))


def words(text: str) -> list[str]:
    return [name_key(word) for word in _WORD.findall(normalized(text).replace("-", " "))]


def stems(text: str) -> frozenset[str]:
    """Return the longer words without a plural's s, for rough comparisons."""
    return frozenset(word.removesuffix("s") for word in words(text) if len(word) > 3)


def is_said(name: str, text: str) -> bool:
    """Return whether a word of the text begins with the name's last word."""
    return any(word.startswith(last) for last in words(name)[-1:] for word in words(text))


def entry_named(name: str, entries: Sequence[Entry], longer_too: bool = False) -> Entry | None:
    """Find the one entry that a name stands for: itself, or a short form such as a surname.

    With `longer_too`, any name may also have words before it, as in "empty beach".
    """
    given = _singular(name)
    forms = [(entry, _singular(entry.name)) for entry in entries]

    def is_short_form(entry: Entry, form: list[str]) -> bool:
        is_proper = entry.kind == "person" and not name.islower()
        return {*given} < {*form} and (is_proper or given[-1] == form[-1])

    def is_long_form(entry: Entry, form: list[str]) -> bool:
        return (longer_too or not entry.name.islower()) and given[-len(form) :] == form

    for fits in (lambda _, form: form == given, is_short_form, is_long_form):
        matches = {
            entry.name: entry for entry, form in forms if given and form and fits(entry, form)
        }
        if len(matches) == 1:
            return next(iter(matches.values()))
    return None


def _singular(name: str) -> list[str]:
    """Return a name's words, without a common noun's plural s. Mr Adams is not Adam."""
    return words(regex.sub(r"\b(\p{Ll}{3,})s$", r"\1", name))
