"""Where a text names an entity.

A name stands between Unicode's word boundaries (UAX #29), which fall between any two characters
of a script without spaces. As that annex advises, they are tailored for what attaches to a name.
"""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

import regex

Span = tuple[int, int]
Finder = Callable[[str, str], Iterable[Span]]

_ALIKE = str.maketrans(dict.fromkeys("’‘ʼ＇`´", "'") | dict.fromkeys("\xa0\u202f\u3000", " "))
_MAY_START = regex.compile(
    r"""(?V1wx) \b
    | (?<=[.:_])                                # Flashback:Ada
    | (?<=(?i:\b(?:[cdjlmnst]|un|\w*qu|\w+ll))')  # l'anneau, but not O'Neil
    | (?<=(?<!\w)')                             # 'Ada'
    | (?<=\b[והבכלמשوفبكل]{1,2}|\b[وفبك]?ال)      # Hebrew's and Arabic's prefixes
    """
)
_MAY_END = regex.compile(
    r"""(?V1wx) \b
    | (?=[.:]\p{L}|_(?![\p{L}\p{N}]))
    | (?='(?!t\b)\p{Ll}|'S\b)                   # Ada's, but not don't
    | (?=[은는이가을를의에와과도만로으랑한께아야처보부까씨님들])  # Korean's particles
    """
)
_finder: ContextVar[Finder | None] = ContextVar("finder", default=None)


def normalized(text: str) -> str:
    """Return the text in NFC, with one kind of apostrophe and of space."""
    return unicodedata.normalize("NFC", text).translate(_ALIKE)


def name_key(name: str) -> str:
    """Return what all spellings of a name have in common."""
    return normalized(name.casefold())


def mentions(name: str, text: str) -> list[Span]:
    """Return a name's places in the text: first in its own letter case, then in any other."""
    if finder := _finder.get():
        return list(finder(name, text))
    name, (plain, offsets) = normalized(name), _normalized_with_offsets(text)
    found = [
        match
        for match in _pattern(name).finditer(plain, overlapped=True)
        if match.start() in offsets
        and match.end() in offsets
        and _MAY_START.match(plain, match.start())
        and _MAY_END.match(plain, match.end())
    ]
    found.sort(key=lambda match: match[0] != name)
    return [(offsets[match.start()], offsets[match.end()]) for match in found]


def is_named(name: str, text: str) -> bool:
    return bool(mentions(name, text))


def names_in(names: Iterable[str], text: str) -> list[tuple[str, Span]]:
    """Return every mention of these names, in order. One inside a longer name does not count."""
    found: list[tuple[str, Span]] = []
    for name in sorted(names, key=lambda name: -len(normalized(name))):
        taken = [span for other, span in found if name_key(other) != name_key(name)]
        found += [(name, span) for span in mentions(name, text) if is_free(span, taken)]
    return sorted(found, key=lambda mention: mention[1])


def is_free(span: Span, taken: Sequence[Span]) -> bool:
    return all(span[1] <= start or end <= span[0] for start, end in taken)


@contextmanager
def names_found_by(finder: Finder) -> Iterator[None]:
    """Find names by another rule, to recognise a story that was stored under that rule."""
    token = _finder.set(finder)
    try:
        yield
    finally:
        _finder.reset(token)


@lru_cache(maxsize=4096)
def _pattern(name: str) -> regex.Pattern[str]:
    return regex.compile(regex.escape(name), regex.IGNORECASE | regex.FULLCASE)


@lru_cache(maxsize=16)
def _normalized_with_offsets(text: str) -> tuple[str, range | dict[int, int]]:
    """Return the normalized text, and where each of its graphemes starts in the original."""
    if text.isascii():
        return text.translate(_ALIKE), range(len(text) + 1)
    parts, offsets, length = [], {0: 0}, 0
    for grapheme in regex.finditer(r"\X", text):
        parts.append(normalized(grapheme[0]))
        length += len(parts[-1])
        offsets[length] = grapheme.end()
    return "".join(parts), offsets
