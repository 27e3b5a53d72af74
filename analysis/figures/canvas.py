"""Helpers that all plots share: figure size, legend, ticks and overlapping markers."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from analysis.results import Analysis, Interval, Summary
from analysis.stats.bootstrap import Floats

COLUMN_INCHES = 3.3
_POINTS_PER_INCH, _MARKER_POINTS = 72, 3.5
_LINE_CHARACTERS = 62


def new_figure(height: float, rows: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(COLUMN_INCHES, height), layout="constrained")
    return figure, list(figure.subplots(rows, squeeze=False)[:, 0])


def number(value: float | None) -> float:
    return math.nan if value is None else value


def bounds(part: Summary, name: str, metric: str) -> tuple[float, float]:
    interval = part.interval.get(name, {}).get(metric, Interval())
    return number(interval.lo), number(interval.hi)


def wrap_label(label: str, width: int = 26) -> str:
    """Wrap a long label, so that it leaves room for the plot."""
    return "\n".join(re.findall(rf".{{1,{width}}}$|.{{1,{width}}}[_ ]|.{{{width}}}", label))


def add_legend(figure: Figure, axes: Axes) -> None:
    # Passed by hand, since matplotlib would hide a label that starts with an underscore.
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    labels = [wrap_label(str(line.get_label()), _LINE_CHARACTERS - 14) for line in lines]
    columns = max(1, min(3, _LINE_CHARACTERS // (max(map(len, labels), default=0) + 9)))
    figure.legend(lines, labels, loc="outside upper center", ncols=columns, columnspacing=1)
    rows = math.ceil(len(lines) / columns) + "".join(labels).count("\n")
    figure.set_figheight(figure.get_figheight() + 0.14 * rows)


def clip_share_ticks(
    results: Analysis, axes: Axes, y_metric: str, x_metric: str | None = None
) -> None:
    """Remove the ticks outside [0, 1] on axes that show a share."""
    for axis, metric in ((axes.yaxis, y_metric), (axes.xaxis, x_metric)):
        if metric and results.metric(metric).is_share:
            low, high = axis.get_view_interval()
            axis.set_ticks(
                [t for t in axis.get_ticklocs() if max(low, -1e-9) <= t <= min(high, 1 + 1e-9)]
            )


def separate_ties(figure: Figure) -> None:
    """Spread out overlapping markers, with a leader line from each to its true position."""
    figure.draw_without_rendering()
    for axes in figure.axes:
        groups: list[list[tuple[Line2D, int, Floats]]] = []
        for line in [line for line in axes.lines if line.get_marker() != "None"]:
            positions = axes.transData.transform(line.get_xydata()) * _POINTS_PER_INCH / figure.dpi
            for index, position in enumerate(positions):
                near = (g for g in groups if np.hypot(*(g[0][2] - position)) < _MARKER_POINTS)
                if (group := next(near, None)) is None:
                    groups.append(group := [])
                group.append((line, index, position))
        axes.set_autoscale_on(False)
        for group in (group for group in groups if group[1:]):
            _fan_out(axes, group)


def _fan_out(axes: Axes, group: Sequence[tuple[Line2D, int, Floats]]) -> None:
    centre = np.mean([position for _, _, position in group], axis=0)
    radius = _MARKER_POINTS * max(0.9, len(group) / 4)
    for number, (line, index, position) in enumerate(group):
        angle = 2 * math.pi * number / len(group)
        shift = centre - position + radius * np.array([-math.cos(angle), math.sin(angle)])
        points: Any = line.get_xydata()
        shown: Any = line.get_markevery()
        line.set_markevery(
            [i for i in (range(len(points)) if shown is None else shown) if i != index]
        )
        leader = {
            "arrowstyle": "-",
            "linewidth": 0.4,
            "color": line.get_color(),
            "shrinkB": 0,
            "shrinkA": 0,
        }
        axes.annotate(
            "", points[index], tuple(shift), textcoords="offset points", arrowprops=leader
        )
        moved = offset_copy(
            axes.transData, axes.get_figure(root=True), shift[0], shift[1], units="points"
        )
        style: Any = {"marker": line.get_marker(), "color": line.get_color()}
        axes.plot(*points[index], transform=moved, clip_on=False, in_layout=False, **style)
