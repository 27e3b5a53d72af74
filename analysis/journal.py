"""An append-only file of results for one run: a header line, then one entry per line."""

from pathlib import Path
from typing import Any

from testbed.disk import files
from testbed.disk.set_aside import set_aside
from testbed.migration import migrate_journal

Entry = dict[str, Any]


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_tidy = False
        first, *rest = files.read_lines(path) or [None]
        if isinstance(first, dict):
            files.check_format(first, path)
        header = first if isinstance(first, dict) else {}
        # An unreadable line is only a result that must be computed again.
        entries = [entry for entry in rest if isinstance(entry, dict)] if header else []
        self.header, self.entries = migrate_journal(header, entries)

    def append(self, header: Entry, entry: Entry) -> None:
        """Add an entry, under the header if the file is new. The caller holds the lock."""
        if not self.header:
            self.rewrite(header, [])
        elif not self._is_tidy:
            files.drop_torn_line(self.path)
        self._is_tidy = True
        files.append_line(self.path, entry)
        self.entries.append(entry)

    def add_settings(self, settings: Entry) -> None:
        """Add to the header's settings what was only learnt while the entries were computed."""
        stored = self.header.get("settings", {})
        if self.header and not settings.keys() <= stored.keys():
            self._write(self.header | {"settings": settings | stored}, self.entries)

    def rewrite(self, header: Entry, entries: list[Entry]) -> None:
        """Replace the file's content, and set the old aside unless all of it is still there."""
        header = {"format": files.FORMAT, **header}
        old, new = (
            files.json_line(pair) for pair in ([self.header, self.entries], [header, entries])
        )
        if old == new:
            return
        is_kept = self.header.items() <= header.items() if self.header else not self.path.exists()
        if not (
            is_kept and {*map(files.json_line, self.entries)} <= {*map(files.json_line, entries)}
        ):
            set_aside(self.path.parent, f"{self.path.name} was written anew", copied=[self.path])
        self._write(header, entries)

    def _write(self, header: Entry, entries: list[Entry]) -> None:
        self.header, self.entries = header, entries
        files.write_text(self.path, "".join(map(files.json_line, [header, *entries])))
