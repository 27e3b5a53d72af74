"""Render a table as Markdown or CSV, and list all formats. Each escapes users' text."""

import re
from collections.abc import Callable

from analysis.results import Difference, Estimate
from analysis.stats.bootstrap import rounded
from analysis.tables.cells import cell_text
from analysis.tables.latex import latex, tabular
from analysis.tables.layout import Cell, Table
from memreel.common.sheets import format_csv


def markdown(table: Table, digits: int) -> str:
    def escape(text: str) -> str:
        # An underscore inside a word is safe, and condition names are full of them.
        special = r"[\\`*|<>\[\]$&~]|(?<![^\W_])_|_(?![^\W_])"
        return re.sub(special, r"\\\g<0>", " ".join(text.split()))

    def render(cell: Cell) -> str:
        return escape(cell.value) if isinstance(cell.value, str) else cell_text(cell, digits)

    rows = [[escape(title) for title in table.header]] + [
        [escape(label), *(render(cell) for cell in cells)]
        for group in table.groups
        for label, cells in group
    ]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    padded = (map(str.ljust, row, widths) for row in rows)
    lines = [f"| {' | '.join(row)} |" for row in padded]
    return "\n".join([*lines, "", *(escape(note) for note in _markdown_notes(table))]) + "\n"


def _markdown_notes(table: Table) -> list[str]:
    # A line that starts with "+ " would become a list.
    notes = [f"Marked {note}" if note.startswith("+") else note for note in table.notes]
    cases = "; ".join(f"{title} {count}" for title, count in table.cases.items())
    return [*notes, f"Cases: {cases}."] if cases else notes


def csv(table: Table, digits: int) -> str:
    """Write CSV as printed: a rate carries its mark, and a difference takes four columns."""
    rows = [(label, cells) for group in table.groups for label, cells in group]
    header = [table.header[0]]
    for title in table.header[1:]:
        is_difference = title.startswith("Δ ")
        header += [title, *(f"{title} {part}" for part in ("lo", "hi", "mark") if is_difference)]

    def fields(title: str, cell: Cell) -> list[object]:
        if not title.startswith("Δ "):
            return [_Number(cell_text(cell, digits)) if cell.value is not None else ""]
        value = cell.value if isinstance(cell.value, Difference) else Difference(diff=None)
        mark = _Number(cell.mark + ("†" if cell.survives_holm else ""))
        return [*(rounded(part, max(4, digits)) for part in (value.diff, value.lo, value.hi)), mark]

    body = [
        [label, *(f for pair in zip(table.header[1:], cells, strict=True) for f in fields(*pair))]
        for label, cells in rows
    ]
    return format_csv([[*header, "Source"], *([*row, table.provenance] for row in body)])


def numbers(table: Table, digits: int) -> str:
    """Write CSV in which every figure is a bare number, with columns for bounds and marks."""
    rows = [(label, cells) for group in table.groups for label, cells in group]
    columns: list[list[object]] = [[table.header[0], *(label for label, _ in rows)]]
    for index, title in enumerate(table.header[1:]):
        cells = [cells[index] for _, cells in rows]
        parts = [_split_cell(cell, digits) for cell in cells]
        for suffix in ("", " lo", " hi", " mark", " Holm"):
            if not suffix or any(suffix in part for part in parts):
                columns.append([title + suffix, *(part.get(suffix) for part in parts)])
    columns.append(["Source", *[table.provenance] * len(rows)])
    return format_csv(zip(*columns, strict=True))


def _split_cell(cell: Cell, digits: int) -> dict[str, object]:
    """Split a cell into numbers, keyed by column suffix. A mark becomes 1 or -1."""
    value, parts = cell.value, dict[str, object]()
    if isinstance(value, Estimate | Difference):
        parts = {" lo": rounded(value.lo, digits), " hi": rounded(value.hi, digits)}
        value = value.value if isinstance(value, Estimate) else value.diff
    parts[""] = rounded(value, digits) if isinstance(value, float) else value
    if cell.mark:
        parts[" mark"] = int(f"{cell.mark}1")
    return parts | ({" Holm": 1} if cell.survives_holm else {})


class _Number:
    """Formatted numbers, which bypass the escaping of spreadsheet formulas."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def output_marker(table: Table, kind: str) -> str:
    """Return a marker that every such table contains, to recognise an earlier output file."""
    kind = "latex" if kind == "tabular" else kind
    return {"md": "| {}", "latex": "\\toprule\n{} &"}.get(kind, "{},").format(table.header[0])


FORMATS: dict[str, Callable[[Table, int], str]] = {
    "md": markdown,
    "csv": csv,
    "numbers": numbers,
    "latex": latex,
    "tabular": tabular,
}
