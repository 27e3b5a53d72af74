"""The first sheet of an Excel workbook, read like one of our CSV files."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from memreel.common.errors import MemreelError
from memreel.common.sheets import Row, read_sheet

MAX_WORKBOOK_MIB = 16
MAX_ROWS = 100_000
_HEADER_WITHIN_ROWS = 20


def read_table(path: Path, required: Sequence[str]) -> list[Row]:
    """Read the rows of a workbook or CSV file, below the first that names these columns."""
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
    return str(int(cell) if is_whole else cell).strip()


def _cells(path: Path) -> Iterable[Sequence[Any]]:
    import pandas as pd

    if path.stat().st_size > MAX_WORKBOOK_MIB * 2**20:
        raise MemreelError(f"{path} is over the limit of {MAX_WORKBOOK_MIB} MiB. Split it.")
    try:
        sheet = pd.read_excel(path, header=None, dtype=object, na_filter=False, nrows=MAX_ROWS + 1)
    except Exception as error:
        raise MemreelError(f"{path} is damaged or not a workbook. Save it again.") from error
    if len(sheet) > MAX_ROWS:
        raise MemreelError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split it.")
    return sheet.itertuples(index=False)
