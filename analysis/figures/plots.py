"""Which plots a study has: all of them for a paper, and a few for the report."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from analysis.figures import curves, points
from analysis.figures.canvas import Plot, StyledResults
from analysis.figures.grid import grid
from analysis.rates.metrics import REFERENCE_HEADLINE
from analysis.stats.summary import headline_of
from analysis.tables.enough import swept_limits
from analysis.tables.sweeps import swept_keys
from memreel.common.errors import MemreelError, short_list

#: Returns None if the study has no data for the plot.
Draw = Callable[[StyledResults], Plot | None]
#: By file name.
PLOTS: dict[str, Draw] = {
    "forest": points.forest,
    "tradeoff": points.tradeoff,
    "grid": grid,
    "gap": curves.recall_by_gap,
    "history": curves.by_history,
    "stale": points.stale_look,
    "drift": curves.drift,
}


def plots(
    study: StyledResults, metrics: Sequence[str] = (), across: Sequence[str] = ()
) -> Iterator[tuple[str, Plot]]:
    """Yield each plot that the study has the data for, with its file name."""
    swept = swept_keys(study.results)
    for key in across:
        if key not in swept:
            raise MemreelError(
                f"{key} was not swept here. These were: {short_list(swept, 12) or 'none'}."
            )
    sweeps = {key: partial(curves.sweep, key=key, metrics=metrics) for key in across or swept}
    draws: dict[str, Draw] = {**sweeps, **PLOTS}
    for name, draw in draws.items():
        if plot := draw(study):
            yield re.sub(r"[^\w.-]", "_", name).lstrip("."), plot


def report_plots(study: StyledResults) -> list[Plot]:
    """Draw the report's plots, starting with the one that best answers the study's question."""
    results = study.results
    sweeps = [partial(curves.sweep, key=key) for key in swept_keys(results)]
    draws: list[Draw]
    if swept_limits(results):
        draws = [grid, *sweeps]
    elif "avoid_ok" not in results.metrics:
        draws = [points.forest if results.diff else points.rates, *sweeps]
    else:
        # A tall forest plot would only repeat the table.
        draws = [points.tradeoff, *sweeps, *([points.forest] if len(results.diff) <= 4 else [])]
    draws += [curves.recall_by_gap, curves.drift, points.stale_look]
    if {*headline_of(results.metrics)} & {*REFERENCE_HEADLINE}:
        draws.append(curves.by_history)
    return [plot for draw in draws if (plot := draw(study))]
