"""The tables that a name stands for, from frozen files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from analysis.results import ANALYSIS, Analysis
from analysis.tables.catalogue import SIDE_TABLES, named_table
from analysis.tables.frozen import CAUSE_TABLES, cause_tables, read_frozen
from analysis.tables.layout import KINDS, Table, TableOptions
from memreel.common.errors import MemreelError, short_list

#: Stands for every table that the files have anything for.
EACH = "each"
NAMES = (*KINDS, *SIDE_TABLES, *CAUSE_TABLES.values())


def rebuilt_tables(paths: Sequence[Path], choice: TableOptions) -> list[tuple[str, Table]]:
    """Rebuild the chosen tables. A name such as `stages` also picks `stages-missed`."""
    causes = {path: cause_tables(path) for path in paths}
    studies = [p for p, own in causes.items() if own is None or (p / ANALYSIS).exists() or not own]
    results = read_frozen(studies)

    def tables(kind: str) -> list[tuple[str, Table]]:
        names = [n for n in NAMES if kind in (EACH, n, n.partition("-")[0])]
        found = [(n, _table(r, replace(choice, kind=n), kind)) for r in results for n in names]
        found += [(n, own.get(n)) for own in causes.values() if own for n in names]
        return [(name, table) for name, table in found if table]

    if found := tables(choice.kind if results or choice.kind != "main" else EACH):
        return found
    there = dict.fromkeys(name for name, _ in tables(EACH))
    raise MemreelError(
        f"These results have no table {choice.kind}. They have {short_list(there, 30)}. "
        "docs/paper.md says what each table needs."
    )


def _table(results: Analysis, choice: TableOptions, asked: str) -> Table | None:
    lacks_references = choice.kind == "references" and "ref_empty" not in results.metrics
    if choice.kind in CAUSE_TABLES.values() or (asked == EACH and lacks_references):
        return None
    return named_table(results, choice)
