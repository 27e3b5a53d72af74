"""Metrics against a swept setting."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from analysis.figures.canvas import add_legend, bounds, clip_share_ticks, new_figure, number
from analysis.figures.styles import styles
from analysis.results import Analysis
from analysis.stats.summary import headline_of
from analysis.tables.sweeps import curves_along, settings_of

_MAX_TICK_CHARACTERS = 48


def _title(results: Analysis, curve: Sequence[str]) -> str:
    """Name a curve by the words that all of its conditions' names or titles have."""
    titles = [title for name in curve if (title := results.conditions[name].title)]
    separator = " " if titles else "_"
    words = [name.split(separator) for name in titles or curve]
    common = separator.join(w for w in words[0] if all(w in name_words for name_words in words))
    return common.strip(" ,:(") or (titles or curve)[0]


def plot_sweep(results: Analysis, key: str, metrics: Sequence[str] = ()) -> Figure:
    curves, style = curves_along(results, key), styles(results)
    values = {name: settings_of(results, name)[key] for curve in curves for name in curve}
    unbounded = 2 * max(filter(None, values.values()), default=1) if key == "capacity" else None
    values = {name: unbounded if value is None else value for name, value in values.items()}
    is_numeric = all(type(value) in (int, float) for value in values.values())
    ticks: list[Any] = list(
        dict.fromkeys(sorted(values.values()) if is_numeric else map(str, values.values()))
    )
    positions = {n: value if is_numeric else ticks.index(str(value)) for n, value in values.items()}
    metrics = metrics or headline_of(results.metrics)
    figure, panels = new_figure(0.4 + 1.45 * len(metrics), len(metrics))
    for axes, metric in zip(panels, metrics, strict=True):
        for curve in curves:
            names, colour = sorted(curve, key=positions.__getitem__), style[curve[0]]["color"]
            xs = [positions[name] for name in names]
            rates = [number(results.point[name].get(metric)) for name in names]
            low, high = zip(*(bounds(results, name, metric) for name in names), strict=True)
            axes.fill_between(xs, low, high, color=colour, alpha=0.1, linewidth=0)
            label = results.label(names[0], _title(results, names))
            # A memory's budgets share a colour, so there each point keeps its own symbol.
            marker = None if key == "budget" else style[curve[0]]["marker"]
            axes.plot(xs, rates, color=colour, marker=marker, label=label)
            if not marker:
                for name, x, y in zip(names, xs, rates, strict=True):
                    axes.plot(x, y, **style[name])
        for name in (n for n in results.conditions if results.is_baseline(n) and n not in values):
            level = results.point[name].get(metric)
            if level is not None and not metric.startswith("ref_"):
                axes.axhline(
                    level, c=style[name]["color"], ls="--", lw=0.8, label=results.label(name)
                )
        if (
            is_numeric
            and ticks[0] > 0
            and (key in ("budget", "capacity") or ticks[-1] > 10 * ticks[0])
        ):
            axes.set_xscale("log", base=2)
        labels = [
            "null" if tick == "None" else "all" if tick == unbounded else str(tick)
            for tick in ticks
        ]
        axes.set_xticks(ticks if is_numeric else range(len(ticks)), labels)
        if len(labels) * max(map(len, labels)) > _MAX_TICK_CHARACTERS:
            axes.tick_params("x", labelrotation=90, labelbottom=axes is panels[-1])
        axes.minorticks_off()
        axes.set_ylabel(results.metric(metric).label)
        clip_share_ticks(results, axes, metric)
    panels[-1].set_xlabel({"budget": "Reference budget", "capacity": "Stills kept"}.get(key, key))
    add_legend(figure, panels[0])
    return figure
