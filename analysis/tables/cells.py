"""Format a table cell as text."""

from analysis.results import Difference, Estimate
from analysis.tables.layout import Cell

MISSING = "n/a"


def number_text(cell: Cell, digits: int) -> str:
    value = cell.value
    if value is None:
        return MISSING
    if isinstance(value, str):
        return value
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
    dagger = "†" if cell.survives_holm else ""
    return number_text(cell, digits) + space + cell.mark + dagger
