"""Read and write CSV files, tolerating the dialects that spreadsheets export."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from memreel.common.errors import MemreelError
from memreel.common.user_files import read_text

_DELIMITERS = ",;\t|"
_MAX_HEADER_LINES = 20
_SUMMARY_ROW = re.compile(r"\s*(totals?|sum|mean|average):?[\d\s.,+-]*", re.IGNORECASE)
_NUMBER = re.compile(r"\s*(\d+([.,]\d+)?\s*)?")
#: A number such as 1,234, whose mark is a thousands separator or a decimal mark by locale.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[+-]?\d+([.,])\d+")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)\s(?=\d{3}(?!\d))")
_FORMULA_START = re.compile(r"'*[=+\-@\t\r]")


class NoHeaderError(MemreelError):
    pass


@dataclass(frozen=True)
class Row:
    """One data row, with cells under normalised column names."""

    path: Path
    line: int
    cells: Mapping[str, str]
    #: The sheet's decimal mark, or None if it is ambiguous.
    decimal_mark: str | None = "."

    def get(self, column: str) -> str:
        return self.cells.get(column, "")

    def text(self, column: str) -> str:
        if not self.get(column):
            raise self.mistake(f"{column} is empty. Fill it in or delete the row")
        return self.get(column)

    def number(self, column: str) -> float:
        """Read a number written with a decimal point or a decimal comma."""
        text = self.text(column)
        if (mark := _AMBIGUOUS.fullmatch(text)) and mark[1] != self.decimal_mark:
            raise self.mistake(
                f"{column} {text!r} may hold a thousands separator or a decimal mark. "
                f"Write {text.replace(mark[1], '')} or {text}0"
            )
        try:
            value = float(_THOUSANDS_SPACE.sub("", text).replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.mistake(f"{column} must be a number, not {text!r}")
        return value

    def seconds(self, column: str) -> float:
        """Read seconds, or a time such as 1:02:03.5."""
        if ":" not in (text := self.text(column)):
            return self.number(column)
        if re.fullmatch(r"(\d+:){2}\d+[:;]\d+", text):
            raise self.mistake(
                f"{column} {text!r} ends in a frame count, and no frame rate is known. "
                "Write seconds, or h:mm:ss.sss"
            )
        if not (parts := re.fullmatch(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?)", text)):
            raise self.mistake(f"{column} must be seconds or h:mm:ss, not {text!r}")
        return 3600 * int(parts[1] or 0) + 60 * int(parts[2]) + float(parts[3].replace(",", "."))

    def mistake(self, message: str) -> MemreelError:
        return MemreelError(f"{self.path}, line {self.line}: {message}.")


def read_sheet(
    path: Path,
    required: Sequence[str],
    aliases: Mapping[str, str] | None = None,
    max_lines: int = 1_000_000,
) -> list[Row]:
    """Read the rows below the first line that names every required column."""

    def normalise_column(cell: str) -> str:
        name = re.sub(r"[\s_-]+", "_", cell.strip().lstrip("\ufeff#").strip().lower())
        return (aliases or {}).get(name, name)

    if (text := read_text(path)).count("\n") > max_lines:
        raise MemreelError(f"{path} is over the limit of {max_lines:,} lines. Split it.")
    lines = text.split("\n")
    for header_index, line in enumerate(lines[:_MAX_HEADER_LINES]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            header = [normalise_column(cell) for cell in cells]
            if set(required) <= set(header):
                # A single column of numbers has no separator, so its commas are decimal.
                is_numeric = len(header) == 1 and all(
                    map(_NUMBER.fullmatch, lines[header_index + 1 :])
                )
                body = _parse_rows(path, lines, header_index + 1, ";" if is_numeric else delimiter)
                body = [(n, c) for n, c in body if any(c) and [*map(normalise_column, c)] != header]
                if body and _SUMMARY_ROW.fullmatch(" ".join(body[-1][1])):
                    body.pop()
                mark = _infer_decimal_mark(cells for _, cells in body) if delimiter == ";" else "."
                return [_make_row(path, number, header, cells, mark) for number, cells in body]
    raise NoHeaderError(
        f"{path} has no header row with the columns {', '.join(required)}. Add one."
    )


def _parse_rows(
    path: Path, lines: Sequence[str], start: int, delimiter: str
) -> list[tuple[int, list[str]]]:
    # Space after a closing quote is harmless, but a quote left open would swallow later rows.
    body = re.sub(r'" +$', '"', "\n".join(lines[start:]), flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return [(start + reader.line_num, [_unescape_cell(cell) for cell in row]) for row in reader]
    except csv.Error as error:
        raise MemreelError(
            f"{path}, line {start + reader.line_num}: {error}. Check the quotation marks."
        ) from error


def _infer_decimal_mark(rows: Iterable[Sequence[str]]) -> str | None:
    """Infer the decimal mark from the unambiguous numbers, or return None unless they agree."""
    numbers = (_DECIMAL.fullmatch(cell) for cells in rows for cell in cells)
    marks = {number[1] for number in numbers if number and not _AMBIGUOUS.fullmatch(number[0])}
    return marks.pop() if len(marks) == 1 else None


def _make_row(
    path: Path, line: int, header: Sequence[str], cells: Sequence[str], decimal_mark: str | None
) -> Row:
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise MemreelError(f"{path} names a column twice. Keep one of the two.")
    row = Row(path, line, dict(zip(header, cells, strict=False)), decimal_mark)
    if any(cells[len(header) :]):
        raise row.mistake("more cells than columns. Put text that holds the separator in quotes")
    return row


def _unescape_cell(cell: str) -> str:
    cell = cell.replace("\xa0", " ").strip()
    return cell[1:] if cell.startswith("'") and _FORMULA_START.match(cell) else cell


def format_csv(rows: Iterable[Sequence[object]]) -> str:
    """Format rows as CSV. Text that would run as a formula is escaped with an apostrophe."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [
            f"'{cell}" if isinstance(cell, str) and _FORMULA_START.match(cell) else cell
            for cell in row
        ]
        for row in rows
    )
    return buffer.getvalue()
