"""Line plots: metrics against a swept setting, the gap, the history's length or a chain's depth."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from matplotlib.axes import Axes

from analysis.figures.canvas import Plot, Series, StyledResults, estimate, estimate_text, label_axis
from analysis.rates.metrics import DRIFT_BY_DEPTH, HISTORY_THIRDS
from analysis.results import Analysis, Summary
from analysis.stats.summary import headline_of
from analysis.tables.paper_tables import GAPS, history_lengths
from analysis.tables.sweeps import LIMITS, curves_along, settings_of
from analysis.tables.titles import setting_text

_MAX_TICK_CHARACTERS = 48
#: Series stand this share of the axis apart, and together take no more of a step than the second.
_DODGE, _MAX_SPREAD = 0.025, 0.45
_AXIS_TITLES = {"budget": "Reference budget", "capacity": "Capacity (stills kept)"}

#: A position on the x axis, and the condition and metric whose value is drawn there.
Point = tuple[float, str, str]


def _draw_curves(
    plot: Plot,
    axes: Axes,
    results: Analysis,
    part: Summary,
    curves: Sequence[tuple[Series, Sequence[Point]]],
    ticks: Mapping[float, str],
) -> None:
    """Draw each point at its value. Series are dodged sideways, so that ties stay visible."""
    xs = sorted(ticks)
    step = min((b - a for a, b in pairwise(xs)), default=1)
    span = max(xs[-1] - xs[0], step)
    pitch = min(_DODGE * span, _MAX_SPREAD * step / len(curves))
    for index, (series, points) in enumerate(curves):
        shift = pitch * (index - (len(curves) - 1) / 2)
        rates = [estimate(part, name, metric) for _, name, metric in points]
        (line,) = axes.plot([x + shift for x, *_ in points], [r[0] for r in rates], **series.line)
        plot.mark(line, series.names)
        for (x, name, _), (value, low, high) in zip(points, rates, strict=True):
            if not math.isnan(value):
                (bar,) = axes.plot(
                    [x + shift] * 2, [low, high], c=line.get_color(), alpha=0.3, lw=0.8
                )
                (dot,) = axes.plot(x + shift, value, zorder=3, **series.style)
                plot.mark(bar, [name])
                tooltip = f"{results.label(name)}, at {ticks[x]}: {estimate_text(value, low, high)}"
                plot.mark(dot, [name], tooltip)
    axes.set_xticks(xs, [ticks[x] for x in xs])
    axes.set_xlim(xs[0] - 0.3 * step, xs[-1] + 0.3 * step)
    if len(xs) * max(map(len, ticks.values())) > _MAX_TICK_CHARACTERS:
        axes.tick_params("x", labelrotation=90, labelbottom=axes is plot.panels[-1])


def setting_positions(results: Analysis, key: str, names: Sequence[str]) -> dict[str, float]:
    """Place conditions by a setting: numbers to scale, and other values a step apart."""
    values = {name: settings_of(results, name)[key] for name in names}
    if key == "capacity":
        unbounded = 2 * max(filter(None, values.values()), default=1)
        values = {name: value or unbounded for name, value in values.items()}
    if not all(type(value) in (int, float) for value in values.values()):
        order = list(dict.fromkeys(map(str, values.values())))
        return {name: order.index(str(value)) for name, value in values.items()}
    low, high = min(values.values()), max(values.values())
    is_log = low > 0 and (key in LIMITS or high > 10 * low)
    return {name: math.log2(value) if is_log else value for name, value in values.items()}


def sweep(study: StyledResults, key: str, metrics: Sequence[str] = ()) -> Plot:
    results, groups = study.results, curves_along(study.results, key)
    positions = setting_positions(results, key, [name for group in groups for name in group])
    ticks = {x: setting_text(key, settings_of(results, name)[key]) for name, x in positions.items()}
    metrics = metrics or headline_of(results.metrics)
    plot = Plot(f"Results by {key}", 0.4 + 1.3 * len(metrics), len(metrics))
    series = plot.series(study, [sorted(group, key=positions.__getitem__) for group in groups], key)
    baselines = [[n] for n in results.conditions if results.is_baseline(n) and n not in positions]
    levels = [
        replace(level, style=level.line | {"linewidth": 0.8})
        for level in plot.series(study, baselines)
    ]
    for axes, metric in zip(plot.panels, metrics, strict=True):
        curves = [(s, [(positions[name], name, metric) for name in s.names]) for s in series]
        _draw_curves(plot, axes, results, results, curves, ticks)
        for level in levels:
            value, *bounds = estimate(results, level.names[0], metric)
            if not (math.isnan(value) or metric.startswith("ref_")):
                tooltip = f"{level.label}: {estimate_text(value, *bounds)}"
                plot.mark(axes.axhline(value, **level.style), level.names, tooltip)
        label_axis(results, axes.yaxis, metric)
    plot.panels[-1].set_xlabel(_AXIS_TITLES.get(key, key))
    has_levels = not all(metric.startswith("ref_") for metric in metrics)
    plot.add_legend([*levels, *series] if has_levels else series)
    return plot


def _profiles(
    study: StyledResults,
    part: Summary,
    title: str,
    xlabel: str,
    panels: Mapping[str, Mapping[str, str]],
) -> Plot | None:
    """Draw a line per condition. `panels` gives each metric's keys, with their tick labels."""
    results = study.results

    def has_values(names: Sequence[str], keys: Sequence[str]) -> bool:
        return any(part.point[name].get(key) is not None for name in names for key in keys)

    panels = {
        metric: filled
        for metric, ticks in panels.items()
        if (filled := {k: t for k, t in ticks.items() if has_values([*results.conditions], [k])})
    }
    if not panels:
        return None
    plot = Plot(title, 0.9 + 1.3 * len(panels), len(panels))
    all_keys = [key for ticks in panels.values() for key in ticks]
    series = plot.series(study, [[n] for n in results.conditions if has_values([n], all_keys)])
    for axes, (metric, ticks) in zip(plot.panels, panels.items(), strict=True):
        curves = [(s, [(x, s.names[0], key) for x, key in enumerate(ticks)]) for s in series]
        _draw_curves(plot, axes, results, part, curves, dict(enumerate(ticks.values())))
        label_axis(results, axes.yaxis, metric)
    plot.panels[-1].set_xlabel(xlabel)
    plot.add_legend(series)
    return plot


def recall_by_gap(study: StyledResults) -> Plot | None:
    xlabel = "Shots for which the entity was away"
    return _profiles(study, study.results, "Recall by gap", xlabel, {"recall": GAPS})


def by_history(study: StyledResults) -> Plot | None:
    title = "References by length of history"
    if part := study.results.by_history:
        ticks = {f"ref_f1/{minutes}": str(minutes) for minutes in history_lengths(part)}
        return _profiles(study, part, title, "Minutes of history, up to", {"ref_f1": ticks})
    thirds = {f"ref_f1_{third}": third for third in HISTORY_THIRDS}
    return _profiles(study, study.results, title, "Third of the story", {"ref_f1": thirds})


def drift(study: StyledResults) -> Plot | None:
    title = "Drift along continued shots"
    return _profiles(study, study.results, title, "Joins since the last cut", DRIFT_BY_DEPTH)
