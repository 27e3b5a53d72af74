"""Results of a sweep, from seeded random counts."""

import random
from itertools import product

from analysis.compare.from_counts import comparison
from analysis.compare.options import Options
from analysis.rates.counts import Counts
from analysis.results import Analysis

_METRICS = ("recall", "precision", "avoid_ok", "gap_0", "gap_1_4")


def sweep_results(memories=("bm25", "recency"), budgets=(1, 3, 6), capacities=(4, None), seed=0):
    """Every rate takes one of a few values, so that many conditions tie."""
    rng, conditions = random.Random(seed), {}
    for memory, budget, capacity in [("none", 0, None), *product(memories, budgets, capacities)]:
        name = memory + (f"_b{budget}" if budget else "") + (f"_c{capacity}" if capacity else "")
        settings = {"memory": memory, "budget": budget, "capacity": capacity}
        conditions[name] = settings | {"settings": settings}
    counts = {
        name: {
            f"s{story}": {"1": Counts({m: (level + story, 100) for m, level in levels.items()})}
            for story in range(4)
        }
        for name in conditions
        for levels in [{metric: rng.choice((60, 61, 80)) for metric in _METRICS}]
    }
    document = comparison(counts, {"conditions": conditions}, Options(draws=100))
    return Analysis.model_validate(document)
