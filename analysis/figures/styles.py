"""One colour and one symbol for each condition, in every plot."""

from collections import Counter
from typing import Any

from analysis.results import Analysis
from analysis.tables.sweeps import family

GREY = "#555555"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and then Tol's.
_COLOURS = (
    "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933",
    "#332288", "#117733", "#EE3377", "#8C510A", "#44AA99",
)  # fmt: skip
_MARKERS = "osD^vP*<>hdp"


def styles(results: Analysis) -> dict[str, dict[str, Any]]:
    """Give each condition a colour and a symbol. A memory's budgets share its colour."""
    by_condition, families, sizes = {}, dict[str, int](), Counter[str]()
    for name in results.conditions:
        if name == results.baseline:
            by_condition[name] = {"color": GREY, "marker": "X"}
            continue
        index = families.setdefault(family_name := family(results, name), len(families))
        marker = _MARKERS[(index + sizes[family_name]) % len(_MARKERS)]
        by_condition[name] = {"color": _COLOURS[index % len(_COLOURS)], "marker": marker}
        sizes[family_name] += 1
    return by_condition
