"""Plots with a point per condition: intervals by row, and Recall against Avoid-OK."""

import math
from collections.abc import Mapping, Sequence

from analysis.figures.canvas import (
    Plot,
    StyledResults,
    estimate,
    estimate_text,
    label_axis,
    number,
    wrap_label,
)
from analysis.figures.curves import setting_positions
from analysis.figures.styles import GREY
from analysis.results import Analysis
from analysis.stats.summary import headline_of
from analysis.tables.sweeps import curves_along, settings_of, swept_keys
from analysis.tables.titles import setting_text

#: By condition: a value, and its bounds.
Bars = Mapping[str, tuple[float, float, float]]
#: Points nearer than this on both axes would cover one another.
_TIE = 0.004


def _intervals(
    study: StyledResults, title: str, xlabel: str, panels: Mapping[str, Bars]
) -> Plot | None:
    panels = {heading: bars for heading, bars in panels.items() if bars}
    if not panels:
        return None
    labels = {n: wrap_label(study.results.label(n)) for bars in panels.values() for n in bars}
    line = 0.15 + 0.09 * max(label.count("\n") for label in labels.values())
    plot = Plot(title, 0.4 + len(panels) * (0.5 + line * len(labels)), len(panels))
    for axes, (heading, bars) in zip(plot.panels, panels.items(), strict=True):
        axes.set_yticks(range(len(bars)), [labels[name] for name in bars])
        for row, (name, label) in enumerate(zip(bars, axes.get_yticklabels(), strict=True)):
            (value, low, high), style = bars[name], study.styles[name]
            (bar,) = axes.plot([low, high], [row, row], color=style.colour)
            (dot,) = axes.plot(value, row, color=style.colour, marker=style.marker)
            plot.mark(label, [name])
            plot.mark(bar, [name])
            plot.mark(dot, [name], f"{study.results.label(name)}: {estimate_text(*bars[name])}")
        axes.set_ylim(len(bars) - 0.4, -0.6)
        axes.locator_params(axis="x", nbins=4)
        if len(values := {v for bar in bars.values() for v in bar if not math.isnan(v)}) == 1:
            axes.set_xticks([round(values.pop(), 3)])
        axes.set_title(heading, loc="left")
    plot.panels[-1].set_xlabel(xlabel)
    return plot


def forest(study: StyledResults) -> Plot | None:
    results = study.results
    panels = {
        f"Δ {results.metric(metric).label}": {
            name: (gap.diff, number(gap.lo), number(gap.hi))
            for name in results.conditions
            if (gap := results.diff.get(name, {}).get(metric)) and gap.diff is not None
        }
        for metric in headline_of(results.metrics)
    }
    several = len({*results.baselines.values()}) > 1
    baseline = "its own baseline" if several else results.label(str(results.baseline))
    plot = _intervals(study, "Paired differences", f"Difference from {baseline}", panels)
    for axes in plot.panels if plot else ():
        axes.axvline(0, color=GREY, linewidth=0.6)
    return plot


def _rate_panels(results: Analysis, metrics: Sequence[str]) -> dict[str, Bars]:
    return {
        results.metric(metric).label: {
            name: estimate(results, name, metric)
            for name in results.conditions
            if results.point[name].get(metric) is not None
        }
        for metric in metrics
    }


def rates(study: StyledResults) -> Plot | None:
    """Draw the headline rates themselves, for a study without a baseline."""
    panels = _rate_panels(study.results, headline_of(study.results.metrics))
    return _intervals(study, "Headline rates", "", panels) if len(study.styles) > 1 else None


def stale_look(study: StyledResults) -> Plot | None:
    panels = _rate_panels(study.results, ("stale_look_similarity", "stale_face_similarity"))
    return _intervals(study, "Similarity to the old look", "Cosine with the old look", panels)


def tradeoff(study: StyledResults) -> Plot | None:
    """Draw Recall against Avoid-OK, and join the conditions along the first swept setting."""
    results = study.results
    pairs = {
        name: (x, y)
        for name in results.conditions
        for x, y in [(estimate(results, name, "recall"), estimate(results, name, "avoid_ok"))]
        if not math.isnan(x[0] + y[0])
    }
    if not pairs:
        return None
    key, joined = next(iter(swept_keys(results)), ""), dict[str, list[str]]()
    for curve in curves_along(results, key) if key else ():
        positions = setting_positions(results, key, curve)
        order = sorted((name for name in curve if name in pairs), key=positions.__getitem__)
        joined |= dict.fromkeys(curve, order)
    groups = [g for name in pairs if (g := joined.get(name, [name]))[0] == name]
    plot, drawn = Plot("Recall against Avoid-OK", 2.8), list[tuple[float, float]]()
    (axes,), all_series = plot.panels, plot.series(study, groups, key)
    for series in all_series:
        colour, path = series.style["color"], [[rate[0] for rate in pairs[n]] for n in series.names]
        plot.mark(axes.plot(*zip(*path, strict=True), **series.line)[0], series.names)
        for name, (x, y) in zip(series.names, path, strict=True):
            across, up = pairs[name]
            for xs, ys in ((across[1:], (y, y)), ((x, x), up[1:])):
                plot.mark(axes.plot(xs, ys, color=colour, alpha=0.2, linewidth=0.8)[0], [name])
            # Both axes carry a value, so a tied point is not moved: it rings the one before it.
            ties = sum(max(abs(x - a), abs(y - b)) < _TIE for a, b in drawn)
            (dot,) = axes.plot(x, y, zorder=3, markersize=4.5 + 4 * ties, **series.style)
            if ties:
                dot.set_fillstyle("none")
            values = f"Recall {estimate_text(*across)}, Avoid-OK {estimate_text(*up)}"
            plot.mark(dot, [name], f"{results.label(name)}: {values}")
            drawn.append((x, y))
            if series.names[1:]:
                text = setting_text(key, settings_of(results, name)[key])
                offset = (3, 3 + 6 * ties)
                label = axes.annotate(text, (x, y), offset, textcoords="offset points", size=6)
                label.set_color(colour)
                plot.mark(label, [name])
    if any(series.names[1:] for series in all_series):
        plot.note = f"{plot.note} Points are labelled with their {key}.".strip()
    label_axis(results, axes.xaxis, "recall")
    label_axis(results, axes.yaxis, "avoid_ok")
    plot.add_legend(all_series)
    return plot
