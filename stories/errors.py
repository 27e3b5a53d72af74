"""The one exception that commands show without a traceback."""

from collections.abc import Iterable

from stories.secrets import without_secrets


class MemreelError(Exception):
    """A mistake the user can fix. Its message names the cause and the remedy."""

    def __str__(self) -> str:
        return str(without_secrets(super().__str__()))


def short_list(names: Iterable[object], most: int = 5) -> str:
    """List names in a message, cutting a long list short."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def pluralise(count: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{count:,} {noun if count == 1 else plural}"
