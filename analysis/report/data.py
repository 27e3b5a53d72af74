"""The report's data, as scripts, because a page opened from disk may not fetch JSON.

Each file but the index is named by its content hash, so an open page never loads another build's.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from analysis.figures.styles import styles
from analysis.pairing.paired import Cell, by_condition
from analysis.rates.metrics import PAPER, harmonic_parts
from analysis.report.characters import character_strips
from analysis.report.contrast import contrasts
from analysis.report.outcomes import findings
from analysis.report.shots import Judged, story_page
from analysis.report.words import metric_text
from analysis.results import Analysis
from analysis.stats.marks import PAPER_MIN_STORIES
from analysis.stats.summary import headline_of
from analysis.tables.answer import by_rank, finding
from analysis.tables.causes import STAGE_MEANINGS
from memreel.common.log import tracked
from testbed import Run
from testbed.disk.files import FORMAT


class Scripts(dict[str, str]):
    def add(self, content: object) -> str:
        text = _compact_json(content)
        name = hashlib.sha256(text.encode()).hexdigest()[:16]
        self[f"data/{name}.js"] = f'memreel.arrived("{name}",{text});\n'
        return name


def _compact_json(content: object) -> str:
    return json.dumps(content, separators=(",", ":"))


def data_scripts(
    runs: Sequence[Run], judged: Judged, results: Analysis | None, site: Path
) -> dict[str, str]:
    scripts, conditions = Scripts(), by_condition(runs)
    cells: dict[Cell, dict[str, Run]] = defaultdict(dict)
    for condition, by_cell in conditions.items():
        for cell, run in by_cell.items():
            cells[cell][condition] = run
    order, kinds = sorted(cells), dict[tuple[str, ...], int]()
    stories: list[dict[str, Any]] = []
    for cell in tracked(order, "Writing stories"):
        page = story_page(cells[cell], judged, site)
        shots = [_summarise_shot(shot["takes"], list(conditions), kinds) for shot in page["shots"]]
        stories.append({"id": cell[0], "seed": cell[1], "file": scripts.add(page), "shots": shots})
        stories[-1]["contrasts"] = contrasts(cells[cell], judged, results) if results else {}
        if strips := character_strips(cells[cell]):
            stories[-1]["characters"] = scripts.add(strips)
    index = {
        "format": FORMAT,
        "conditions": _conditions_data(conditions, results),
        "stories": stories,
        "findings": list(kinds),
        "stages": STAGE_MEANINGS,
        "results": results and _results_data(results, [cells[c] for c in order], judged, scripts),
    }
    return scripts | {"data/index.js": f"memreel.start({_compact_json(index)});\n"}


def _summarise_shot(
    takes: Mapping[str, Any], conditions: Sequence[str], kinds: dict[tuple[str, ...], int]
) -> list[list[int] | None]:
    """Return per condition an index into `kinds`, and an id that equal outcomes share."""
    outcome_ids: dict[str, int] = {"null": 0}
    summaries: list[list[int] | None] = []
    for take in map(takes.get, conditions):
        outcomes = take and take.get("outcomes")
        outcome_key = _compact_json(
            {e: o for e, o in outcomes.items() if o != "uninvited"} if outcomes else None
        )
        kind = take and kinds.setdefault(tuple(findings(take)), len(kinds))
        summaries.append(take and [kind, outcome_ids.setdefault(outcome_key, len(outcome_ids))])
    return summaries


def _conditions_data(
    conditions: Mapping[str, Mapping[Cell, Run]], results: Analysis | None
) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    style = styles(results) if results else {}
    for name, runs in conditions.items():
        manifest = next(iter(runs.values())).manifest
        label = name
        if manifest.privileged:
            label += " (privileged)"
        if any(record.text for run in runs.values() for record in run.records):
            label += " (adds text)"
        if manifest.imported:
            label += " (whole system)"
        entries.append({"name": name, "label": label, "baseline": None})
        if results and name in results.conditions:
            entries[-1] |= {
                "label": results.label(name),
                "baseline": results.baseline_of(name),
                "colour": style[name].colour,
                "marker": style[name].polygon,
            }
    return entries


def _results_data(
    uncorrected: Analysis, stories: Sequence[Mapping[str, Run]], judged: Judged, scripts: Scripts
) -> dict[str, Any]:
    results = uncorrected.at_its_best()
    corrected = results.corrected.metrics if results.corrected else []
    cases: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for number, runs in enumerate(stories):
        for name, run in runs.items():
            for shot, scored in judged.counted.get(run, {}).items():
                for key, (hits, total) in scored.counts.items():
                    if total:
                        cases[key][name].append((number, shot, round(hits, 4), total))
    metrics = {
        key: vars(results.metric(key))
        | {
            "definition": metric_text(results.metric(key)),
            "uncorrected_label": uncorrected.metric(key).label,
            "parts": parts,
            "file": scripts.add(cases[parts[0] if parts else key]),
        }
        for key in results.metrics
        for parts in [harmonic_parts(key, results.protocol)]
    }
    return results.model_dump(include={"point", "interval", "diff", "marks"}) | {
        # A correction holds for the whole study, so a story's rates are the judge's own.
        "counts": uncorrected.counts,
        "uncorrected": {
            n: {m: rates.get(m) for m in corrected} for n, rates in uncorrected.point.items()
        },
        "metrics": metrics,
        "headline": headline_of(results.metrics),
        "findings": [
            (name, finding(uncorrected, name))
            for name in by_rank(uncorrected)
            if results.baseline_of(name)
        ],
        "fewest_stories": PAPER_MIN_STORIES if results.protocol == PAPER else 2,
    }
