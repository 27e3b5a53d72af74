"""Rebuild tables by name from frozen results."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from analysis.rates.metrics import PAPER
from analysis.results import ANALYSIS, Analysis
from analysis.tables.catalogue import SIDE_TABLES, named_table
from analysis.tables.frozen import CAUSE_TABLES, cause_tables, read_frozen
from analysis.tables.layout import KINDS, Table, TableOptions
from memreel.common.errors import MemreelError, short_list

#: Selects every table for which the files have data.
EACH = "each"
#: Selects `headline`, or `main` for a leaderboard and for results under the paper's protocol.
DEFAULT = "default"
NAMES = (*KINDS, *SIDE_TABLES, *CAUSE_TABLES.values())


def rebuild_tables(paths: Sequence[Path], options: TableOptions) -> list[tuple[str, Table]]:
    """Rebuild the chosen tables. A name such as `stages` also picks `stages-missed`."""
    causes = {path: cause_tables(path) for path in paths}
    studies = [
        p
        for p, by_name in causes.items()
        if by_name is None or (p / ANALYSIS).exists() or not by_name
    ]
    results = read_frozen(studies)

    def build(kind: str) -> list[tuple[str, Table]]:
        names = [n for n in NAMES if kind in (EACH, n, n.partition("-")[0])]
        built = [
            (n, _build_table(r, replace(options, kind=n), kind))
            for r in results
            for n in ([_default_table(r)] if kind == DEFAULT else names)
        ]
        built += [(n, by_name.get(n)) for by_name in causes.values() if by_name for n in names]
        return [(name, table) for name, table in built if table]

    if selected := build(options.kind if results or options.kind != DEFAULT else EACH):
        return selected
    available = dict.fromkeys(name for name, _ in build(EACH))
    raise MemreelError(
        f"These results have no table {options.kind}. They have {short_list(available, 30)}. "
        "docs/paper.md says what each table needs."
    )


def _default_table(results: Analysis) -> str:
    return "main" if results.protocol == PAPER or results.suite else "headline"


def _build_table(results: Analysis, options: TableOptions, requested: str) -> Table | None:
    lacks_references = options.kind == "references" and "ref_empty" not in results.metrics
    if options.kind in CAUSE_TABLES.values() or (requested == EACH and lacks_references):
        return None
    return named_table(results, options)
