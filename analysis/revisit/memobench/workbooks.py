"""The first sheet of an Excel workbook, read like one of our CSV files."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from stories.errors import MemreelError
from stories.sheets import Row, read_sheet

MAX_WORKBOOK_MIB = 16
MAX_ROWS = 100_000
_HEADER_WITHIN_ROWS = 20


def read_table(path: Path, required: Sequence[str]) -> list[Row]:
    """The rows of an `.xlsx`, `.xls` or CSV file, below the first that names these columns."""
    if path.suffix.lower() not in (".xlsx", ".xls"):
        return read_sheet(path, required)
    rows = [[_text(cell) for cell in row] for row in _cells(path)]
    for above, row in enumerate(rows[:_HEADER_WITHIN_ROWS]):
        header = [re.sub(r"[\s_-]+", "_", cell.lower()) for cell in row]
        if set(required) <= set(header):
            body = enumerate(rows[above + 1 :], start=above + 2)
            return [Row(path, n, dict(zip(header, r, strict=False))) for n, r in body if any(r)]
    raise MemreelError(f"{path} has no header row with the columns {', '.join(required)}. Add one.")


def _text(cell: Any) -> str:
    is_whole = isinstance(cell, float) and cell.is_integer()
    return "" if cell is None else str(int(cell) if is_whole else cell).strip()


def _cells(path: Path) -> Iterable[Sequence[Any]]:
    import openpyxl
    import xlrd

    if path.stat().st_size > MAX_WORKBOOK_MIB * 2**20:
        raise MemreelError(f"{path} is over the limit of {MAX_WORKBOOK_MIB} MiB. Split it.")
    try:
        with path.open("rb") as file:
            # By content, since workbooks are often saved under the other suffix.
            if file.read(2) == b"PK":
                sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
                sheet.reset_dimensions()
                rows = sheet.iter_rows(values_only=True)
                return [row for _, row in zip(range(MAX_ROWS), rows, strict=False)]
        old = xlrd.open_workbook(path).sheet_by_index(0)
        return [old.row_values(number) for number in range(old.nrows)]
    except Exception as error:
        raise MemreelError(f"{path} is damaged or not a workbook. Save it again.") from error
