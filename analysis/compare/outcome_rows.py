"""A study as a DataFrame with a row per entity and clip, and the paired bootstrap on any subset."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from analysis.compare.analyze import condition_facts, paired_runs
from analysis.compare.caveats import caveats
from analysis.compare.options import Options
from analysis.measures.appearances import appearances, has_drafted_cast
from analysis.pairing.baselines import choose_baselines
from analysis.pairing.paired import paired_counts
from analysis.rates.counts import Counts, StudyCounts
from analysis.rates.metrics import MEMREEL
from analysis.rates.outcomes import is_look_given, shows_expected_look
from analysis.rates.scored import ScoredShot
from analysis.stats.bootstrap import DRAWS, rounded
from analysis.stats.intervals import Resampler
from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from stories.gold import CastEntry
from testbed import Run
from testbed.judge import Answer
from testbed.store.find import RunInventory
from testbed.store.records import BLACK

#: The `attrs` key for the study's stories and seeds. They are stored as JSON text, since pandas
#: copies `attrs` on every operation.
_CELLS_ATTR = "memreel.cells"
#: Columns that are constant within a condition.
_CONDITION_COLUMNS = ("memory", "budget", "capacity", "setup")
#: Columns that may have missing values.
_DTYPES: dict[str, Any] = {
    **dict.fromkeys(("gap", "score", "similarity", "text_match"), float),
    **dict.fromkeys(("right_look", "found", "outlier", "drafted"), "boolean"),
}


def outcome_rows(saved: RunInventory, options: Options) -> pd.DataFrame:
    """Tabulate the shots that `analyze` counts, with the same validation."""
    # Setups may differ here: each row names its setup, and `paired` never compares across them.
    study = paired_runs(saved, replace(options, compare=[*options.compare, "generator", "prompts"]))
    for caveat in caveats(study):
        warn(caveat)
    if study.left_out:
        warn(f"Left out: {short_list(study.left_out, 10)}.")
    rows: list[dict[str, Any]] = []
    for name, facts in condition_facts(study).items():
        settings = ({"setup": facts["setup"]} if facts["setup"] else {}) | facts["settings"]
        for cell, run in study.runs[name].items():
            keys = {"condition": name, "story": run.manifest.story, "seed": run.manifest.seed}
            identity = _identity_rows(run)
            for index, shot in study.shots[name][cell].items():
                for row in _shot_rows(run, index, shot):
                    is_cast = row["role"] == "required"
                    located = identity[index].pop(row["entity"], {}) if is_cast else {}
                    rows.append(keys | row | located | settings)
                rows += [keys | row | settings for row in identity[index].values()]
    if not rows:
        raise MemreelError(
            "No judge has judged a clip here, so there are no outcomes. "
            "Score it with a judge, or with measures=[identity]."
        )
    table = pd.DataFrame(rows)
    table = table.astype({column: kind for column, kind in _DTYPES.items() if column in table})
    table.attrs[_CELLS_ATTR] = json.dumps(list(next(iter(study.runs.values()))))
    return table


def _identity_rows(run: Run) -> dict[int, dict[str, dict[str, Any]]]:
    """Return the identity measure's values, by shot and entity."""
    rows: dict[int, dict[str, dict[str, Any]]] = defaultdict(dict)
    is_drafted = has_drafted_cast(run)
    for appearance in appearances(run):
        rows[appearance.shot][appearance.entity] = {
            **{key: getattr(appearance, key) for key in ("shot", "entity", "name", "kind")},
            "role": "required",
            "found": appearance.thumbnail is not None,
            "similarity": appearance.similarity,
            "text_match": appearance.text_match,
            "outlier": appearance.outlier is not None,
            "drafted": is_drafted,
        }
    return rows


