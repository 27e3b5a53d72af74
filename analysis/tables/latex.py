"""A table as booktabs LaTeX that fits its page, with its source and marks in the caption."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse

from analysis.tables.cells import cell_text, number_text
from analysis.tables.latex_text import engine_notes, escape_latex
from analysis.tables.layout import Cell, Table

_ARROWS = {"higher": r" $\uparrow$", "lower": r" $\downarrow$"}
#: What a page holds in small type. A block that is still too wide is scaled down.
_PAGE_COLUMNS, _PAGE_LINES = 135, 34
_RULE_LINES = 3
# Without graphicx, the table is set as it is.
_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_OPENING = (r"\begin{table}[htbp]", r"\centering\small\providecommand{\resizebox}[3]{#3}")

#: A label and its cells, or None for a rule.
Row = tuple[str, list[Cell]] | None


def tabular(table: Table, digits: int) -> str:
    """Write only the `tabular`, for the user's own float. The caption becomes a comment."""
    lines = _block(table, _rows(table), range(len(table.header) - 1), digits)
    return _with_comments(_caption(table), lines)


def latex(table: Table, digits: int) -> str:
    """Write a float. A wide table is split into column blocks, and a long one into more floats."""
    rows, floats, lines_left = _rows(table), list[list[str]](), 0
    for columns in _column_blocks(table, digits):
        for start in range(0, len(rows), _PAGE_LINES - _RULE_LINES):
            part = rows[start : start + _PAGE_LINES - _RULE_LINES]
            if (lines_left := lines_left - len(part) - _RULE_LINES) < 0:
                floats.append([])
                lines_left = _PAGE_LINES - len(part) - _RULE_LINES
            floats[-1] += [r"\medskip", _FIT, *_block(table, part, columns, digits), "}", ""]
    captions = [
        " ".join(filterfalse(_is_warning, _caption(table))),
        *[f"{table.heading}, continued.".lstrip(", ")] * len(floats),
    ]
    lines = [
        line
        for caption, body in zip(captions, floats, strict=False)
        for line in (*_OPENING, rf"\caption{{{escape_latex(caption)}}}", *body, r"\end{table}")
    ]
    return _with_comments([*filter(_is_warning, table.notes)], lines)


def _is_warning(note: str) -> bool:
    """Return whether a note is for the author, and so a comment rather than part of the caption."""
    return note.startswith("Warning: ")


def _with_comments(notes: Sequence[str], lines: Sequence[str]) -> str:
    comments = (" ".join(note.split()) for note in (*notes, *engine_notes("".join(lines))))
    return "\n".join([*(f"% {c}".replace("†", "Dagger") for c in comments), *lines]) + "\n"


def _rows(table: Table) -> list[Row]:
    cases = [Cell(table.cases.get(title, "")) for title in table.header[1:]]
    groups = [*table.groups, *([[("Cases", cases)]] if table.cases else [])]
    return [row for group in groups for row in (None, *group)][1:]


def _caption(table: Table) -> list[str]:
    sentences = [f"{table.heading}."] if table.heading else []
    sentences += [f"Marked {note}" if note.startswith("+") else note for note in table.notes]
    rows = list(filter(None, _rows(table)))
    if any(cell.is_best for _, cells in rows for cell in cells):
        sentences.append("Bold: best.")
    return sentences


def _column_blocks(table: Table, digits: int) -> Iterator[range]:
    rows = list(filter(None, _rows(table)))
    texts = [
        table.header,
        *([label, *(cell_text(c, digits) for c in cells)] for label, cells in rows),
    ]
    labels, *widths = (3 + max(map(len, column)) for column in zip(*texts, strict=True))
    start = 0
    for end in range(1, len(widths)):
        if labels + sum(widths[start : end + 1]) > _PAGE_COLUMNS:
            yield range(start, end)
            start = end
    yield range(start, len(widths))


def _block(table: Table, rows: Sequence[Row], columns: range, digits: int) -> list[str]:
    def titled(text: str) -> str:
        return escape_latex(text) + _ARROWS.get(table.better.get(text) or "", "")

    def line(row: Row) -> str:
        if row is None:
            return r"\midrule"
        return (
            " & ".join([titled(row[0]), *(_cell(row[1][index], digits) for index in columns)])
            + r" \\"
        )

    header = [
        escape_latex(table.header[0]),
        *(titled(table.header[index + 1]) for index in columns),
    ]
    opening = [rf"\begin{{tabular}}{{l{'c' * len(columns)}}}", r"\toprule"]
    body = [" & ".join(header) + r" \\", r"\midrule", *map(line, rows)]
    return [*opening, *body, r"\bottomrule", r"\end{tabular}%"]


def _cell(cell: Cell, digits: int) -> str:
    if isinstance(cell.value, str):
        return escape_latex(cell.value)
    text = number_text(cell, digits).replace("-", "$-$")
    text = rf"\textbf{{{text}}}" if cell.is_best else text
    mark = cell.mark + (r"\dagger" if cell.survives_holm else "")
    return f"{text}$^{{{mark}}}$" if mark else text
