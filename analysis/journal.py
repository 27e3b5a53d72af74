"""An append-only file of results for one run: a header line, then one entry per line."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from testbed import files

Entry = dict[str, Any]


def label_for(parts: Iterable[object], settings: Mapping[str, Any]) -> str:
    """A readable file name that differs whenever the settings do."""
    words = (re.sub(r"[^\w.]+", "-", str(part).rpartition("/")[2])[:48] for part in parts if part)
    return "-".join([*words, files.json_digest(settings)[:6]]).lower()


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_tidy = False
        first, *rest = files.read_lines(path) or [None]
        if isinstance(first, dict):
            files.check_format(first, path)
        self.header: Entry = first if isinstance(first, dict) else {}
        # An unreadable line is only a result that must be worked out again.
        self.entries: list[Entry] = [e for e in rest if isinstance(e, dict)] if self.header else []

    def append(self, header: Entry, entry: Entry) -> None:
        """Add an entry, under the header if the file is new. The caller holds the lock."""
        if not self.header:
            self.rewrite(header, [])
        elif not self._is_tidy:
            files.drop_torn_line(self.path)
        self._is_tidy = True
        files.append_line(self.path, entry)
        self.entries.append(entry)

    def rewrite(self, header: Entry, entries: list[Entry]) -> None:
        self.header, self.entries = {"format": files.FORMAT, **header}, entries
        files.write_text(self.path, "".join(map(files.json_line, [self.header, *entries])))
