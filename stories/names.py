"""Where a text names an entity."""

import re
from collections.abc import Iterator


def mentions(name: str, text: str, any_case: bool = True) -> Iterator[tuple[int, int]]:
    """Yield a name's places: as spelt, even inside a word, then as a word in any other case."""
    for match in re.finditer(f"(?={re.escape(name)})", text):
        yield match.start(), match.start() + len(name)
    if any_case:
        whole = rf"(?<![A-Za-z]){re.escape(name)}(?![A-Za-z])"
        yield from (match.span() for match in re.finditer(whole, text, re.IGNORECASE))


def first_mention(name: str, text: str) -> tuple[int, int] | None:
    return next(mentions(name, text), None)


def is_named(name: str, text: str) -> bool:
    """Return whether the text has the name as a whole word, in any case."""
    return bool(re.search(rf"(?<![A-Za-z]){re.escape(name)}(?![A-Za-z])", text, re.IGNORECASE))
