"""Every table of an analysis, under the name that `memreel tables --table` takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from analysis.rates.metrics import (
    CLIPS,
    EVIDENCE,
    IDENTITY,
    MEMOBENCH,
    QUALITY,
    REFERENCES,
    WORLD_ATLAS,
)
from analysis.results import Analysis
from analysis.tables import enough, paper_tables, side_tables
from analysis.tables.layout import KINDS, Choice, Table, check_keys, lay_out

#: Takes the metrics that were asked for, if any. None where the results have nothing for it.
Maker = Callable[[Analysis, Sequence[str]], Table | None]


@dataclass(frozen=True)
class Entry:
    heading: str
    make: Maker


def _group(*wanted: str) -> Maker:
    """Without `wanted`, the metrics of users' own measures."""
    ours = (CLIPS, REFERENCES, EVIDENCE, IDENTITY, QUALITY, WORLD_ATLAS, MEMOBENCH)

    def make(results: Analysis, metrics: Sequence[str]) -> Table | None:
        groups = {key: results.metric(key).group for key in results.metrics}
        own = [k for k, g in groups.items() if (g in wanted if wanted else g not in ours)]
        return paper_tables.by_metric(results, metrics or own) if own else None

    return make


SIDE_TABLES = {
    "corrected": Entry("Corrected for the judge's error", paper_tables.without_the_judges_error),
    "enough": Entry("How much memory is enough", enough.sweep_table),
    "setups": Entry("Generators and prompts side by side", paper_tables.by_setup),
    "kinds": Entry("Recall by kind, gap and look", paper_tables.by_kind),
    "datasets": Entry("By data set", paper_tables.by_dataset),
    "history": Entry("References by length of history", paper_tables.by_history),
    "hard-cases": Entry("Reference recall by hard case and by kind", paper_tables.by_case),
    "evidence": Entry(EVIDENCE, _group(EVIDENCE)),
    "identity": Entry(IDENTITY, _group(IDENTITY)),
    "identity-thresholds": Entry("Identity thresholds", side_tables.thresholds),
    "quality": Entry(QUALITY, _group(QUALITY)),
    "quality-correlation": Entry("Clip quality against recall", side_tables.correlations),
    "revisits": Entry("Revisit scores", _group(WORLD_ATLAS, MEMOBENCH)),
    "measures": Entry("Other measures", _group()),
    "judges": Entry("Two judges side by side", paper_tables.two_judges),
    "judges-agreement": Entry("Agreement of the judges", side_tables.agreement),
    "judges-changes": Entry(
        "Conclusions that change with the judge", side_tables.changed_conclusions
    ),
    "unparsable": Entry("Without unparsable shots", side_tables.without_unparsable),
    "reference-count": Entry(
        "By the number of references delivered", side_tables.by_reference_count
    ),
    "cost": Entry("Cost", paper_tables.cost),
    "overlap": Entry("Overlap of selections", side_tables.overlap),
    "jackknife": Entry("Jackknife intervals", side_tables.jackknife),
    "looks": Entry("Looks", side_tables.looks),
    "power": Entry("Stories needed", side_tables.stories_needed),
}


def named_table(results: Analysis, choice: Choice) -> Table | None:
    if choice.kind in KINDS:
        return lay_out(results, choice)
    check_keys(results, choice)
    table = SIDE_TABLES[choice.kind].make(_renamed(results, choice), list(choice.columns))
    if table is None or not choice.rows:
        return table
    dropped = {results.label(name) for name in results.conditions if name not in choice.rows}
    groups = ([row for row in group if row[0] not in dropped] for group in table.groups)
    return replace(table, groups=list(filter(None, groups)))


def side_tables_of(results: Analysis) -> dict[str, Table]:
    """By name."""
    made = {name: entry.make(results, ()) for name, entry in SIDE_TABLES.items()}
    return {name: table for name, table in made.items() if table}


def _renamed(results: Analysis, choice: Choice) -> Analysis:
    conditions = {
        name: results.conditions[name].model_copy(update={"title": title} if title else {})
        for name, title in choice.rows.items()
    }
    titled = {
        key: replace(results.metric(key), label=title)
        for key, title in choice.columns.items()
        if title
    }
    return results.model_copy(
        update={
            "conditions": conditions or results.conditions,
            "definitions": results.definitions | titled,
        }
    )
