"""What all plots share: the figure, its legend, and marks that know their conditions."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.figures.styles import Style
from analysis.results import Analysis, Interval, Summary
from analysis.tables.answer import by_rank
from analysis.tables.sweeps import memory_of
from analysis.tables.titles import shared_title

COLUMN_INCHES = 3.3
_LINE_CHARACTERS = 62
#: With more series than this, a plot shows each memory at its best setting only.
_MAX_SERIES = 8
_FILLS = ("full", "none", "left", "right", "top", "bottom")


@dataclass(frozen=True)
class StyledResults:
    results: Analysis
    styles: Mapping[str, Style]


@dataclass(frozen=True)
class Series:
    """One entry of a legend: a condition, or several that differ in one setting."""

    label: str
    names: Sequence[str]
    #: Line2D's properties. Settings of one memory differ only in their dashes and fill.
    style: dict[str, Any]

    @property
    def line(self) -> dict[str, Any]:
        return self.style | {"marker": ""}


class Plot:
    """A figure one column wide. `marks` lets the report show tooltips and hide conditions."""

    def __init__(self, title: str, height: float, panels: int = 1) -> None:
        self.title = title
        self.figure = Figure(figsize=(COLUMN_INCHES, height), layout="constrained")
        self.panels: list[Axes] = list(self.figure.subplots(panels, squeeze=False)[:, 0])
        self.marks: dict[Artist, tuple[Sequence[str], str]] = {}
        self.note = ""

    def mark(self, artist: Artist, names: Sequence[str], tooltip: str = "") -> None:
        self.marks[artist] = names, tooltip

    def series(
        self, study: StyledResults, groups: Sequence[list[str]], key: str = ""
    ) -> list[Series]:
        """Turn groups of conditions that differ in `key` into series, and add their legend."""
        results = study.results
        if len(groups) > _MAX_SERIES and len(best := _best_of_each(results, groups)) < len(groups):
            groups, self.note = best, "Each memory is shown at its best setting."
        series, memories = [], [memory_of(results, names[0]) for names in groups]
        for index, names in enumerate(groups):
            variant, style = memories[:index].count(memories[index]), study.styles[names[0]]
            dashes = ((), (4, 1.5), (1, 1.2), (4, 1.2, *(1, 1.2) * (variant - 2)))[min(variant, 3)]
            properties = {"color": style.colour, "marker": style.marker, "dashes": dashes}
            properties["fillstyle"] = _FILLS[variant % len(_FILLS)]
            series.append(Series(shared_title(results, names, key), names, properties))
        return series

    def add_legend(self, series: Sequence[Series]) -> None:
        labels = [wrap_label(entry.label, _LINE_CHARACTERS - 14) for entry in series]
        columns = max(1, min(3, _LINE_CHARACTERS // (max(map(len, labels)) + 9)))
        handles = [Line2D([], [], **entry.style) for entry in series]
        legend = self.figure.legend(
            handles, labels, loc="outside upper center", ncols=columns, columnspacing=1
        )
        for entry, *artists in zip(series, legend.get_lines(), legend.get_texts(), strict=True):
            for artist in artists:
                self.mark(artist, entry.names)
        rows = math.ceil(len(labels) / columns) + "".join(labels).count("\n")
        self.figure.set_figheight(self.figure.get_figheight() + 0.14 * rows)


def _best_of_each(results: Analysis, groups: Sequence[list[str]]) -> list[list[str]]:
    best: dict[object, list[str]] = {}
    for name in (*by_rank(results), *results.conditions):
        for group in (group for group in groups if name in group):
            best.setdefault((memory_of(results, name), results.conditions[name].setup), group)
    return [group for group in groups if group in best.values()]


def number(value: float | None) -> float:
    return math.nan if value is None else value


def estimate(part: Summary, name: str, metric: str) -> tuple[float, float, float]:
    """Return a rate and its bounds, with NaN for what is missing."""
    interval = part.interval.get(name, {}).get(metric, Interval())
    return number(part.point[name].get(metric)), number(interval.lo), number(interval.hi)


def estimate_text(value: float, low: float, high: float) -> str:
    return f"{value:.3f}" + ("" if math.isnan(low) else f" [{low:.3f}, {high:.3f}]")


def wrap_label(label: str, width: int = 26) -> str:
    """Wrap a long label, so that it leaves room for the plot."""
    return "\n".join(re.findall(rf".{{1,{width}}}$|.{{1,{width}}}[_ ]|.{{{width}}}", label))


def label_axis(results: Analysis, axis: Axis, metric: str) -> None:
    """Label an axis with its metric, add grid lines, and drop a share's ticks outside [0, 1]."""
    axis.set_label_text(results.metric(metric).label)
    axis.grid(True, color="#e8eaee", linewidth=0.5)
    if results.metric(metric).is_share:
        low, high = axis.get_view_interval()
        axis.set_ticks(
            [t for t in axis.get_ticklocs() if max(low, -1e-9) <= t <= min(high, 1 + 1e-9)]
        )
