"""The glossary of terms that the report explains where it uses them."""

import re
from dataclasses import replace

from analysis.results import Analysis
from analysis.revisit.definitions import definition
from analysis.tables.layout import Table

_GLOSSARY = {
    "required": "Required are those that the story's gold puts in the shot.",
    "forbidden": "Forbidden are those that have left the story, and look-alikes that are not cast.",
    "decoy": "A decoy is an entity that the judge is asked about, though it has no part there.",
    "reference": "A reference is an earlier picture that the memory hands to the generator.",
    "gap": "A gap is the number of shots for which an entity was away.",
    "holm": "Holm's correction allows for making many comparisons at once.",
    "jackknife": "The jackknife leaves out each story in turn.",
    "κ": "κ is agreement beyond chance, from 0 to 1.",
    "auc": "AUC is the chance that a true case scores above a false one.",
    "capacity": "The capacity is the number of stills that a memory may keep.",
    "budget": "The budget is the number of references allowed for a shot.",
    "unparsable": "An unparsable reply is one of the judge's that could not be read.",
}


def glossary_for(*texts: str) -> list[str]:
    text = " ".join(texts).lower()
    return [meaning for word, meaning in _GLOSSARY.items() if re.search(rf"(?<!\w){word}", text)]


def add_definitions(table: Table, results: Analysis | None = None) -> Table:
    """Add a note on each metric and technical word that the table names."""
    titles = [*table.header, *(label for group in table.groups for label, _ in group)]
    names = dict.fromkeys(title.lstrip("Δ ") for title in titles)
    by_label = {m.label: m for m in map(results.metric, results.metrics)} if results else {}
    metrics = {name: by_label.get(name) or definition(name) for name in names}
    definitions = [f"{name}: {m.definition}." for name, m in metrics.items() if m and m.definition]
    return replace(
        table,
        notes=[
            *table.notes,
            *definitions,
            *glossary_for(table.heading, *titles, *table.notes, *definitions),
        ],
    )
