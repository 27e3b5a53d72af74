"""A study as a table with a row per judged entity, and the paired bootstrap on any part of it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.comparison.options import Options
from analysis.pairing.baselines import setups
from analysis.pairing.joining import distinct_stories
from analysis.pairing.paired import by_condition
from analysis.pairing.swept import swept_settings
from analysis.rates.counts import Counts
from analysis.rates.metrics import MEMREEL, PAPER
from analysis.rates.outcomes import is_look_given, shows_expected_look
from analysis.rates.scored import ScoredShot, scored_runs
from analysis.stats.bootstrap import DRAWS, rounded
from analysis.stats.intervals import Resampler
from stories.errors import MemreelError, pluralise, short_list
from stories.gold import CastEntry
from stories.notices import warn
from testbed import Run
from testbed.judging import Answer

#: In a table's `attrs`: the shots that were judged, by condition, story and seed. As JSON text,
#: since pandas copies it at every step.
_JUDGED = "memreel.judged"
Judged = dict[str, dict[str, dict[str, list[int]]]]


def outcome_rows(runs: Sequence[Run], label: str, protocol: str = MEMREEL) -> pd.DataFrame:
    runs, copies = distinct_stories(runs)
    if copies:
        warn(f"Left out: {short_list(copies)}.")
    scored, settings = scored_runs(runs, label), swept_settings(runs)
    if lacking := [r for r in runs if len(scored.get(r, ())) < r.manifest.shots_planned]:
        warn(f"{pluralise(len(lacking), 'run')} lack shots or verdicts: {short_list(lacking)}.")
    unread = {
        (run.manifest.story, run.manifest.seed, index)
        for run, shots in scored.items()
        for index, shot in shots.items()
        if (shot.unparsable and protocol != PAPER) or run.records[index].is_refused
    }
    if unread:
        warn(f"Left out: {pluralise(len(unread), 'shot')} unparsable or refused somewhere.")
    groups = setups(by_condition(runs))
    setup_of = {name: {"setup": group[0]} for group in groups for name in group if groups[1:]}
    rows: list[dict[str, Any]] = []
    judged: Judged = defaultdict(lambda: defaultdict(dict))
    for run, shots in scored.items():
        manifest = run.manifest
        judged[manifest.condition][manifest.story][str(manifest.seed)] = list(shots)
        place = {"condition": manifest.condition, "story": manifest.story, "seed": manifest.seed}
        facts = setup_of.get(manifest.condition, {}) | settings[run]
        read = (i for i in shots if (manifest.story, manifest.seed, i) not in unread)
        rows += [place | row | facts for i in read for row in _of_shot(run, i, shots[i])]
    if not rows:
        raise MemreelError(f"Judge {label} has judged no clip here, so there are no outcomes.")
    table = pd.DataFrame(rows).astype({"gap": float, "score": float, "right_look": "boolean"})
    table.attrs[_JUDGED] = json.dumps(judged)
    return table


def _of_shot(run: Run, shot: int, scored: ScoredShot) -> Iterator[dict[str, Any]]:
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
    names = list(dict.fromkeys(rows["condition"]))
    baselines = _baselines(rows, names, baseline)
    design = _design(rows, names)
    cells = {
        name: {story: {seed: Counts() for seed in seeds} for story, seeds in design.items()}
        for name in names
    }
    try:
        values = rows.assign(_value=rows[column].astype(float), seed=rows["seed"].astype(str))
    except (TypeError, ValueError) as error:
        raise MemreelError(f"The column {column} holds no numbers. Choose another.") from error
    sums = values.groupby(["condition", "story", "seed"])["_value"].agg(["sum", "count"])
    for name, story, seed, hits, total in sums.reset_index().itertuples(index=False):
        cells[name][str(story)][seed].add("mean", hits, total)
    resampler = Resampler(Options(protocol=protocol).protocol, draws)
    means = {name: resampler.rates(cells[name], ["mean"])["mean"] for name in names}
    table = {name: {"point": rounded(means[name].value)} for name in names}
    for name, own in baselines.items():
        table[name] |= resampler.difference(means[name] - means[own])
    found = pd.DataFrame.from_dict(table, orient="index").rename_axis("condition")
    return found.reindex(columns=["point", "diff", "lo", "hi"]).astype(np.float64)


def _baselines(rows: pd.DataFrame, names: Sequence[str], baseline: str) -> dict[str, str]:
    """Give each condition a baseline with its generator and prompts, as `analyze` does."""
    firsts = rows.drop_duplicates("condition").set_index("condition")
    setup = dict(firsts["setup"]) if "setup" in rows.columns else dict.fromkeys(names)
    if baseline == "none" and "memory" in rows.columns and len({*setup.values()}) > 1:
        bases = {setup[name]: name for name in reversed(names) if firsts["memory"][name] == "none"}
    elif baseline in names:
        bases = {setup[baseline]: baseline}
    else:
        raise MemreelError(
            f"No row has the baseline {baseline}. Use one of: {short_list(names, 12)}."
        )
    if strangers := [name for name in names if setup[name] not in bases]:
        raise MemreelError(
            f"{short_list(strangers)} has another generator or other prompts than "
            f"{baseline}. Filter "
            "those rows out, or drop the column `setup` if that is what you mean to compare."
        )
    return {name: bases[setup[name]] for name in names if name not in bases.values()}


def _design(rows: pd.DataFrame, names: Sequence[str]) -> Mapping[str, set[str]]:
    """Return the stories and seeds that every condition has, and refuse rows outside them."""
    shots = rows["shot"] if "shot" in rows.columns else [None] * len(rows)
    here = set(
        zip(
            rows["condition"],
            rows["story"].astype(str),
            rows["seed"].astype(str),
            shots,
            strict=True,
        )
    )
    judged: Judged = json.loads(rows.attrs.get(_JUDGED, "{}"))
    known: list[set[tuple[Any, ...]]]
    if "shot" in rows.columns and judged.keys() >= {*names}:
        known = [
            {
                (story, seed, i)
                for story, by in judged[name].items()
                for seed in by
                for i in by[seed]
            }
            for name in names
        ]
    else:
        # Rows from elsewhere say nothing of the shots that have none.
        here = {(*row[:3], None) for row in here}
        known = [{row[1:] for row in here if row[0] == name} for name in names]
    common, seeds = set.intersection(*known), {row[2] for row in here}
    if unpaired := sorted({f"{row[1]} (seed {row[2]})" for row in here if row[1:] not in common}):
        raise MemreelError(
            f"These rows are not paired: some condition lacks shots of {short_list(unpaired)}. "
            "Finish and score them, or filter those rows out."
        )
    design = defaultdict(set)
    for story, seed, _ in (cell for cell in common if cell[1] in seeds):
        design[story].add(seed)
    return design
