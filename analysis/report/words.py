"""The report's definitions: the terms and metrics that a page uses, each defined once."""

import re
from collections.abc import Iterable

from analysis.rates.metrics import Metric
from analysis.results import Analysis
from analysis.revisit.definitions import definition
from analysis.tables.causes import STAGE_HEADINGS, STAGE_MEANINGS
from analysis.tables.layout import Table

#: Shown on every page that has shots.
_BASICS = {
    "Condition": "One memory with one choice of settings.",
    "Reference": "An earlier picture that the memory passes to the generator.",
    "Budget": "The most references allowed for one shot.",
}
#: Shown where the page uses the word.
_TERMS = {
    "Capacity": "The most stills that a memory may keep.",
    "Required": "An entity that the story's gold puts in the shot.",
    "Forbidden": "An entity that has left the story, or a look-alike that is not in the shot.",
    "Decoy": "An entity that the judge is asked about, although it has no part in the shot.",
    "Gap": "The number of shots for which an entity was away.",
    "Corrected": "A rate from which the judge's error is removed, using a labelled random sample.",
    "Holm": "Holm's correction allows for making many comparisons at once.",
    "Jackknife": "An interval from leaving out each story in turn.",
    "κ": "Cohen's kappa: agreement beyond chance, where 1 is perfect.",
    "AUC": "The probability that a true case scores above a false one.",
    "Unparsable": "A reply of the judge that could not be read.",
}


def definitions(results: Analysis | None, tables: Iterable[Table]) -> dict[str, dict[str, str]]:
    """Return the page's definitions under their headings: general terms, then metrics by group."""
    tables = list(tables)
    titles = [t for table in tables for t in (table.heading, *table.header, *_labels(table))]
    metrics = {m.label: m for m in map(results.metric, results.metrics)} if results else {}
    metrics |= {title: m for title in titles if title not in metrics and (m := definition(title))}
    groups: dict[str, dict[str, str]] = {}
    for label, metric in metrics.items():
        groups.setdefault(metric.group, {})[label] = metric_text(metric)
    used = " ".join([*titles, *metrics, *(m.definition for m in metrics.values())])
    used += " ".join(note for table in tables for note in table.notes)
    if results:
        used += " ".join(["", *map(results.label, results.conditions)])
        used += " Holm" if results.holm.contrasts else ""
    terms = {t: text for t, text in _TERMS.items() if re.search(rf"(?<!\w){t}", used, re.I)}
    stages = {
        stage.capitalize(): meaning
        for stage, meaning in STAGE_MEANINGS.items()
        if any(
            t.heading in STAGE_HEADINGS.values() and stage.capitalize() in t.header for t in tables
        )
    }
    return {"Terms": _BASICS | terms, **({"Causes": stages} if stages else {}), **groups}


def metric_text(metric: Metric) -> str:
    direction = f"{metric.better.title()} is better." if metric.better else ""
    return f"{metric.definition}. {direction}".strip() if metric.definition else direction


def _labels(table: Table) -> list[str]:
    return [label for group in table.groups for label, _ in group]
