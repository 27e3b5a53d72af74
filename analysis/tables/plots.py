"""The standard plots, one column of a paper wide."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.rates.metrics import GAP_BINS, HISTORY_THIRDS, title
from analysis.results import Analysis, Interval
from analysis.stats.summary import headline_of

COLUMN_INCHES = 3.3
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933")
_MARKERS = "osD^vP"
_BASELINE = "#555555"


def _figure(height: float, rows: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(COLUMN_INCHES, height), layout="constrained")
    return figure, list(figure.subplots(rows, squeeze=False)[:, 0])


def _family(results: Analysis, name: str) -> str:
    """A condition's name without its budget."""
    budget = results.conditions[name].budget
    return re.sub(rf"_b{budget}(?=_|$)", "", name, count=1)


def _style(results: Analysis, name: str) -> dict[str, Any]:
    if name == results.baseline:
        return {"color": _BASELINE, "marker": "X"}
    others = (_family(results, other) for other in results.conditions if other != results.baseline)
    index = list(dict.fromkeys(others)).index(_family(results, name))
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def _number(value: float | None) -> float:
    return math.nan if value is None else value


def _bounds(results: Analysis, name: str, metric: str) -> tuple[float, float]:
    interval = results.interval.get(name, {}).get(metric, Interval())
    return _number(interval.lo), _number(interval.hi)


def _legend(figure: Figure, axes: Axes) -> None:
    # Passed by hand, since matplotlib would hide a label that starts with an underscore.
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    labels = [str(line.get_label()) for line in lines]
    figure.legend(lines, labels, loc="outside upper center", ncols=2)
    figure.set_figheight(figure.get_figheight() + 0.14 * math.ceil(len(lines) / 2))


def forest(results: Analysis) -> Figure | None:
    names, metrics = (
        [n for n in results.conditions if n in results.diff],
        headline_of(results.metrics),
    )
    if not names:
        return None
    figure, panels = _figure(0.4 + len(metrics) * (0.5 + 0.15 * len(names)), len(metrics))
    for axes, metric in zip(panels, metrics, strict=True):
        axes.axvline(0, color=_BASELINE, linewidth=0.6)
        for row, name in enumerate(names):
            if found := results.diff[name].get(metric):
                style = _style(results, name)
                axes.plot([_number(found.lo), _number(found.hi)], [row, row], color=style["color"])
                axes.plot(_number(found.diff), row, **style)
        axes.set_yticks(range(len(names)), [results.label(name) for name in names])
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=4)
        axes.set_title(f"Δ {results.metric(metric).label}", loc="left")
    panels[-1].set_xlabel(f"Difference from {results.baseline}")
    return figure


def tradeoff(results: Analysis) -> Figure | None:
    rates = {n: (r.get("recall"), r.get("avoid_ok")) for n, r in results.point.items()}
    points = {n: (x, y) for n, (x, y) in rates.items() if x is not None and y is not None}
    if not points:
        return None
    figure, (axes,) = _figure(2.3)
    for name in (name for name in results.conditions if name in points):
        (x, y), style = points[name], _style(results, name)
        axes.hlines(y, *_bounds(results, name, "recall"), color=style["color"], alpha=0.35)
        axes.vlines(x, *_bounds(results, name, "avoid_ok"), color=style["color"], alpha=0.35)
        axes.plot(x, y, linestyle="", label=results.label(name), **style)
    axes.set(xlabel=title("recall"), ylabel=title("avoid_ok"))
    _legend(figure, axes)
    return figure


def _profile(
    results: Analysis, metrics: Sequence[str], ticks: Sequence[str], across: str, up: str
) -> Figure | None:
    known = [(m, tick) for m, tick in zip(metrics, ticks, strict=True) if m in results.metrics]
    if not known:
        return None
    figure, (axes,) = _figure(2.2)
    for name in results.conditions:
        style, places = _style(results, name), range(len(known))
        rates = [_number(results.point[name].get(metric)) for metric, _ in known]
        low, high = zip(*(_bounds(results, name, metric) for metric, _ in known), strict=True)
        axes.fill_between(places, low, high, color=style["color"], alpha=0.1, linewidth=0)
        axes.plot(places, rates, label=results.label(name), **style)
    axes.set_xticks(range(len(known)), [tick for _, tick in known])
    axes.set(xlabel=across, ylabel=up)
    _legend(figure, axes)
    return figure


def recall_by_gap(results: Analysis) -> Figure | None:
    ticks = ("0", "1–4", "5–29", "30 or more")
    return _profile(results, list(GAP_BINS), ticks, "Shots since last cast", title("recall"))


def by_history(results: Analysis) -> Figure | None:
    if "recall" in results.metrics:
        return None
    metrics = [f"ref_f1_{third}" for third in HISTORY_THIRDS]
    return _profile(results, metrics, HISTORY_THIRDS, "Third of the film", title("ref_f1"))


def by_budget(results: Analysis, metrics: Sequence[str] = ()) -> Figure | None:
    curves: dict[str, dict[int, str]] = defaultdict(dict)
    for name, facts in results.conditions.items():
        if facts.budget:
            curves[_family(results, name)][facts.budget] = name
    if all(len(curve) < 2 for curve in curves.values()):
        return None
    metrics = metrics or headline_of(results.metrics)
    figure, panels = _figure(0.4 + 1.45 * len(metrics), len(metrics))
    for axes, metric in zip(panels, metrics, strict=True):
        for family, curve in curves.items():
            budgets, names = zip(*sorted(curve.items()), strict=True)
            style = _style(results, names[-1])
            low, high = zip(*(_bounds(results, name, metric) for name in names), strict=True)
            axes.fill_between(budgets, low, high, color=style["color"], alpha=0.1, linewidth=0)
            rates = [_number(results.point[name].get(metric)) for name in names]
            axes.plot(budgets, rates, label=results.label(names[0], family), **style)
        for name, facts in results.conditions.items():
            level = results.point[name].get(metric)
            if facts.memory == "none" and level is not None and not metric.startswith("ref_"):
                axes.axhline(level, color=_BASELINE, linestyle="--", linewidth=0.8, label=name)
        ticks = sorted({budget for curve in curves.values() for budget in curve})
        axes.set_xscale("log", base=2)
        axes.set_xticks(ticks, [str(budget) for budget in ticks])
        axes.minorticks_off()
        axes.set_ylabel(results.metric(metric).label)
    panels[-1].set_xlabel("Reference budget")
    _legend(figure, panels[0])
    return figure


_PLOTS: dict[str, Callable[[Analysis], Figure | None]] = {
    "forest": forest,
    "tradeoff": tradeoff,
    "gap": recall_by_gap,
    "history": by_history,
}


def plots(results: Analysis, budget_metrics: Sequence[str] = ()) -> Iterator[tuple[str, Figure]]:
    """Each plot that these results have the data for."""
    figures = {"budget": by_budget(results, budget_metrics)}
    figures |= {name: draw(results) for name, draw in _PLOTS.items()}
    for name, figure in figures.items():
        if figure is not None:
            figure.supxlabel(results.provenance, fontsize=5.5, color=_BASELINE, wrap=True)
            yield name, figure
