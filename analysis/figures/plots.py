"""The standard plots, one column of a paper wide."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.canvas import (
    add_legend,
    bounds,
    clip_share_ticks,
    new_figure,
    number,
    separate_ties,
    wrap_label,
)
from analysis.figures.curves import plot_sweep
from analysis.figures.grid import grid
from analysis.figures.styles import GREY, styles
from analysis.rates.metrics import HISTORY_THIRDS
from analysis.results import Analysis, Summary
from analysis.stats.summary import headline_of
from analysis.tables.paper_tables import GAPS, history_lengths
from analysis.tables.sweeps import swept_keys
from memreel.common.errors import MemreelError, short_list

#: By condition: a value, and its bounds.
Bars = Mapping[str, tuple[float | None, ...]]


def _plot_intervals(results: Analysis, panels: Mapping[str, Bars]) -> tuple[Figure, list[Axes]]:
    style = styles(results)
    labels = {name: wrap_label(results.label(name)) for bars in panels.values() for name in bars}
    line = 0.15 + 0.09 * max(label.count("\n") for label in labels.values())
    figure, all_axes = new_figure(0.4 + len(panels) * (0.5 + line * len(labels)), len(panels))
    for axes, (heading, bars) in zip(all_axes, panels.items(), strict=True):
        for row, name in enumerate(bars):
            value, low, high = map(number, bars[name])
            axes.plot([low, high], [row, row], color=style[name]["color"])
            axes.plot(value, row, **style[name])
        axes.set_yticks(range(len(bars)), [labels[name] for name in bars])
        axes.set_ylim(len(bars) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=4)
        axes.set_title(heading, loc="left")
    return figure, all_axes


def forest(results: Analysis) -> Figure | None:
    panels = {
        f"Δ {results.metric(metric).label}": bars
        for metric in headline_of(results.metrics)
        if (
            bars := {
                name: (gap.diff, gap.lo, gap.hi)
                for name in results.conditions
                if (gap := results.diff.get(name, {}).get(metric)) and gap.diff is not None
            }
        )
    }
    if not panels:
        return None
    figure, all_axes = _plot_intervals(results, panels)
    for axes in all_axes:
        axes.axvline(0, color=GREY, linewidth=0.6)
    several = len({*results.baselines.values()}) > 1
    baseline = "its own none" if several else results.label(str(results.baseline))
    all_axes[-1].set_xlabel(f"Difference from {baseline}")
    return figure


def stale_look(results: Analysis) -> Figure | None:
    panels = {
        results.metric(metric).label: bars
        for metric in ("stale_look_similarity", "stale_face_similarity")
        if (
            bars := {
                name: (rates[metric], *bounds(results, name, metric))
                for name, rates in results.point.items()
                if name in results.conditions and rates.get(metric) is not None
            }
        )
    }
    if not panels:
        return None
    figure, all_axes = _plot_intervals(results, panels)
    all_axes[-1].set_xlabel("Cosine to the obsolete look")
    return figure


def tradeoff(results: Analysis) -> Figure | None:
    rates = {n: (r.get("recall"), r.get("avoid_ok")) for n, r in results.point.items()}
    points = {n: (x, y) for n, (x, y) in rates.items() if x is not None and y is not None}
    if not points:
        return None
    figure, (axes,) = new_figure(2.3)
    for name, style in styles(results).items():
        if name in points:
            x, y = points[name]
            axes.hlines(y, *bounds(results, name, "recall"), color=style["color"], alpha=0.35)
            axes.vlines(x, *bounds(results, name, "avoid_ok"), color=style["color"], alpha=0.35)
            axes.plot(x, y, linestyle="", label=results.label(name), **style)
    axes.set(xlabel=results.metric("recall").label, ylabel=results.metric("avoid_ok").label)
    clip_share_ticks(results, axes, "avoid_ok", "recall")
    add_legend(figure, axes)
    return figure


def _plot_profile(
    results: Analysis, part: Summary, ticks: Mapping[str, str], xlabel: str, y_metric: str
) -> Figure | None:
    drawn = {
        name: style
        for name, style in styles(results).items()
        if any(part.point[name].get(metric) is not None for metric in ticks)
    }
    metrics = [m for m in ticks if any(part.point[name].get(m) is not None for name in drawn)]
    if not metrics:
        return None
    figure, (axes,) = new_figure(2.2)
    for name, style in drawn.items():
        xs, rates = range(len(metrics)), [number(part.point[name].get(m)) for m in metrics]
        low, high = zip(*(bounds(part, name, metric) for metric in metrics), strict=True)
        shade = 0.1 if len(drawn) <= 8 else 0.04
        axes.fill_between(xs, low, high, color=style["color"], alpha=shade, linewidth=0)
        axes.plot(xs, rates, label=results.label(name), **style)
    axes.set_xticks(range(len(metrics)), [ticks[metric] for metric in metrics])
    axes.set(xlabel=xlabel, ylabel=results.metric(y_metric).label)
    clip_share_ticks(results, axes, y_metric)
    add_legend(figure, axes)
    return figure


def recall_by_gap(results: Analysis) -> Figure | None:
    return _plot_profile(results, results, GAPS, "Shots since last cast", "recall")


def by_history(results: Analysis) -> Figure | None:
    if part := results.by_history:
        ticks = {f"ref_f1/{minutes}": str(minutes) for minutes in history_lengths(part)}
        return _plot_profile(results, part, ticks, "Minutes of history, up to", "ref_f1")
    thirds = {f"ref_f1_{third}": third for third in HISTORY_THIRDS}
    return _plot_profile(results, results, thirds, "Third of the story", "ref_f1")


PLOTS: dict[str, tuple[str, Callable[[Analysis], Figure | None]]] = {
    "forest": ("Paired differences, with 95% intervals", forest),
    "tradeoff": ("Recall against Avoid-OK", tradeoff),
    "grid": ("Budget by capacity", grid),
    "gap": ("Recall by gap", recall_by_gap),
    "history": ("References by length of history", by_history),
    "stale": ("Similarity to the obsolete look", stale_look),
}


def plots(
    results: Analysis, metrics: Sequence[str] = (), across: Sequence[str] = ()
) -> Iterator[tuple[str, Figure]]:
    """Yield each plot that these results have the data for, with its name."""
    swept = swept_keys(results)
    for key in across:
        if key not in swept:
            raise MemreelError(
                f"{key} was not swept here. These were: {short_list(swept, 12) or 'none'}."
            )
    figures: dict[str, Figure | None] = {
        k: plot_sweep(results, k, metrics) for k in across or swept
    }
    figures |= {name: draw(results) for name, (_, draw) in PLOTS.items()}
    for name, figure in figures.items():
        if figure is not None:
            figure.supxlabel(results.provenance, fontsize=5.5, color=GREY, wrap=True)
            separate_ties(figure)
            yield re.sub(r"[^\w.-]", "_", name).lstrip("."), figure
