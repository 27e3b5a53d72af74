"""Every table of an analysis, under the name that `memreel tables --table` takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from analysis.rates.metrics import (
    CLIPS,
    EVIDENCE,
    IDENTITY,
    MEMOBENCH,
    PAPERS_TITLES,
    QUALITY,
    REFERENCES,
    WORLD_ATLAS,
)
from analysis.results import Analysis
from analysis.tables import enough, paper_tables, pivots, side_tables
from analysis.tables.layout import KINDS, Table, TableOptions, lay_out
from analysis.tables.titles import select

#: Takes the requested metrics, if any. Returns None if the results have no data for the table.
TableBuilder = Callable[[Analysis, Sequence[str]], Table | None]


@dataclass(frozen=True)
class TableSpec:
    heading: str
    make: TableBuilder
    #: Whether it adds anything to the headline table. The report shows it only then.
    is_notable: Callable[[Analysis], bool] = lambda _: True


def _group_builder(*selected: str) -> TableBuilder:
    """Return a table builder for these metric groups or, given none, for user-defined metrics."""
    built_in = (CLIPS, REFERENCES, EVIDENCE, IDENTITY, QUALITY, WORLD_ATLAS, MEMOBENCH)

    def make(results: Analysis, metrics: Sequence[str]) -> Table | None:
        groups = {key: results.metric(key).group for key in results.metrics}
        keys = [k for k, g in groups.items() if (g in selected if selected else g not in built_in)]
        return paper_tables.by_metric(results, metrics or keys) if keys else None

    return make


SIDE_TABLES = {
    "corrected": TableSpec("Corrected for the judge's error", paper_tables.corrected_rates),
    "enough": TableSpec("How much memory is enough", enough.sweep_table),
    "budgets": TableSpec("Memories by budget", pivots.by_budget),
    "stories": TableSpec("Results by story", pivots.by_story),
    "setups": TableSpec("Generators and prompts side by side", paper_tables.by_setup),
    "kinds": TableSpec("Recall by kind, gap and look", paper_tables.by_kind),
    "datasets": TableSpec("By data set", paper_tables.by_dataset, lambda r: len(r.by_dataset) > 1),
    "history": TableSpec(
        "References by length of history",
        paper_tables.by_history,
        lambda r: "recall" not in r.metrics,
    ),
    "hard-cases": TableSpec("Reference recall by hard case and by kind", paper_tables.by_case),
    "evidence": TableSpec(EVIDENCE, paper_tables.evidence),
    "identity": TableSpec(IDENTITY, _group_builder(IDENTITY)),
    "identity-thresholds": TableSpec("Identity thresholds", side_tables.thresholds),
    "quality": TableSpec(QUALITY, _group_builder(QUALITY)),
    "quality-correlation": TableSpec("Clip quality against recall", side_tables.correlations),
    "revisits": TableSpec("Revisit scores", _group_builder(WORLD_ATLAS, MEMOBENCH)),
    "measures": TableSpec("Other measures", _group_builder()),
    "judges": TableSpec("Two judges side by side", paper_tables.two_judges),
    "judges-agreement": TableSpec("Agreement of the judges", side_tables.agreement),
    "judges-changes": TableSpec(
        "Conclusions that change with the judge", side_tables.changed_conclusions
    ),
    "unparsable": TableSpec("Without unparsable shots", side_tables.without_unparsable),
    "reference-count": TableSpec(
        "By the number of references delivered",
        side_tables.by_reference_count,
        side_tables.has_varied_counts,
    ),
    "cost": TableSpec("Cost", paper_tables.cost),
    "overlap": TableSpec("Overlap of selections", side_tables.overlap, lambda r: r.is_open_loop),
    "jackknife": TableSpec(
        "Jackknife intervals", side_tables.jackknife, side_tables.jackknife_disagrees
    ),
    "looks": TableSpec("Looks", side_tables.looks),
    "power": TableSpec("Stories needed", side_tables.stories_needed, side_tables.has_undecided),
}


def named_table(results: Analysis, options: TableOptions) -> Table | None:
    renamed = select(results, options.rows, options.columns)
    if options.kind in KINDS:
        table, heading = lay_out(results, options), KINDS[options.kind]
    elif side_table := SIDE_TABLES[options.kind].make(renamed, list(options.columns)):
        dropped = {results.label(n) for n in results.conditions if n not in renamed.conditions}
        groups = ([row for row in group if row[0] not in dropped] for group in side_table.groups)
        table = replace(side_table, groups=list(filter(None, groups)))
        heading = SIDE_TABLES[options.kind].heading
    else:
        return None
    metrics = map(renamed.metric, results.metrics)
    better = {m.label: m.better for m in metrics}
    better |= {title: results.metric(key).better for key, title in PAPERS_TITLES.items()}
    table = replace(table, heading=heading, better=better)
    baselines = ", ".join(map(renamed.label, dict.fromkeys(results.baselines.values())))
    lacks_note = f"from {baselines}" not in " ".join(table.notes)
    if options.kind not in KINDS and "Δ" in "".join(table.header) and baselines and lacks_note:
        return replace(table, notes=[*table.notes, f"Δ is the difference from {baselines}."])
    return table
