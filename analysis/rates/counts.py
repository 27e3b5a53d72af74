"""Counts: for each metric a sum and the number of cases behind it."""

import unicodedata
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from analysis.rates.metrics import declared
from memreel.common.errors import MemreelError
from memreel.common.sheets import read_sheet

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


def filter_stories(counts: StudyCounts, stories: Container[str]) -> StudyCounts:
    return {name: {s: by[s] for s in by if s in stories} for name, by in counts.items()}


def invalid_count_reason(metric: str, hits: float, total: float) -> str | None:
    if total < 0 or not float(total).is_integer() or (total == 0 and hits):
        return "total must be a whole number of cases, and above 0 if there are hits"
    # A sum of shares may be a rounding error too large.
    if declared(metric).is_share and not 0 <= hits <= total + 1e-4 * min(total, 1000):
        return f"hits must lie between 0 and the total of {total:g}"
    return None


def read_counts(path: Path) -> StudyCounts:
    counts: StudyCounts = {}
    spelling: dict[tuple[str, str], str] = {}
    for row in read_sheet(path, _COLUMNS):
        # "None" and "none" are one condition, under whichever spelling came first.
        condition, story = (
            spelling.setdefault((column, row.text(column).casefold()), row.text(column))
            for column in _COLUMNS[:2]
        )
        normalised = unicodedata.normalize("NFKC", row.text("metric")).lower().rstrip(".")
        metric = "_".join(normalised.replace("-", " ").split())
        hits, total = row.number("hits"), row.number("total")
        if cause := invalid_count_reason(metric, hits, total):
            raise row.mistake(cause)
        seed = row.get("seed").removesuffix(".0")
        cell = counts.setdefault(condition, {}).setdefault(story, {}).setdefault(seed, Counts())
        if metric in cell:
            raise row.mistake("this row repeats an earlier one. Delete it, or add a seed column")
        cell[metric] = int(hits) if hits.is_integer() else hits, int(total)
    if not counts:
        raise MemreelError(f"{path} has a header and no rows. Add the counts.")
    return counts