def _shot_rows(run: Run, shot: int, scored: ScoredShot) -> Iterator[dict[str, Any]]:
    gold, prompt = run.story.gold, run.records[shot].prompt
    if gold is None or scored.verdict is None:
        return
    segment = gold.segments[shot]
    cast: dict[str, CastEntry] = {entry.eid: entry for entry in segment.cast}
    # A story may by mistake both require and forbid one entity. The rates then count it twice.
    roles = [(eid, scored.roles.of(eid)) for eid in sorted(scored.roles.everyone)]
    roles += [(eid, "forbidden") for eid in sorted(scored.roles.required & scored.roles.forbidden)]
    for eid, role in roles:
        entity, entry = gold.entities[eid], cast.get(eid)
        answer = scored.verdict.answers.get(eid, Answer())
        is_changed = entry is not None and entry.changed and answer.present
        yield {
            "shot": shot,
            "entity": eid,
            "name": entity.name,
            "kind": entity.kind,
            "role": role,
            "seen": bool(answer.present),
            "abstained": answer.present is None,
            "score": answer.score,
            "right_look": shows_expected_look(entry, scored.question, answer)
            if entry and is_changed
            else None,
            "gap": entry.gap if entry else None,
            "look_given": is_look_given(prompt, entity, entry),
            "black": BLACK in run.records[shot].flags,
            "stresses": tuple(segment.memory_probes),
        }


def paired(
    rows: pd.DataFrame,
    column: str,
    baseline: str = "none",
    draws: int = DRAWS,
    protocol: str = MEMREEL,
) -> pd.DataFrame:
    """Return each condition's mean of a column, and its difference from the baseline's.

    Returns `point`, `diff`, `lo` and `hi` by condition. The 95% interval is that of `analyze`,
    draw for draw: all of the study's stories are resampled, also those without a row here.
    """
    if missing := [c for c in ("condition", "story", "seed", column) if c not in rows.columns]:
        raise MemreelError(
            f"These rows have no column {missing[0]}. They have {short_list(rows.columns, 20)}."
        )
    counts = paired_counts(_sum_column(rows, column), shared=False)[0]
    resampler = Resampler(Options(protocol=protocol).protocol, draws)
    means = {name: resampler.rates(cells, ["mean"])["mean"] for name, cells in counts.items()}
    table = {name: {"point": rounded(mean.value)} for name, mean in means.items()}
    for name, baseline_name in _assign_baselines(rows, list(counts), baseline).items():
        table[name] |= resampler.difference(means[name] - means[baseline_name])
    frame = pd.DataFrame.from_dict(table, orient="index").rename_axis("condition")
    return frame.reindex(columns=["point", "diff", "lo", "hi"]).astype(np.float64)


def _sum_column(rows: pd.DataFrame, column: str) -> StudyCounts:
    """Sum a column by condition, story and seed, with 0 of 0 where a filter left no row."""
    try:
        values = rows.assign(_value=rows[column].astype(float), seed=rows["seed"].astype(str))
    except (TypeError, ValueError) as error:
        raise MemreelError(f"The column {column} holds no numbers. Choose another.") from error
    counts: StudyCounts = {name: defaultdict(dict) for name in dict.fromkeys(rows["condition"])}
    seeds = set(values["seed"])
    for story, seed in json.loads(rows.attrs.get(_CELLS_ATTR, "[]")):
        for cells in counts.values() if seed in seeds else ():
            cells[story][seed] = Counts(mean=(0, 0))
    sums = values.groupby(["condition", "story", "seed"])["_value"].agg(["sum", "count"])
    for name, story, seed, hits, total in sums.reset_index().itertuples(index=False):
        counts[name][str(story)][seed] = Counts(mean=(hits, total))
    return counts


def _assign_baselines(rows: pd.DataFrame, names: Sequence[str], baseline: str) -> dict[str, str]:
    """Give each condition a baseline with its generator and prompts, as `analyze` does."""
    facts: dict[str, dict[str, Any]] = {name: {} for name in names}
    for key in (key for key in _CONDITION_COLUMNS if key in rows.columns):
        for name, values in rows.groupby("condition")[key].unique().items():
            if len(values) > 1:
                raise MemreelError(
                    f"One condition mixes settings: {key} is {values[0]} and {values[1]} in "
                    f"{name}. Give those rows conditions of their own."
                )
            facts[str(name)][key] = values[0]
    has_setups = len({settings.get("setup") for settings in facts.values()}) > 1
    first, baselines = choose_baselines(
        facts, None if has_setups and baseline == "none" else baseline
    )
    compared = {first, *baselines.values()}
    compared |= {n for n in baselines if facts[n].get("setup") == facts[baselines[n]].get("setup")}
    if mismatched := [name for name in names if name not in compared]:
        raise MemreelError(
            f"{short_list(mismatched)} has another generator or other prompts than {baseline}. "
            "Filter those rows out, or drop the column `setup` if that is what you mean to compare."
        )
    return baselines
