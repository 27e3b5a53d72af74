"""A table as Markdown or CSV, and the list of all formats. Users' text stays text in each."""

import re
from collections.abc import Callable

from analysis.results import Difference, Estimate
from analysis.stats.bootstrap import rounded
from analysis.tables.cells import cell_text
from analysis.tables.latex import latex, tabular
from analysis.tables.layout import Cell, Table
from memreel.common.sheets import sheet_text


def markdown(table: Table, digits: int) -> str:
    def escaped(text: str) -> str:
        # An underscore inside a word is safe, and condition names are full of them.
        special = r"[\\`*|<>\[\]$&~]|(?<![^\W_])_|_(?![^\W_])"
        return re.sub(special, r"\\\g<0>", " ".join(text.split()))

    def shown(cell: Cell) -> str:
        return escaped(cell.value) if isinstance(cell.value, str) else cell_text(cell, digits)

    rows = [[escaped(title) for title in table.header]] + [
        [escaped(label), *(shown(cell) for cell in cells)]
        for group in table.groups
        for label, cells in group
    ]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    padded = (map(str.ljust, row, widths) for row in rows)
    lines = [f"| {' | '.join(row)} |" for row in padded]
    return "\n".join([*lines, "", *(escaped(note) for note in _as_sentences(table))]) + "\n"


def _as_sentences(table: Table) -> list[str]:
    # A line that starts with "+ " would become a list.
    said = [f"Marked {note}" if note.startswith("+") else note for note in table.notes]
    cases = "; ".join(f"{title} {count}" for title, count in table.cases.items())
    return [*said, f"Cases: {cases}."] if cases else said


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
        mark = _Number(cell.mark + "†" * cell.survives_holm)
        return [*(rounded(part, max(4, digits)) for part in (value.diff, value.lo, value.hi)), mark]

    body = [
        [label, *(f for pair in zip(table.header[1:], cells, strict=True) for f in fields(*pair))]
        for label, cells in rows
    ]
    return sheet_text([[*header, "Source"], *([*row, table.provenance] for row in body)])


def numbers(table: Table, digits: int) -> str:
    """Write CSV in which every figure is a bare number, with columns for bounds and marks."""
    rows = [(label, cells) for group in table.groups for label, cells in group]
    columns: list[list[object]] = [[table.header[0], *(label for label, _ in rows)]]
    for index, title in enumerate(table.header[1:]):
        cells = [cells[index] for _, cells in rows]
        parts = [_parts(cell, digits) for cell in cells]
        for suffix in ("", " lo", " hi", " mark", " Holm"):
            if not suffix or any(suffix in own for own in parts):
                columns.append([title + suffix, *(own.get(suffix) for own in parts)])
    columns.append(["Source", *[table.provenance] * len(rows)])
    return sheet_text(zip(*columns, strict=True))


def _parts(cell: Cell, digits: int) -> dict[str, object]:
    """Split a cell into numbers, by the ending of each one's column. A mark is 1 or -1."""
    value, found = cell.value, dict[str, object]()
    if isinstance(value, Estimate | Difference):
        found = {" lo": rounded(value.lo, digits), " hi": rounded(value.hi, digits)}
        value = value.value if isinstance(value, Estimate) else value.diff
    found[""] = rounded(value, digits) if isinstance(value, float) else value
    if cell.mark:
        found[" mark"] = int(f"{cell.mark}1")
    return found | ({" Holm": 1} if cell.survives_holm else {})


class _Number:
    """Our own figures, which need no guard against being read as a formula."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def mark_of(table: Table, kind: str) -> str:
    """Return what every table like this one contains, by which an earlier output is known."""
    kind = "latex" if kind == "tabular" else kind
    return {"md": "| {}", "latex": "\\toprule\n{} &"}.get(kind, "{},").format(table.header[0])


FORMATS: dict[str, Callable[[Table, int], str]] = {
    "md": markdown,
    "csv": csv,
    "numbers": numbers,
    "latex": latex,
    "tabular": tabular,
}
