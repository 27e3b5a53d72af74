"""What every plot shares: its width, its legend and its scale."""

import math
import re

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.results import Analysis, Interval, Summary

COLUMN_INCHES = 3.3
_CHARACTERS_IN_A_LINE = 62


def new_figure(height: float, rows: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(COLUMN_INCHES, height), layout="constrained")
    return figure, list(figure.subplots(rows, squeeze=False)[:, 0])


def number(value: float | None) -> float:
    return math.nan if value is None else value


def bounds(part: Summary, name: str, metric: str) -> tuple[float, float]:
    interval = part.interval.get(name, {}).get(metric, Interval())
    return number(interval.lo), number(interval.hi)


def folded(label: str, width: int = 26) -> str:
    """Long names break into lines, so that they leave room for the plot."""
    return "\n".join(re.findall(rf".{{1,{width}}}$|.{{1,{width}}}[_ ]|.{{{width}}}", label))


def add_legend(figure: Figure, axes: Axes) -> None:
    # Passed by hand, since matplotlib would hide a label that starts with an underscore.
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    labels = [folded(str(line.get_label()), _CHARACTERS_IN_A_LINE - 14) for line in lines]
    columns = max(1, min(3, _CHARACTERS_IN_A_LINE // (max(map(len, labels), default=0) + 9)))
    figure.legend(lines, labels, loc="outside upper center", ncols=columns, columnspacing=1)
    rows = math.ceil(len(lines) / columns) + "".join(labels).count("\n")
    figure.set_figheight(figure.get_figheight() + 0.14 * rows)


def keep_to_shares(results: Analysis, axes: Axes, up: str, across: str | None = None) -> None:
    """No tick beyond what a share can be."""
    for axis, metric in ((axes.yaxis, up), (axes.xaxis, across)):
        if metric and results.metric(metric).is_share:
            low, high = axis.get_view_interval()
            axis.set_ticks(
                [t for t in axis.get_ticklocs() if max(low, -1e-9) <= t <= min(high, 1 + 1e-9)]
            )
