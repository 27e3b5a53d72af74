"""A table as Markdown, CSV or booktabs LaTeX. Users' text stays text in each."""

import re
from collections.abc import Callable

from analysis.results import Difference, Estimate
from analysis.stats.bootstrap import rounded
from analysis.tables.layout import Cell, Table
from stories.sheets import sheet_text

MISSING = "n/a"
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    "Δ": r"$\Delta$",
    "†": r"$\dagger$",
}


def number_text(cell: Cell, digits: int) -> str:
    value = cell.value
    if value is None:
        return MISSING
    if isinstance(value, Estimate):
        unbounded = value.lo is None or value.hi is None
        bounds = "" if unbounded else f" [{value.lo:.{digits}f}, {value.hi:.{digits}f}]"
        return f"{value.value:.{digits}f}{bounds}"
    if not isinstance(value, Difference):
        return str(value) if isinstance(value, int) else f"{value:.{digits}f}"
    if value.diff is None:
        return ""
    if value.lo is None or value.hi is None:
        return f"{value.diff:+.{digits}f}"
    return f"{value.diff:+.{digits}f} [{value.lo:+.{digits}f}, {value.hi:+.{digits}f}]"


def cell_text(cell: Cell, digits: int) -> str:
    space = " " if cell.mark and isinstance(cell.value, Difference) else ""
    return number_text(cell, digits) + space + cell.mark + "†" * cell.survives_holm


def markdown(table: Table, digits: int) -> str:
    def escaped(text: str) -> str:
        # An underscore inside a word is safe, and condition names are full of them.
        special = r"[\\`*|<>\[\]$&~]|(?<![^\W_])_|_(?![^\W_])"
        return re.sub(special, r"\\\g<0>", " ".join(text.split()))

    rows = [[escaped(title) for title in table.header]] + [
        [escaped(label), *(cell_text(cell, digits) for cell in cells)]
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
    return [f"Marked {note}" if note.startswith("+") else note for note in table.notes]


def csv(table: Table, digits: int) -> str:
    """A difference takes three columns, so that every number can be read as one."""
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


class _Number:
    """Our own figures, which need no guard against being read as a formula."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def latex(table: Table, digits: int) -> str:
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))

    def cell(value: Cell) -> str:
        text = number_text(value, digits).replace("-", "$-$")
        mark = value.mark + r"\dagger" * value.survives_holm
        return f"{text}$^{{{mark}}}$" if mark else text

    lines = [f"% {' '.join(note.split())}".replace("†", "Dagger") for note in table.notes]
    lines += [rf"\begin{{tabular}}{{l{'c' * (len(table.header) - 1)}}}", r"\toprule"]
    lines.append(" & ".join(map(escaped, table.header)) + r" \\")
    for group in table.groups:
        lines.append(r"\midrule")
        lines += [
            " & ".join([escaped(label), *map(cell, cells)]) + r" \\" for label, cells in group
        ]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"]) + "\n"


#: What every table in a format contains, by which an earlier output is known.
MARKS = {"md": "| Condition", "csv": "Condition,", "latex": "\\toprule\nCondition &"}
FORMATS: dict[str, Callable[[Table, int], str]] = {"md": markdown, "csv": csv, "latex": latex}
