"""One colour and one marker for each memory, in every plot and on the report's page."""

from dataclasses import dataclass

import numpy as np
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from analysis.results import Analysis
from analysis.tables.sweeps import memory_of

GREY = "#555555"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and then Tol's.
_COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933",
    "#332288", "#117733", "#EE3377", "#8C510A", "#44AA99",
)  # fmt: skip
_MARKERS = "osD^vP*<>hdp"


@dataclass(frozen=True)
class Style:
    colour: str
    marker: str

    @property
    def polygon(self) -> str:
        """The marker as the points of an SVG polygon, about one unit wide."""
        marker = MarkerStyle(self.marker)
        # Curves are flattened to about a unit, so the marker is enlarged first.
        enlarged = marker.get_transform() + Affine2D().scale(100, -100)
        outline = np.asarray(marker.get_path().to_polygons(enlarged)[0]) / 100
        return " ".join(f"{x:.2f},{y:.2f}" for x, y in outline)


def styles(results: Analysis) -> dict[str, Style]:
    """Return each condition's style. Call it before rows are chosen, so that it stays the same."""
    memories = {name: memory_of(results, name) for name in results.conditions}
    by_memory = {
        memories[n]: Style(GREY, "X") for n in memories if memories[n] in ("none", "no_memory")
    }
    for index, memory in enumerate(
        dict.fromkeys(m for m in memories.values() if m not in by_memory)
    ):
        by_memory[memory] = Style(_COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)])
    return {name: by_memory[memory] for name, memory in memories.items()}
