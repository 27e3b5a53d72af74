"""Find entity names in text.

A name lies between Unicode word boundaries (UAX #29), which fall between any two characters of a
script without spaces. As UAX #29 advises, the boundaries are tailored to allow affixes on a name.
"""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

import regex

Span = tuple[int, int]
Finder = Callable[[str, str], Iterable[Span]]

_EQUIVALENT_CHARS = str.maketrans(
    dict.fromkeys("’‘ʼ＇`´", "'") | dict.fromkeys("\xa0\u202f\u3000", " ")
)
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
    return unicodedata.normalize("NFC", text).translate(_EQUIVALENT_CHARS)


def name_key(name: str) -> str:
    """Return a key that ignores case and Unicode variants of a name."""
    return normalized(name.casefold())


def mentions(name: str, text: str) -> list[Span]:
    """Return a name's spans in the text, exact-case matches first."""
    if finder := _finder.get():
        return list(finder(name, text))
    name, (normalized_text, offsets) = normalized(name), _normalized_with_offsets(text)
    matches = [
        match
        for match in _pattern(name).finditer(normalized_text, overlapped=True)
        if match.start() in offsets
        and match.end() in offsets
        and _MAY_START.match(normalized_text, match.start())
        and _MAY_END.match(normalized_text, match.end())
    ]
    matches.sort(key=lambda match: match[0] != name)
    return [(offsets[match.start()], offsets[match.end()]) for match in matches]


def is_named(name: str, text: str) -> bool:
    return bool(mentions(name, text))


def names_in(names: Iterable[str], text: str) -> list[tuple[str, Span]]:
    """Return every mention of these names, in order. One inside a longer name does not count."""
    matches: list[tuple[str, Span]] = []
    for name in sorted(names, key=lambda name: -len(normalized(name))):
        taken = [span for other, span in matches if name_key(other) != name_key(name)]
        matches += [(name, span) for span in mentions(name, text) if is_free(span, taken)]
    return sorted(matches, key=lambda mention: mention[1])


def is_free(span: Span, taken: Sequence[Span]) -> bool:
    return all(span[1] <= start or end <= span[0] for start, end in taken)


@contextmanager
def use_name_finder(finder: Finder) -> Iterator[None]:
    """Temporarily use another name matcher, to recognise a story that was stored with it."""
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
        return text.translate(_EQUIVALENT_CHARS), range(len(text) + 1)
    parts, offsets, length = [], {0: 0}, 0
    for grapheme in regex.finditer(r"\X", text):
        parts.append(normalized(grapheme[0]))
        length += len(parts[-1])
        offsets[length] = grapheme.end()
    return "".join(parts), offsets
