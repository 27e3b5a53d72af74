"""What the story viewer shows of each shot."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from analysis.causes.attribution import Cause
from analysis.rates.outcomes import seen_in, shows_expected_look
from analysis.rates.scored import ScoredShot
from testbed import Run
from testbed.records import ShotRecord

_REPLY_CHARACTERS = 600


@dataclass(frozen=True)
class Judged:
    """What is known of each run beyond its records."""

    scored: Mapping[Run, Mapping[int, ScoredShot]]
    causes: Mapping[Run, Sequence[Cause]]
    branches: Mapping[Run, Sequence[Run]]


def story_page(runs: Mapping[str, Run], judged: Judged, site: Path) -> dict[str, Any]:
    """One story and seed, with the conditions side by side."""
    longest = max(runs.values(), key=lambda run: len(run.records))

    def home(run: Run) -> str:
        return quote(Path(os.path.relpath(run.folder.resolve(), site.resolve())).as_posix())

    branched = defaultdict(list)
    for condition, run in runs.items():
        for branch in judged.branches.get(run, ()):
            for record in branch.own_records:
                point = branch.manifest.branch
                origin = point.model_dump(include={"shot", "variant"}) if point else {}
                take = _take(branch, record, judged)
                branched[record.shot].append(
                    {"condition": condition, "home": home(branch), "take": take, **origin}
                )
    shots = []
    for record in longest.records:
        takes = {
            condition: _take(run, record, judged)
            for condition, run in runs.items()
            if record.shot < len(run.records)
        }
        gold = longest.story.gold
        shots.append(
            {
                "shot": record.shot,
                "segment": record.segment_id,
                "prompt": record.prompt,
                "stresses": gold.segments[record.shot].memory_probes if gold else [],
                "takes": takes,
                "branches": branched[record.shot],
            }
        )
    return {
        "homes": {name: home(run) for name, run in runs.items()},
        "shots": shots,
    }


def _take(run: Run, heading: ShotRecord, judged: Judged) -> dict[str, Any]:
    record, scored = run.records[heading.shot], judged.scored.get(run, {}).get(heading.shot)
    references = [
        reference.model_dump(exclude_defaults=True, exclude={"box"})
        | {"image": quote(reference.image)}
        for reference in record.references
    ]
    take = {
        "clip": quote(record.clip),
        "prompt": None if record.prompt == heading.prompt else record.prompt,
        "poster": record.keyframe,
        "references": references,
        "flags": record.flags,
        **_memory_state(record.memory_state),
        "causes": [
            (cause.name, cause.stage, cause.references)
            for cause in judged.causes.get(run, ())
            if cause.shot == record.shot
        ]
        or None,
    }
    if scored is not None:
        take["verdicts"] = _verdicts(run, record, scored)
        if scored.unparsable and scored.verdict:
            take["unparsable"] = "\n".join(scored.verdict.replies)[:_REPLY_CHARACTERS]
        if scored.evidence and run.story.gold:
            for reference, shown in zip(references, scored.evidence.shown, strict=True):
                reference["shows"] = [run.story.gold.entities[eid].name for eid in sorted(shown)]
    return {key: value for key, value in take.items() if value is not None}


def _memory_state(state: Any) -> dict[str, Any]:
    """The ledger's record as rows of a table. Any other state is shown as its JSON."""
    try:
        rows = [
            {
                "name": entry["name"],
                "gone": entry.get("gone_since"),
                "looks": [
                    (look["description"], look["views"][0]["shot"] if "views" in look else None)
                    for look in entry["looks"]
                ],
            }
            for entry in state["ledger"]
        ]
    except (LookupError, TypeError):
        return {"state": state}
    return {"ledger": rows}


def _verdicts(run: Run, record: ShotRecord, scored: ScoredShot) -> list[tuple[str, str]]:
    """Each entity that matters here, with how it fared."""
    gold = run.story.gold
    if gold is None:
        return []
    cast, found = gold.segments[record.shot].cast, []
    if scored.verdict is None:
        seen = set[str]().union(*(scored.evidence.shown if scored.evidence else ()))
        recalled = [entry.eid for entry in cast if entry.op != "introduce"]
        found = [(eid, "covered" if eid in seen else "uncovered") for eid in recalled]
    else:
        seen = seen_in(scored.verdict)
        for entry in cast:
            outcome = "shown" if entry.eid in seen else "missed"
            if outcome == "shown" and entry.changed:
                answer = scored.verdict.answers[entry.eid]
                stale = shows_expected_look(entry, scored.question, answer) is False
                outcome = "stale" if stale else outcome
            found.append((entry.eid, outcome))
        found += [
            (e, "returned" if e in seen else "avoided") for e in sorted(scored.roles.forbidden)
        ]
    uninvited = seen - scored.roles.required - {eid for eid, _ in found}
    found += [(eid, "uninvited") for eid in sorted(uninvited)]
    return [(gold.entities[eid].name, outcome) for eid, outcome in found]


def findings(shot: Mapping[str, Any]) -> list[str]:
    """The viewer's filters that this shot passes."""
    takes = [take for take in shot["takes"].values() if "verdicts" in take]
    outcomes = {outcome for take in takes for _, outcome in take["verdicts"]}
    compared = {tuple(v for v in take["verdicts"] if v[1] != "uninvited") for take in takes}
    found = {
        "returned": "returned" in outcomes,
        "disagree": len(compared) > 1,
        "stale": "stale" in outcomes,
        "unparsable": any("unparsable" in take for take in takes),
        "branched": bool(shot["branches"]),
    }
    stages = {stage for take in takes for _, stage, _ in take.get("causes", ())}
    return [name for name, applies in found.items() if applies] + sorted(stages)
