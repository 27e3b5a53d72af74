"""Counts: for each metric a sum and the number of cases behind it."""

import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from stories.errors import MemreelError
from stories.sheets import read_sheet

Pair = tuple[float, float]
#: By condition, story, seed and metric.
StudyCounts = dict[str, dict[str, dict[str, "Counts"]]]

_COLUMNS = ("condition", "story", "metric", "hits", "total")


class Counts(dict[str, Pair]):
    def add(self, metric: str, hits: float, total: float = 1) -> None:
        before = self.get(metric, (0, 0))
        self[metric] = before[0] + hits, before[1] + total

    @classmethod
    def pooled(cls, parts: Iterable[Mapping[str, Pair]]) -> "Counts":
        pooled = cls()
        for part in parts:
            for metric, (hits, total) in part.items():
                pooled.add(metric, hits, total)
        return pooled


def read_counts(path: Path, rates: Iterable[str]) -> StudyCounts:
    """A counts CSV. `rates` are the metrics whose hits cannot exceed their total."""
    counts: StudyCounts = {}
    rates, spelling = set(rates), dict[tuple[str, str], str]()
    for row in read_sheet(path, _COLUMNS):
        # "None" and "none" are one condition, under whichever spelling came first.
        condition, story = (
            spelling.setdefault((column, row.text(column).casefold()), row.text(column))
            for column in _COLUMNS[:2]
        )
        typed = unicodedata.normalize("NFKC", row.text("metric")).lower().rstrip(".")
        metric = "_".join(typed.replace("-", " ").split())
        hits, total = row.number("hits"), row.number("total")
        if total < 0 or not total.is_integer() or (total == 0 and hits):
            raise row.mistake(
                "total must be a whole number of cases, and above 0 if there are hits"
            )
        if metric in rates and not 0 <= hits <= total:
            raise row.mistake(f"hits must lie between 0 and the total of {total:g}")
        seed = row.get("seed").removesuffix(".0")
        cell = counts.setdefault(condition, {}).setdefault(story, {}).setdefault(seed, Counts())
        if metric in cell:
            raise row.mistake("this row repeats an earlier one. Delete it, or add a seed column")
        cell[metric] = int(hits) if hits.is_integer() else hits, int(total)
    if not counts:
        raise MemreelError(f"{path} has a header and no rows. Add the counts.")
    return counts
